//! `bloom = true`.

use super::*;

fn filtered(extra: &str) -> Stack {
    let stack = following(&format!("{PRODUCTS}bloom = true\n{extra}"));
    await_builds(&stack, 1);
    stack
}

#[track_caller]
fn await_builds(proxy: &impl Connect, builds: usize) {
    let mut client = proxy.connect();
    eventually("the filter is in service", || {
        client.counter("bloom_builds") >= builds && client.counter("bloom_filters") == 1
    });
}

fn gets(ids: std::ops::Range<usize>) -> impl Iterator<Item = String> {
    ids.map(|id| format!("GET product:{id}"))
}

#[test]
fn absent_rows_cost_no_query_and_leave_no_marker() {
    let stack = filtered("");
    let mut client = stack.connect();
    let loads = stack.load_count();
    assert!(
        client
            .lines(gets(1_000..4_000))
            .iter()
            .all(|reply| *reply == NIL)
    );
    assert_eq!(
        (stack.load_count(), client.counter("bloom_rejections")),
        (loads, 3_000)
    );
    assert_eq!(
        stack.direct("").number("DBSIZE"),
        3,
        "the lease, the stream and the checkpoints"
    );
    assert!(client.counter("position_queries") < 300);
    assert_eq!(client.line("GET product:41"), bulk(41));
}

#[test]
fn a_mapping_of_many_rows_gets_an_empty_list() {
    let stack = filtered("rows = 'many'");
    let mut client = stack.connect();
    assert_eq!(client.line("GET product:7"), bulk("[]"));
    assert_eq!(client.counter("bloom_rejections"), 1);
}

#[test]
fn a_committed_row_is_never_denied() {
    let stack = filtered("");
    let second = stack.another_proxy();
    await_builds(&second, 1);
    let (mut writer, mut client) = (stack.schema.session().unwrap(), second.connect());
    for id in 100..200 {
        assert_eq!(client.line(&format!("GET product:{id}")), NIL);
        writer
            .run(&format!("INSERT INTO products VALUES ({id}, 'new')"))
            .unwrap();
        assert_eq!(client.line(&format!("GET product:{id}")), bulk("new"));
    }
    assert_eq!(client.counter("bloom_rejections"), 100);
}

#[test]
fn without_a_follower_it_says_maybe() {
    let stack = filtered(HASTY);
    let _vacancy = Vacancy::open(&stack);
    stack.sql("INSERT INTO products VALUES (7, 'rug')");
    assert_eq!(stack.connect().line("GET product:7"), bulk("rug"));
}

#[test]
fn a_gap_or_an_untraced_change_rebuilds_it() {
    let stack = filtered("");
    let (node, second) = (&stack.redis.nodes()[0], stack.another_proxy());
    await_builds(&second, 1);
    second.freeze().unwrap();
    // The first may still reach the read that the frozen proxy had sent.
    for id in [7, 8] {
        stack.sql(&format!("INSERT INTO products VALUES ({id}, 'rug')"));
        sync(&stack);
    }
    node.run(["XTRIM", &own_keys(node, "stream")[0], "MAXLEN", "0"])
        .unwrap();
    second.thaw().unwrap();
    let mut client = second.connect();
    assert_eq!(client.line("GET product:8"), bulk("rug"));
    assert_eq!(client.counter("stream_gaps"), 1);
    await_builds(&second, 2);

    stack.sql(
        "CREATE TABLE next LIKE products; INSERT INTO next VALUES (9, 'bed');
         RENAME TABLE products TO old, next TO products",
    );
    assert_eq!(client.line("GET product:9"), bulk("bed"));
    await_builds(&second, 3);
}

#[test]
fn it_is_rebuilt_larger_when_the_table_grows() {
    let stack = filtered("");
    let mut client = stack.connect();
    let small = client.counter("bloom_bytes");
    let rows = Vec::from_iter((100..25_000).map(|id| format!("({id}, 'new')")));
    stack.sql(&format!("INSERT INTO products VALUES {}", rows.join(",")));
    eventually("it has grown", || client.counter("bloom_bytes") > 2 * small);
    let replies = client.lines(gets(100..25_000).step_by(50));
    assert!(replies.iter().all(|reply| *reply == bulk("new")));
    client.lines(gets(30_000..35_000));
    assert!(client.counter("bloom_rejections") >= 4_980);
}
