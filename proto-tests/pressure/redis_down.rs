//! Mapped reads while Redis is away.

use std::time::Duration;

use crate::support::*;

/// Long enough for the proxy to have asked Redis about the logins so far.
fn let_logins_be_reviewed(redis: &Redis) {
    let reviews = || ["cmdstat_acl|getuser", "cmdstat_acl"].map(|name| redis.info(name).unwrap());
    for _ in 0..2 {
        let before = reviews();
        eventually("a review", || reviews() != before);
    }
}

#[test]
fn reads_come_from_the_database_coalesced_and_batched() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let redis = &stack.redis.nodes()[0];
    let_logins_be_reviewed(redis);
    redis.kill();

    let mut client = stack.connect();
    assert_eq!(
        client.line("MGET product:2 product:9"),
        array([&bulk("desk"), NIL])
    );
    assert_eq!(client.line("GETEX product:3 EX 5"), bulk("sofa"));
    for command in [
        "GET other",
        "GET product:list",
        "MGET product:1 other",
        "SET product:1 v",
        "INCR product:41",
    ] {
        assert_starts(client.error(command), "REDISERR");
    }

    let before = stack.load_count();
    let mut gate = Gate::close(&stack);
    let mut herd = Vec::from_iter((0..200).map(|_| stack.connect()));
    herd.iter_mut()
        .for_each(|reader| reader.send(["GET", "product:1"]));
    gate.await_load();
    assert!(client.stays_silent_for(Duration::from_millis(500)));
    gate.open();
    assert!(herd.iter_mut().all(|reader| reader.read() == bulk("lamp")));
    assert!(
        stack.load_count() - before <= 3,
        "{} queries",
        stack.load_count() - before
    );

    redis.restart().unwrap();
    eventually("fills resume", || {
        client.lines(["GET product:1", "EXISTS product:1"])[1] == integer(1)
    });
}

#[test]
fn a_frozen_shard_costs_one_timeout_and_the_others_are_untouched() {
    let (cluster, schema) = (cluster(), schema(SHOP));
    let config = format!(
        "workers = 1\n[redis]\nurl = {:?}\ntimeout = '2s'\n[mysql]\nurl = {:?}\ninvalidation = 'ttl'\n{PRODUCTS}",
        cluster.url(),
        schema.url()
    );
    let proxy = proxy(&config);
    let mut client = proxy.connect();
    let frozen = cluster.node_for("product:1").unwrap();
    let healthy = ["a", "b", "c"]
        .into_iter()
        .find(|key| cluster.node_for(key).unwrap().port() != frozen.port())
        .unwrap();
    let_logins_be_reviewed(&cluster.nodes()[0]);
    frozen.freeze().unwrap();
    assert_eq!(client.line("GET product:1"), bulk("lamp"));
    assert_eq!(client.call(["SET", healthy, "1"]), OK);
    // If each of these waited for the node, the test would run out of patience.
    for _ in 0..100 {
        assert_eq!(client.line("GET product:1"), bulk("lamp"));
        assert!(
            client
                .error("LPUSH {product:1}list x")
                .ends_with("the command was not sent")
        );
    }
    frozen.thaw().unwrap();
    eventually("it is back", || {
        client.line("LLEN {product:1}list") == integer(0)
    });
}

#[test]
fn a_setting_makes_them_fail_instead() {
    let stack = Stack::on_node(
        SHOP,
        &format!("{PRODUCTS}[cache]\nwhen_redis_is_down = 'fail'"),
    );
    let_logins_be_reviewed(&stack.redis.nodes()[0]);
    stack.redis.nodes()[0].kill();
    assert_starts(stack.connect().error("GET product:1"), "REDISERR");
    assert_eq!(stack.load_count(), 0);
}

#[test]
fn access_rules_still_hold() {
    let redis = Redis::start(&["--requirepass", "hunter2"]).unwrap();
    let stack = Stack::on(Backend::Node(redis), schema(SHOP), PRODUCTS);
    let redis = &stack.redis.nodes()[0];
    redis.connect().lines([
        "ACL SETUSER ann on >pw ~product:1 +get +ping",
        "ACL SETUSER bob on >pw ~* +@all",
    ]);
    stack.connect().lines(["AUTH ann pw", "PING"]);
    let_logins_be_reviewed(redis);
    redis.kill();

    assert_starts(stack.connect().error("GET product:1"), "NOAUTH");
    for login in ["AUTH ann wrong", "AUTH bob pw"] {
        let replies = stack.connect().lines([login, "GET product:1"]);
        assert!(replies.iter().all(Reply::is_error), "{login}: {replies:?}");
    }
    let mut ann = stack.connect();
    assert!(ann.line("HELLO 3 AUTH ann pw").bytes().starts_with(b"%"));
    assert!(ann.line("GET product:2").is_error() && ann.line("MGET product:1").is_error());
    assert_eq!(stack.load_count(), 0);
    assert_eq!(ann.line("GET product:1"), bulk("lamp"));
}

#[test]
fn a_login_is_remembered_for_the_stated_time_only() {
    let redis = Redis::start(&["--requirepass", "pw"]).unwrap();
    let stack = Stack::on(
        Backend::Node(redis),
        schema(SHOP),
        &format!("{PRODUCTS}[cache]\nremember_logins = '3s'"),
    );
    let mut client = stack.connect();
    client.lines(["AUTH pw", "PING"]);
    let_logins_be_reviewed(&stack.redis.nodes()[0]);
    stack.redis.nodes()[0].kill();
    assert_eq!(client.line("GET product:1"), bulk("lamp"));
    eventually("it is forgotten", || {
        client.line("GET product:1").text().starts_with("REDISERR")
    });
}
