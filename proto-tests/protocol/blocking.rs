//! Commands that wait.

use std::time::Duration;

use crate::support::*;

fn await_blocked(redis: &Redis, count: &str) {
    eventually("Redis has that many blocked clients", || {
        redis.info("blocked_clients").unwrap().unwrap() == count
    });
}

#[test]
fn blpop_outlasts_the_request_timeout_and_holds_nobody_up() {
    let redis = redis();
    let proxy = proxy(&format!(
        "workers = 1\n[redis]\nurl = {:?}\ntimeout = '400ms'",
        redis.url()
    ));
    let mut waiter = proxy.connect();
    waiter.send_raw("PING\r\nBLPOP q 0\r\nLLEN q\r\n");
    assert_eq!(waiter.read(), "+PONG\r\n");
    assert!(waiter.stays_silent_for(Duration::from_millis(1200)));
    assert_eq!(proxy.connect().number("RPUSH q x y"), 2);
    assert_eq!(
        [waiter.read(), waiter.read()],
        [array([bulk("q"), bulk("x")]), integer(1)]
    );
}

#[test]
fn nothing_is_popped_for_a_client_that_has_left() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut waiter = proxy.connect();
    waiter.send(["BLPOP", "q", "0"]);
    await_blocked(&redis, "1");
    drop(waiter);
    await_blocked(&redis, "0");
    assert_eq!(
        proxy.connect().lines(["RPUSH q x", "LLEN q"])[1],
        integer(1)
    );
}

#[test]
fn client_unblock_takes_levee_ids() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let (mut waiter, mut admin) = (proxy.connect(), proxy.connect());
    let id = waiter.number("CLIENT ID");
    waiter.send(["XREAD", "BLOCK", "0", "STREAMS", "s", "$"]);
    eventually("it is unblocked", || {
        admin.number(&format!("CLIENT UNBLOCK {id} ERROR")) == 1
    });
    assert_starts(waiter.read().text(), "UNBLOCKED");
}

#[test]
fn a_blocked_command_follows_its_slot_and_ends_if_the_node_freezes() {
    let cluster = cluster();
    let proxy = proxy(&format!(
        "[redis]\nurl = {:?}\ntimeout = '1s'",
        cluster.url()
    ));
    let mut waiter = proxy.connect();
    waiter.send(["BLPOP", "a", "0"]);
    await_blocked(&cluster.nodes()[2], "1");
    let target = &cluster.nodes()[1];
    cluster
        .begin_migration("a", target)
        .unwrap()
        .finish()
        .unwrap();
    await_blocked(target, "1");
    target.freeze().unwrap();
    assert_starts(waiter.read().text(), "REDISERR");
}

#[test]
fn wait_covers_the_client_own_writes() {
    let cluster = Cluster::start(3, 1, &[]).unwrap();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    assert_eq!(
        client.lines(["MSET a 1 b 1", "WAIT 1 0"]),
        [OK, &integer(1)]
    );

    let holds_a = |node: &&Redis| node.connect().lines(["READONLY", "GET a"])[1] == bulk(1);
    let replica = cluster.nodes()[3..].iter().find(holds_a).unwrap();
    replica.freeze().unwrap();
    assert_eq!(client.lines(["SET a 2", "WAIT 1 200"]), [OK, &integer(0)]);
    assert_eq!(
        proxy.connect().lines(["SET b 2", "WAIT 1 0"]),
        [OK, &integer(1)]
    );
}
