//! Copies in the proxy's own memory.

use std::io::Write;
use std::thread;
use std::time::Duration;

use crate::support::*;

fn local() -> String {
    format!("{PRODUCTS}local_cache = true\nrefresh_ahead = false\n")
}

/// Reads until the answer comes from the proxy's memory.
#[track_caller]
fn await_copy(client: &mut Connection, stack: &Stack, command: &str) -> Reply {
    let (mut counters, mut reply) = (stack.connect(), Reply::default());
    eventually("it is copied", || {
        let before = counters.counter("local_hits");
        reply = client.line(command);
        counters.counter("local_hits") > before
    });
    reply
}

#[test]
fn a_copy_spares_redis() {
    let stack = Stack::on_node(SHOP, &local());
    let mut client = stack.connect();
    assert_eq!(
        await_copy(&mut client, &stack, "MGET product:1 product:2"),
        array([bulk("lamp"), bulk("desk")])
    );
    let gets = || stack.redis.nodes()[0].info("cmdstat_get").unwrap();
    let before = gets();
    assert_eq!(
        client.lines(["GET product:1"; 100]),
        vec![bulk("lamp"); 100]
    );
    assert_eq!(gets(), before);
}

#[test]
fn a_client_reads_its_own_write() {
    let stack = Stack::on_node(SHOP, &local());
    let redis = &stack.redis.nodes()[0];
    let with_late_pushes = relay(redis, |bytes, proxy| {
        if bytes[0] == b'>' {
            thread::sleep(Duration::from_millis(200));
        }
        proxy.write_all(bytes)
    });
    let stack = Stack {
        proxy: proxy(&stack.config.replace(&redis.url(), &with_late_pushes)),
        ..stack
    };
    let mut client = stack.connect();
    for (writes, expected) in [
        ("SET product:1 1", bulk(1)),
        ("INCR product:1", bulk(2)),
        ("MULTI;SET product:1 3;EXEC", bulk(3)),
        ("WATCH x;MULTI;SET product:1 4;EXEC", bulk(4)),
        ("EVAL redis.call('SET',KEYS[1],5) 1 product:1", bulk(5)),
        ("FLUSHALL", bulk("lamp")),
    ] {
        await_copy(&mut client, &stack, "GET product:1");
        let replies = client.lines(writes.split(';').chain(["GET product:1"]));
        assert_eq!(*replies.last().unwrap(), expected, "{writes}");
    }
}

#[test]
fn the_copy_goes_when_redis_loses_or_changes_the_key() {
    let stack = Stack::on_cluster(SHOP, &local());
    let mut client = stack.connect();
    let cluster = stack.redis.cluster();
    let direct = |commands: &str| drop(stack.direct("product:1").lines(commands.split(';')));
    let move_slot = || {
        let source = stack.redis.node_for("product:1").port();
        let target = cluster
            .nodes()
            .iter()
            .find(|node| node.port() != source)
            .unwrap();
        cluster
            .begin_migration("product:1", target)
            .unwrap()
            .finish()
            .unwrap();
        direct("SET product:1 moved");
    };
    let changes: [(&dyn Fn(), &str); 4] = [
        (&|| direct("SET product:1 direct"), "direct"),
        (
            &|| direct("CLIENT KILL TYPE normal;SET product:1 unheard"),
            "unheard",
        ),
        (&move_slot, "moved"),
        (&|| direct("FLUSHALL"), "lamp"),
    ];
    for (change, expected) in changes {
        await_copy(&mut client, &stack, "GET product:1");
        change();
        eventually(expected, || client.line("GET product:1") == bulk(expected));
    }
}

#[test]
fn a_copy_never_outlives_its_key() {
    let redis = Redis::start(&["--hz", "1"]).unwrap();
    let stack = Stack::on(Backend::Node(redis), schema(SHOP), &local());
    let mut client = stack.connect();
    let now = |client: &mut Connection| {
        let time = client.line("TIME").value();
        let part = |index: usize| time.items()[index].text().parse::<u64>().unwrap();
        part(0) * 1000 + part(1) / 1000
    };
    let end = now(&mut client) + 2500;
    client.line(&format!("SET product:1 mine PXAT {end}"));
    await_copy(&mut client, &stack, "GET product:1");
    // Nothing touches the key, so Redis has not noticed, and sends no push.
    eventually("its time is over", || now(&mut client) > end);
    assert_eq!(client.line("GET product:1"), bulk("lamp"));
}

#[test]
fn absence_is_never_copied() {
    let stack = Stack::on_node(SHOP, &local());
    let mut client = stack.connect();
    for _ in 0..3 {
        assert_eq!(client.lines(["GET product:9"; 50]), [NIL; 50]);
        await_copy(&mut client, &stack, "GET product:1");
    }
    stack.sql("INSERT INTO products VALUES (9, 'rug')");
    stack.another_proxy().connect().line("DEL product:9");
    assert_eq!(client.line("GET product:9"), bulk("rug"));
}

#[test]
fn a_copy_is_not_served_past_an_acl() {
    let stack = Stack::on_node(SHOP, &local());
    let (mut admin, mut ann) = (stack.connect(), stack.connect());
    admin.line("ACL SETUSER ann on >pw ~product:1 +get");
    ann.line("AUTH ann pw");
    await_copy(&mut admin, &stack, "GET product:2");
    await_copy(&mut ann, &stack, "GET product:1");
    assert_starts(ann.error("GET product:2"), "NOPERM");
    assert_starts(ann.error("MGET product:1"), "NOPERM");

    admin.line("ACL SETUSER ann -get");
    assert_starts(ann.error("GET product:1"), "NOPERM");
    admin.line("ACL SETUSER ann +get");
    await_copy(&mut ann, &stack, "GET product:1");
    stack.direct("any").line("ACL SETUSER ann resetkeys");
    eventually("a direct change shows too", || {
        ann.line("GET product:1").is_error()
    });
}

#[test]
fn copies_are_bounded_in_bytes() {
    let stack = Stack::on_node(SHOP, &format!("{}[cache]\nlocal_size = '1MiB'", local()));
    let mut client = stack.connect();
    let value = "x".repeat(10_000);
    client.pipeline((100..600).map(|id| ["SET".into(), format!("product:{id}"), value.clone()]));
    let mut local_share = || {
        let before = client.counter("local_hits");
        client.lines((100..600).map(|id| format!("GET product:{id}")));
        client.counter("local_hits") - before
    };
    eventually("some are copied", || local_share() > 20);
    assert!((0..10).all(|_| local_share() < 250));
}

#[test]
fn a_copy_does_not_overtake_a_read_that_is_held() {
    let copied = "[[mapping]]\nkey = 'copy:<id>'\nttl = '1h'\nlocal_cache = true\n\
        refresh_ahead = false\nsql = 'SELECT name FROM products WHERE id = :id'";
    let stack = Stack::on_node(SHOP, &format!("{GATED_PRODUCTS}{copied}"));
    let mut client = stack.connect();
    await_copy(&mut client, &stack, "GET copy:1");
    let mut gate = Gate::close(&stack);
    client.send_raw(
        "GET product:1\r\nTYPE product:1\r\nMGET copy:1\r\n*2\r\n$3\r\nGET\r\n$6\r\ncopy:1\r\n",
    );
    gate.await_load();
    assert_eq!(stack.connect().line("SET copy:1 new"), OK);
    gate.open();
    let replies = [(); 4].map(|()| client.read());
    assert_eq!(replies[2..], [array([bulk("new")]), bulk("new")]);
}

#[test]
fn copies_in_a_pipeline_keep_their_place_and_heed_the_connection_state() {
    let stack = Stack::on_node(SHOP, &local());
    let mut client = stack.connect();
    await_copy(&mut client, &stack, "MGET product:1 product:2");
    let (lamp, desk) = (&bulk("lamp")[..], &bulk("desk")[..]);
    let script = [
        ("GET product:1", lamp),
        ("GET unmapped", NIL),
        ("get product:2", desk),
        ("MULTI", OK),
        ("GET product:1", "+QUEUED\r\n"),
        ("EXEC", &array([lamp])),
        ("GET product:2", desk),
    ];
    let (commands, replies): (Vec<_>, Vec<_>) = script.repeat(100).into_iter().unzip();
    assert_eq!(client.lines(commands), replies);

    client.send(["CLIENT", "REPLY", "SKIP"]);
    client.send(["GET", "product:1"]);
    assert_eq!(client.line("GET product:2"), desk);
    client.line("SUBSCRIBE news");
    assert_starts(client.error("GET product:1"), "ERR Can't execute");
}
