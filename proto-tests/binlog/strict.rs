//! `consistency = "strict"` and `LEVEE SYNC`.

use super::*;

const STRICT: &str = "consistency = 'strict'\n";

/// Each ends in a reply that holds the value of `product:1`.
const READS: [&[&str]; 5] = [
    &["GET product:1"],
    &["MGET other product:2 product:1"],
    &["GETEX product:1"],
    &["GETEX product:1 EX 600"],
    &["MULTI", "GET product:1", "EXEC"],
];

#[track_caller]
fn assert_every_read_sees_its_commit(stack: &Stack, client: &mut Connection, rounds: usize) {
    let mut writer = stack.schema.session().unwrap();
    for (round, read) in READS.into_iter().cycle().take(rounds).enumerate() {
        let name = format!("name {round}.");
        writer
            .run(&format!("UPDATE products SET name = '{name}' WHERE id = 1"))
            .unwrap();
        let reply = client.lines(read).pop().unwrap();
        assert!(
            String::from_utf8_lossy(reply.bytes()).contains(&name),
            "{read:?}: {reply:?}"
        );
    }
}

#[test]
fn a_read_after_commit_sees_it_on_any_proxy_and_hits_stay_hits() {
    let stack = following_cluster(&format!("{PRODUCTS}{STRICT}"));
    let second = stack.another_proxy();
    for mut client in [stack.connect(), second.connect()] {
        assert_every_read_sees_its_commit(&stack, &mut client, 100);
        let (loads, queries) = (stack.load_count(), client.counter("position_queries"));
        let replies = client.lines(["GET product:2"; 2_000]);
        assert!(replies.iter().all(|reply| *reply == bulk("desk")));
        assert_eq!(
            (stack.load_count(), client.counter("strict_fallbacks")),
            (loads, 0)
        );
        assert!(client.counter("position_queries") - queries < 100);
    }
}

#[test]
fn without_a_follower_strict_reads_come_from_the_database() {
    let eventual = PRODUCTS.replace("product:", "loose:");
    let stack = following(&format!("{PRODUCTS}{STRICT}{eventual}{HASTY}"));
    let mut client = stack.connect();
    for key in ["product:1", "product:2", "product:3", "loose:1"] {
        warm(&stack, key);
    }
    let _vacancy = Vacancy::open(&stack);
    assert_every_read_sees_its_commit(&stack, &mut client, READS.len());
    assert_starts(client.error("LEVEE SYNC"), "TRYAGAIN");

    stack.sql("DELETE FROM products WHERE id = 2; UPDATE products SET name = 'bed' WHERE id = 3");
    let mixed = array([NIL.into(), bulk("lamp"), bulk("bed"), bulk("a")]);
    let replies = client.lines([
        "SET product:list a",
        "MGET product:2 loose:1 loose:3 product:list",
    ]);
    assert_eq!(replies[1], mixed);
    let own_write = [
        "MULTI",
        "GET product:3",
        "SET product:3 mine",
        "GET product:3",
        "EXEC",
    ];
    assert_eq!(
        client.lines(own_write)[4],
        array([bulk("bed"), OK.into(), bulk("mine")])
    );
    assert_eq!(client.lines(["HELLO 3", "GET product:2"])[1], "_\r\n");
}

#[test]
fn a_read_that_redis_refuses_causes_no_query() {
    let stack = following(&format!("{PRODUCTS}{STRICT}{HASTY}"));
    let mut client = stack.connect();
    let _vacancy = Vacancy::open(&stack);
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    client.lines([
        "ACL SETUSER guest on >word ~other* +@all",
        "AUTH guest word",
    ]);
    let loads = stack.load_count();
    for read in READS {
        assert!(client.lines(read).pop().unwrap().is_error(), "{read:?}");
    }
    assert_eq!(stack.load_count(), loads);
}

#[test]
fn position_queries_are_capped() {
    let limit = "[binlog]\nbarrier_timeout = '30s'\nmax_position_queries_per_second = 10";
    let stack = following(&format!("{PRODUCTS}{STRICT}{limit}"));
    let mut client = stack.connect();
    let began = std::time::Instant::now();
    for _ in 0..6 {
        assert_eq!(client.line("GET product:1"), bulk("lamp"));
    }
    assert!(began.elapsed().as_millis() >= 400);
}

#[test]
fn sync_needs_the_binlog_and_other_subcommands_are_refused() {
    let mut stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    assert_starts(client.error("levee sync"), "ERR LEVEE SYNC needs");
    for command in ["LEVEE", "LEVEE SYNC NOW", "LEVEE NOTHING"] {
        assert_starts(client.error(command), "ERR unknown subcommand");
    }
    for setting in [STRICT, "bloom = true"] {
        stack.config.push_str(setting);
        let refusal = Proxy::start(LEVEE.as_ref(), &stack.config).err().unwrap();
        assert!(format!("{refusal:#}").contains("needs invalidation = \"binlog\""));
        stack.config.truncate(stack.config.len() - setting.len());
    }
}
