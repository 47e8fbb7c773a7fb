//! Changed rows become deleted keys, whatever state Redis is in.

use super::*;

#[test]
fn writes_remove_values_and_null_markers() {
    for stack in [following(PRODUCTS), following_cluster(PRODUCTS)] {
        let mut client = stack.connect();
        let read = "MGET product:1 product:2 product:3 product:7 product:8 product:41";
        let nil = || NIL.to_string();
        let before = [
            bulk("lamp"),
            bulk("desk"),
            bulk("sofa"),
            nil(),
            nil(),
            bulk(41),
        ];
        assert_eq!(client.line(read), array(before));
        stack.sql(
            "UPDATE products SET name = 'torch' WHERE id = 1;
             DELETE FROM products WHERE id = 2;
             INSERT INTO products VALUES (7, 'rug');
             UPDATE products SET id = 8 WHERE id = 3",
        );
        assert_eq!(client.line("LEVEE SYNC"), OK);
        assert!(is_cached(&stack, "product:41"));
        let after = [
            bulk("torch"),
            nil(),
            nil(),
            bulk("rug"),
            bulk("sofa"),
            bulk(41),
        ];
        assert_eq!(client.line(read), array(after));
        assert_eq!(client.counter("sweeps"), 0);
    }
}

#[test]
fn a_write_cancels_a_running_load() {
    let stack = following(GATED_PRODUCTS);
    let (mut gate, mut reader) = (Gate::close(&stack), stack.connect());
    reader.send(["GET", "product:1"]);
    gate.await_load();
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    sync(&stack);
    gate.open();
    assert_eq!(reader.read(), bulk("lamp"));
    assert_eq!(reader.counter("cancelled_fills"), 1);
    assert_eq!(reader.line("GET product:1"), bulk("torch"));
}

#[test]
fn one_transaction_changes_many_cached_rows() {
    let schema = schema(&many_products(12_000));
    let stack = following_on(Backend::Cluster(cluster()), schema, PRODUCTS);
    let sample = Vec::from_iter(product_keys(12_000).into_iter().step_by(20));
    let read = || stack.connect().line(&format!("MGET {}", sample.join(" ")));
    assert_eq!(read(), array(vec![bulk("old"); sample.len()]));
    stack.sql("UPDATE products SET name = 'new'");
    sync(&stack);
    assert_eq!(read(), array(vec![bulk("new"); sample.len()]));
    assert_eq!(stack.connect().counter("stream_gaps"), 0);
}

#[test]
fn a_failed_delete_is_counted_and_retried_and_the_checkpoint_waits() {
    let stack = following(PRODUCTS);
    let (node, mut client) = (&stack.redis.nodes()[0], stack.connect());
    warm(&stack, "product:1");
    node.run(["ACL", "SETUSER", "default", "-del"]).unwrap();
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    // Each attempt but the first starts from the checkpoint, so that has not passed the change.
    eventually("the delete has failed thrice", || {
        client.counter("failed_deletes") >= 3
    });
    assert!(is_cached(&stack, "product:1"));
    eventually("the lag shows", || client.counter("binlog_lag_ms") >= 500);

    node.run(["ACL", "SETUSER", "default", "+del"]).unwrap();
    eventually("the value goes", || !is_cached(&stack, "product:1"));
    eventually("the lag is over", || client.counter("binlog_lag_ms") < 500);
    assert_eq!(
        (client.counter("sweeps"), client.counter("comparisons")),
        (0, 1)
    );
}

#[test]
fn a_full_redis_is_still_followed() {
    let stack = following(PRODUCTS);
    warm(&stack, "product:1");
    let vacancy = Vacancy::open(&stack);
    let mut direct = stack.direct("product:1");
    assert_eq!(direct.line("CONFIG SET maxmemory 1"), OK);
    assert_starts(direct.error("SET a 1"), "OOM");
    vacancy.end();
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    sync(&stack);
    assert_eq!(stack.connect().line("GET product:1"), bulk("torch"));
}

#[test]
fn a_failing_primary_holds_up_no_other_and_catches_up() {
    let stack = following_on(
        Backend::Cluster(cluster()),
        schema(&many_products(30)),
        PRODUCTS,
    );
    let keys = product_keys(30);
    keys.iter().for_each(|key| warm(&stack, key));
    let failing = stack.redis.node_for(&keys[0]);
    let is_failing = |key: &&String| stack.redis.node_for(key).port() == failing.port();
    let (stuck, healthy): (Vec<_>, Vec<_>) = keys.iter().partition(is_failing);
    failing
        .run(["CONFIG", "SET", "min-replicas-to-write", "1"])
        .unwrap();
    let before = checkpoint(failing);

    stack.sql("UPDATE products SET name = 'new'");
    eventually("the others drop their keys", || {
        healthy.iter().all(|key| !is_cached(&stack, key))
    });
    assert!(stuck.iter().all(|key| is_cached(&stack, key)));
    assert_eq!(checkpoint(failing), before);

    failing
        .run(["CONFIG", "SET", "min-replicas-to-write", "0"])
        .unwrap();
    sync(&stack);
    assert!(stuck.iter().all(|key| !is_cached(&stack, key)));
}

#[test]
fn keys_and_checkpoints_are_followed_into_other_nodes() {
    let stack = following_cluster(PRODUCTS);
    let (cluster, mut client) = (stack.redis.cluster(), stack.connect());
    let checkpoints = own_keys(&cluster.nodes()[0], "checkpoints").remove(0);
    for (round, key) in ["product:1", &checkpoints].into_iter().enumerate() {
        warm(&stack, "product:1");
        let source = cluster.node_for(key).unwrap().port();
        let target = cluster.nodes().iter().rfind(|node| node.port() != source);
        let migration = cluster.begin_migration(key, target.unwrap()).unwrap();
        migration.move_all_keys().unwrap();
        let mut change = |name: String| {
            stack.sql(&format!("UPDATE products SET name = '{name}' WHERE id = 1"));
            assert_eq!(client.line("LEVEE SYNC"), OK);
            assert_eq!(client.line("GET product:1"), bulk(name));
        };
        change(format!("during {round}"));
        migration.finish().unwrap();
        change(format!("after {round}"));
    }
    eventually("each primary has its checkpoints", || {
        (cluster.nodes().iter()).all(|node| own_keys(node, "checkpoints").len() == 1)
    });
    sync(&stack);
    assert_eq!(client.counter("comparisons"), 1);
}

#[test]
fn what_is_stored_has_a_version_and_the_stream_is_capped() {
    let long_keys = PRODUCTS.replace("product:", &"k".repeat(3_000));
    let stack = following_on(
        Backend::Node(redis()),
        schema(&many_products(30)),
        &long_keys,
    );
    let (node, mut client) = (&stack.redis.nodes()[0], stack.connect());
    let [stream] = &own_keys(node, "stream")[..] else {
        panic!("not one stream")
    };
    assert_eq!(own_keys(node, "follower").len(), 1);
    assert_starts(checkpoint(node), "ok ");
    assert_eq!(node.connect().number("DBSIZE"), 3);
    assert_eq!(client.line("KEYS *"), array([""; 0]));

    // About 90 KB of keys each.
    for round in 0..70 {
        stack.sql(&format!("UPDATE products SET name = '{round}'"));
    }
    sync(&stack);
    let mut direct = node.connect();
    assert!(direct.number(&format!("TTL {stream}")) > 0);
    let entries = direct.call(["XRANGE", stream, "-", "+"]);
    assert!(entries.bytes().len() < 5 << 20);
}
