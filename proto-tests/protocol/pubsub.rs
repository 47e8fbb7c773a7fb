//! Subscriptions over several nodes.

use std::time::Duration;

use crate::support::*;

fn payload(subscriber: &mut Connection) -> String {
    subscriber.read().value().items().last().unwrap().text()
}

/// Publishes until the subscription is back, and leaves no message unread.
fn await_delivery(publisher: &mut Connection, subscriber: &mut Connection, publish: &str) {
    eventually("a message arrives", || {
        publisher.line(&format!("{publish} probe"));
        !subscriber.stays_silent_for(Duration::from_millis(20))
    });
    publisher.line(&format!("{publish} last"));
    while payload(subscriber) != "last" {}
}

#[test]
fn keyspace_events_come_from_every_primary_and_messages_only_once() {
    let redis = Cluster::start(3, 0, &["--notify-keyspace-events", "KEA"]).unwrap();
    let stack = Stack::on(Backend::Cluster(redis), schema(SHOP), PRODUCTS);
    let (mut subscriber, mut client) = (stack.connect(), stack.connect());
    subscriber.line("PSUBSCRIBE *");
    for (command, event) in [("SET a 1", "a"), ("SET b 1", "b"), ("SET c 1", "c")] {
        assert_eq!(
            client.line("GET product:9"),
            NIL,
            "a lease and a marker, in secret"
        );
        client.line(command);
        assert_eq!(
            [payload(&mut subscriber), payload(&mut subscriber)],
            ["set", event]
        );
    }
    assert_eq!(
        client.lines(["PUBLISH news one", "PUBLISH news two"]),
        [integer(1), integer(1)]
    );
    assert_eq!(
        [payload(&mut subscriber), payload(&mut subscriber)],
        ["one", "two"]
    );
    assert!(subscriber.stays_silent_for(Duration::from_millis(200)));
}

#[test]
fn subscriptions_survive_a_cluster_failover() {
    let cluster = Cluster::start(3, 1, &[]).unwrap();
    let proxy = proxy_for(&cluster.url());
    let (mut plain, mut pattern, mut publisher) =
        (proxy.connect(), proxy.connect(), proxy.connect());
    plain.line("SUBSCRIBE news");
    pattern.lines(["HELLO 3", "PSUBSCRIBE sport*"]);
    cluster.node_for("b").unwrap().kill();
    cluster.fail_over("b").unwrap();
    await_delivery(&mut publisher, &mut plain, "PUBLISH news");
    await_delivery(&mut publisher, &mut pattern, "PUBLISH sports");
}

#[test]
fn a_sharded_subscription_follows_its_slot() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let (mut subscriber, mut publisher) = (proxy.connect(), proxy.connect());
    let reply = subscriber.line("SSUBSCRIBE a");
    if reply.is_error() {
        // Redis 6.2 has no sharded channels.
        return assert_eq!(reply, cluster.nodes()[2].connect().line("SSUBSCRIBE a"));
    }
    assert_eq!(publisher.number("SPUBLISH a first"), 1);
    assert_eq!(payload(&mut subscriber), "first");
    cluster
        .begin_migration("a", &cluster.nodes()[0])
        .unwrap()
        .finish()
        .unwrap();
    await_delivery(&mut publisher, &mut subscriber, "SPUBLISH a");
    assert_eq!(
        subscriber.line("SUNSUBSCRIBE"),
        array([bulk("sunsubscribe"), bulk("a"), integer(0)])
    );
}

#[test]
fn a_sentinel_failover_keeps_clients_and_subscriptions() {
    let sentinels = Sentinels::start(&[]).unwrap();
    let proxy = proxy_for(&sentinels.url());
    let (mut subscriber, mut client) = (proxy.connect(), proxy.connect());
    subscriber.line("SUBSCRIBE news");
    assert_eq!(client.lines(["SET k 1", "WAIT 1 0"]), [OK, &integer(1)]);
    sentinels.primary().unwrap().kill();
    assert_starts(client.error("GET k"), "REDISERR");
    eventually("the replica is promoted", || {
        client.line("SET after 1") == OK
    });
    assert_eq!(
        sentinels.nodes()[1].connect().line("MGET k after"),
        array([bulk(1), bulk(1)])
    );
    await_delivery(&mut client, &mut subscriber, "PUBLISH news");
}
