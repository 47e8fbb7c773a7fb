//! Nodes that die, freeze or are not there yet.

use std::thread;
use std::time::Duration;

use crate::support::*;

fn impatient_proxy(url: &str) -> Proxy {
    proxy(&format!(
        "workers = 1\n[redis]\nurl = {url:?}\ntimeout = '1s'"
    ))
}

#[test]
fn a_frozen_primary_gives_an_error_spares_the_others_and_is_replaced() {
    let cluster = Cluster::start(3, 1, &[]).unwrap();
    let proxy = impatient_proxy(&cluster.url());
    let (mut stuck, mut other) = (proxy.connect(), proxy.connect());
    assert_eq!(stuck.lines(["SET b 1", "WAIT 1 0"]), [OK, &integer(1)]);
    // It is the only seed, too.
    cluster.nodes()[0].freeze().unwrap();
    stuck.send(["GET", "b"]);
    assert_eq!(other.line("SET a 1"), OK);
    assert_starts(
        stuck.read().text(),
        "REDISERR Redis did not answer within 1s",
    );
    cluster.fail_over("b").unwrap();
    eventually("the replica serves", || stuck.line("GET b") == bulk(1));
}

#[test]
fn nobody_waits_out_the_timeout_for_a_primary_that_has_been_replaced() {
    let cluster = Cluster::start(3, 1, &["--cluster-node-timeout", "2000"]).unwrap();
    let url = cluster.url();
    let proxy = proxy(&format!("[redis]\nurl = {url:?}\ntimeout = '30s'"));
    let mut client = proxy.connect();
    assert_eq!(client.lines(["SET b 1", "WAIT 1 0"]), [OK, &integer(1)]);
    cluster.nodes()[0].freeze().unwrap();
    assert_starts(client.error("GET b"), "REDISERR a Redis node stayed silent");
    eventually("the replica serves", || client.line("GET b") == bulk(1));
}

#[test]
fn the_only_seed_may_die() {
    let cluster = Cluster::start(3, 1, &[]).unwrap();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    assert_eq!(client.lines(["SET b 1", "WAIT 1 0"]), [OK, &integer(1)]);
    cluster.nodes()[0].kill();
    assert_starts(client.error("GET b"), "REDISERR");
    assert_eq!(
        proxy.connect().lines(["PING", "SET a 1"]),
        ["+PONG\r\n", OK]
    );
    cluster.fail_over("b").unwrap();
    eventually("the replica serves", || client.line("GET b") == bulk(1));
}

#[test]
fn a_write_that_may_have_run_is_never_sent_again() {
    let redis = redis();
    let proxy = impatient_proxy(&redis.url());
    let mut client = proxy.connect();
    assert_eq!(client.number("INCR n"), 1);
    redis.freeze().unwrap();
    assert_starts(client.error("INCR n"), "REDISERR");
    redis.thaw().unwrap();
    eventually("it answers", || client.line("PING") == "+PONG\r\n");
    assert!(client.number("INCR n") <= 3);
}

#[test]
fn a_lost_watch_aborts_its_transaction() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    client.line("WATCH k");
    redis.run(["CLIENT", "KILL", "TYPE", "normal"]).unwrap();
    redis.run(["SET", "k", "theirs"]).unwrap();
    eventually("it reconnects", || client.line("PING") == "+PONG\r\n");
    assert_eq!(
        client.lines(["MULTI", "SET k mine", "EXEC", "GET k"])[2..],
        ["*-1\r\n", &bulk("theirs")]
    );
}

#[test]
fn no_client_sees_redis_close_idle_connections() {
    let redis = Redis::start(&["--timeout", "1"]).unwrap();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    let used = || {
        redis
            .run(["CLIENT", "LIST"])
            .unwrap()
            .text()
            .contains("cmd=incr")
    };
    assert_eq!(client.number("INCR n"), 1);
    eventually("Redis closes it", || !used());
    assert_eq!(client.number("INCR n"), 2);

    // Now the close crosses the request: Redis finds both waiting when it thaws, the kill first.
    let mut killer = redis.connect();
    killer.line("CONFIG SET timeout 0");
    thread::sleep(Duration::from_millis(1000));
    redis.freeze().unwrap();
    killer.send(["CLIENT", "KILL", "TYPE", "normal"]);
    client.send(["INCR", "n"]);
    assert!(client.stays_silent_for(Duration::from_millis(100)));
    redis.thaw().unwrap();
    assert_eq!(client.read(), integer(3));
}

#[test]
fn levee_may_start_before_redis() {
    let redis = redis();
    redis.kill();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    assert_starts(
        client.error("SET a 1"),
        "REDISERR the connection to Redis failed",
    );
    redis.restart().unwrap();
    eventually("it recovers", || client.line("SET a 1") == OK);
}

#[test]
fn levee_may_start_before_the_cluster_is_formed() {
    let node = Redis::start(&["--cluster-enabled", "yes"]).unwrap();
    let proxy = proxy_for(&node.url());
    let mut client = proxy.connect();
    assert_starts(client.error("SET a 1"), "CLUSTERDOWN");
    let slots = (0..16384).map(|slot| slot.to_string());
    node.run(
        ["CLUSTER".into(), "ADDSLOTS".into()]
            .into_iter()
            .chain(slots),
    )
    .unwrap();
    eventually("it recovers", || client.line("MSET a 1 b 2") == OK);
}

#[test]
fn new_connections_avoid_a_first_primary_that_is_down() {
    let cluster = Cluster::start(3, 0, &["--cluster-require-full-coverage", "no"]).unwrap();
    let proxy = proxy_for(&cluster.url());
    cluster.nodes()[0].kill();
    let mut client = proxy.connect();
    eventually("it is found out", || client.line("AUTH default any") == OK);
    for command in ["HELLO 3", "MULTI", "SET a 1"] {
        assert!(!client.line(command).is_error(), "{command}");
    }
    assert_eq!(client.line("EXEC"), array([OK]));
}
