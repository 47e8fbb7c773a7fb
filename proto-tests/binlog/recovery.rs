//! Redis, or the database, forgets something.

use super::*;

fn strict() -> String {
    format!("{PRODUCTS}consistency = 'strict'\n")
}

#[test]
fn an_old_snapshot_is_replayed_and_no_strict_read_sees_it() {
    // On a server of its own, no other commit keeps the stream from being up to date.
    let (_database, schema) = own_shop(&[]);
    let stack = following_on(Backend::Node(redis()), schema, &strict());
    let (node, mut client) = (&stack.redis.nodes()[0], stack.connect());
    warm(&stack, "product:1");
    warm(&stack, "product:2");
    // Saved with the lease taken, so that nobody replays until the test says so.
    let Vacancy { lease, .. } = Vacancy::open(&stack);
    node.run(["SAVE"]).unwrap();
    node.run(["DEL", &lease]).unwrap();
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    assert_eq!(client.line("GET product:1"), bulk("torch"));

    // With the follower gone first, this proxy's stream stays at the database's position.
    Vacancy::open(&stack);
    node.restart().unwrap();
    assert_eq!(node.connect().line("GET product:1"), bulk("lamp"));
    eventually("a read gets through", || {
        let reply = client.line("GET product:1");
        assert!(reply.is_error() || reply == bulk("torch"), "{reply:?}");
        !reply.is_error()
    });

    Vacancy { node, lease }.end();
    sync(&stack);
    assert!(!is_cached(&stack, "product:1") && is_cached(&stack, "product:2"));
    assert_eq!(
        (client.counter("sweeps"), client.counter("comparisons")),
        (0, 1)
    );
}

#[test]
fn a_promoted_replica_that_missed_a_delete_is_replayed() {
    let cluster = Backend::Cluster(Cluster::start(3, 1, &[]).unwrap());
    let stack = following_on(cluster, schema(SHOP), &strict());
    let primary = stack.redis.node_for("product:1");
    let its_port = Some(primary.port().to_string());
    let mut nodes = stack.redis.nodes().iter();
    let replica = nodes
        .find(|node| node.info("master_port").unwrap() == its_port)
        .unwrap();
    warm(&stack, "product:1");
    let held = || {
        replica
            .connect()
            .lines(["READONLY", "GET product:1"])
            .remove(1)
    };
    eventually("the replica has the value", || held() == bulk("lamp"));
    replica
        .run(["CONFIG", "SET", "masterauth", "wrong"])
        .unwrap();
    replica.run(["CLIENT", "KILL", "TYPE", "master"]).unwrap();

    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    sync(&stack);
    assert_eq!(held(), bulk("lamp"));
    primary.kill();
    replica.run(["CLUSTER", "FAILOVER", "TAKEOVER"]).unwrap();
    let mut client = stack.connect();
    eventually("the new primary holds the new row", || {
        let reply = client.line("GET product:1");
        assert!(reply.is_error() || reply == bulk("torch"), "{reply:?}");
        held() == bulk("torch")
    });
    assert_eq!(
        (client.counter("sweeps"), client.counter("comparisons")),
        (0, 1)
    );
}

#[test]
fn caching_and_following_resume_after_flushall() {
    for stack in [following(PRODUCTS), following_cluster(PRODUCTS)] {
        let mut client = stack.connect();
        for name in ["torch", "candle"] {
            assert_eq!(client.line("FLUSHALL"), OK);
            sync(&stack);
            warm(&stack, "product:1");
            stack.sql(&format!("UPDATE products SET name = '{name}' WHERE id = 1"));
            eventually("the change arrives", || {
                client.line("GET product:1") == bulk(name)
            });
        }
    }
}

#[test]
fn a_first_start_on_a_warm_cache_drops_only_stale_values() {
    let (redis, schema) = (redis(), schema(SHOP));
    let mut direct = redis.connect();
    let kept = [
        "SET product:1 lamp EX 600",
        "SET product:3 only-copy",
        "RPUSH product:41 a",
        "SET product:list a EX 600",
        "SET other:2 a EX 600",
    ];
    direct.lines(kept);
    direct.lines([
        "EXPIRE product:41 600",
        "SET product:2 table EX 600",
        "SET product:9 gone EX 600",
    ]);
    let stack = following_on(Backend::Node(redis), schema, PRODUCTS);
    for key in kept.map(|command| command.split(' ').nth(1).unwrap()) {
        assert!(is_cached(&stack, key), "{key}");
    }
    assert_eq!(direct.line("EXISTS product:2 product:9"), integer(0));
}

#[test]
fn a_checkpoint_evicted_while_levee_was_down_costs_a_comparison() {
    let mut stack = following_cluster(&strict());
    let read = "MGET product:1 product:2 product:7";
    stack.connect().line(read);
    stack.proxy.kill();
    for node in stack.redis.nodes() {
        for key in [
            own_keys(node, "checkpoints"),
            own_keys(node, "stream"),
            own_keys(node, "follower"),
        ]
        .concat()
        {
            node.run(["DEL", &key]).unwrap();
        }
    }
    stack.sql(
        "UPDATE products SET name = 'torch' WHERE id = 1; INSERT INTO products VALUES (7, 'rug')",
    );

    // Without SCAN, the comparison can't end.
    let allow_scan = |stack: &Stack, rule| {
        stack.redis.nodes()[0]
            .run(["ACL", "SETUSER", "default", rule])
            .unwrap()
    };
    allow_scan(&stack, "-scan");
    stack.proxy = stack.another_proxy();
    let mut client = stack.connect();
    assert_eq!(client.line(read), array(["torch", "desk", "rug"].map(bulk)));
    assert!(client.counter("strict_fallbacks") > 0);
    assert_eq!(
        stack.direct("product:1").line("GET product:1"),
        bulk("lamp")
    );

    allow_scan(&stack, "+scan");
    sync(&stack);
    assert!(!is_cached(&stack, "product:1") && is_cached(&stack, "product:2"));
    assert_eq!(client.line("GET product:7"), bulk("rug"));
}

#[test]
fn a_purged_position_sweeps_and_says_so() {
    let (_database, schema) = own_shop(&[]);
    let stack = following_on(Backend::Node(redis()), schema, PRODUCTS);
    warm(&stack, "product:1");
    let vacancy = Vacancy::open(&stack);
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    stack.sql("FLUSH BINARY LOGS");
    let newest = stack
        .sql("SHOW BINARY LOGS")
        .pop()
        .unwrap()
        .remove(0)
        .unwrap();
    eventually("the old files are gone", || {
        stack
            .schema
            .run(&format!("PURGE BINARY LOGS TO '{newest}'"))
            .ok();
        stack.sql("SHOW BINARY LOGS").len() == 1
    });
    vacancy.end();
    sync(&stack);
    let mut client = stack.connect();
    assert_eq!(client.line("GET product:1"), bulk("torch"));
    assert_eq!(client.counter("sweeps"), 1);
    assert!(
        stack
            .proxy
            .log()
            .contains("mapping product:<id>: sweeping its keys")
    );
}

#[test]
fn an_edit_that_is_rolled_back_is_compared_too() {
    let mut stack = following(PRODUCTS);
    let first = stack.config.clone();
    let edited = first.replace("SELECT name", "SELECT CONCAT(name, '!')");
    for (config, expected) in [(edited, "lamp!"), (first, "lamp")] {
        stack.proxy.kill();
        stack.proxy = proxy(&config);
        sync(&stack);
        warm(&stack, "product:1");
        assert_eq!(stack.connect().line("GET product:1"), bulk(expected));
    }
}

#[test]
fn one_checkpoint_that_is_ahead_of_the_server_sweeps() {
    let mut stack = following_cluster(PRODUCTS);
    stack.proxy.kill();
    // As if this node had followed a database primary that died with its last commits.
    let node = stack.redis.node_for("product:1");
    let key = own_keys(node, "checkpoints").remove(0);
    let field = checkpoint_field(node, &key);
    node.run(["HSET", &key, &field, &format!("{}000", checkpoint(node))])
        .unwrap();
    node.run(["SET", "product:1", "rolled back", "EX", "600"])
        .unwrap();

    stack.proxy = stack.another_proxy();
    sync(&stack);
    assert_eq!(stack.connect().line("GET product:1"), bulk("lamp"));
}
