//! Slots on the move.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::support::*;

#[test]
fn ask_and_moved_are_followed() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    client.line("MSET {a}gone 1 {a}here 2");
    let target = &cluster.nodes()[0];
    let migration = cluster.begin_migration("a", target).unwrap();
    migration.move_keys(["{a}gone"]).unwrap();
    let replies = client.lines([
        "INCR {a}gone",
        "INCR {a}here",
        "MULTI",
        "INCR {a}gone",
        "EXEC",
        "RPUSH {a}new x",
        "BLPOP {a}new 0",
    ]);
    assert_eq!(
        [&replies[0], &replies[1], &replies[4]],
        [&integer(2), &integer(3), &array([integer(3)])]
    );
    assert_eq!(replies[6], array([bulk("{a}new"), bulk("x")]));

    client.send(["MGET", "{a}gone", "{a}here"]);
    assert!(
        client.stays_silent_for(Duration::from_millis(100)),
        "TRYAGAIN is waited out"
    );
    migration.finish().unwrap();
    assert_eq!(client.read(), array([bulk(3), bulk(3)]));
    assert_eq!(target.connect().line("GET {a}here"), bulk(3));
}

#[test]
fn pipelined_increments_keep_their_order_while_the_slot_bounces() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let done = AtomicBool::new(false);
    let count_up = |key: &str| {
        let (mut client, mut expected) = (proxy.connect(), 0);
        while !done.load(Ordering::Relaxed) {
            for reply in client.pipeline([["INCR", key]; 300]) {
                expected += 1;
                assert_eq!(reply, integer(expected));
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| count_up("{a}one"));
        scope.spawn(|| count_up("{a}two"));
        let moved = (0..12).try_for_each(|round| {
            cluster
                .begin_migration("a", &cluster.nodes()[round % 3])?
                .finish()
        });
        done.store(true, Ordering::Relaxed);
        moved.unwrap();
    });
    assert!(proxy.connect().counter("redirects") > 0);
}

#[test]
fn a_command_that_was_overtaken_is_refused_rather_than_reordered() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    client.line("MSET {a}gone 1 {a}here 1");
    let migration = cluster.begin_migration("a", &cluster.nodes()[0]).unwrap();
    migration.move_keys(["{a}gone"]).unwrap();
    // The source declines the first and runs the second.
    client.send_raw("MSET {a}gone 2 {a}here 2\r\nSET {a}here 3\r\n");
    eventually("the second has run", || {
        proxy.connect().line("GET {a}here") == bulk(3)
    });
    migration.finish().unwrap();
    assert!(client.read().is_error());
    assert_eq!(client.read(), OK);
    assert_eq!(
        client.line("MGET {a}gone {a}here"),
        array([bulk(1), bulk(3)])
    );
}

#[test]
fn a_script_cannot_send_the_proxy_elsewhere() {
    let (cluster, stranger) = (cluster(), redis());
    let proxy = proxy(&format!(
        "[redis]\nurl = {:?}\ntimeout = '500ms'",
        cluster.url()
    ));
    let script = format!(
        "return redis.error_reply('ASK 15495 {}')",
        stranger.address()
    );
    assert_starts(
        proxy.connect().call(["EVAL", &script, "1", "a"]).text(),
        "TRYAGAIN",
    );
    assert_eq!(stranger.info("cmdstat_eval").unwrap(), None);
}

#[test]
fn a_key_that_could_not_be_watched_aborts_the_transaction() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    client.line("SET {a}here 1");
    let _migration = cluster.begin_migration("a", &cluster.nodes()[0]).unwrap();
    assert_eq!(client.lines(["WATCH {a}here", "WATCH {a}lock"]), [OK, OK]);
    proxy.connect().line("SET {a}lock theirs");
    assert_eq!(
        client.lines(["MULTI", "SET {a}here 2", "EXEC"])[2],
        "*-1\r\n"
    );
}

#[test]
fn several_mapped_keys_can_be_deleted_while_their_slot_migrates() {
    let stack = Stack::on_cluster(SHOP, &PRODUCTS.replace("product:", "{a}:"));
    let (mut client, cluster) = (stack.connect(), stack.redis.cluster());
    client.line("MGET {a}:1 {a}:2");
    let _migration = cluster.begin_migration("a", &cluster.nodes()[0]).unwrap();
    assert_eq!(client.number("DEL {a}:1 {a}:2"), 2);
}

#[test]
fn a_pipeline_on_a_slot_that_never_settles_does_not_wait_once_per_command() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    client.line("SET {a}here 1");
    let _migration = cluster.begin_migration("a", &cluster.nodes()[0]).unwrap();
    // A timeout for each would outlast the test's patience.
    for reply in client.lines(["MGET {a}here {a}absent"; 50]) {
        assert_starts(reply.text(), "TRYAGAIN");
    }
}
