//! Loading while the database or Redis is in trouble.

use crate::support::*;

#[test]
fn two_rows_for_a_one_row_mapping_are_an_error_that_names_it() {
    let stack = Stack::on_node(
        "CREATE TABLE tags (post INT, tag TEXT); INSERT INTO tags VALUES (1, 'a'), (1, 'b'), (2, 'c')",
        "[[mapping]]\nkey = 'tag:<post>'\nsql = 'SELECT tag FROM tags WHERE post = :post'\nttl = '1h'",
    );
    let mut client = stack.connect();
    let replies = client.lines(["GET tag:1", "GET tag:2"]);
    assert_starts(replies[0].text(), "DBERR mapping tag:<post>");
    assert_eq!(replies[1], bulk("c"));
    assert_starts(client.error("MGET tag:2 tag:1"), "DBERR mapping tag:<post>");
}

#[test]
fn hits_go_on_while_the_database_is_down_and_misses_are_errors() {
    let database = Database::start(&[]).unwrap();
    let schema = database.create_schema("shop").unwrap();
    schema.run(SHOP).unwrap();
    let stack = Stack::on(Backend::Node(redis()), schema, PRODUCTS);
    let mut client = stack.connect();
    assert_eq!(client.line("GET product:1"), bulk("lamp"));

    database.kill();
    let late_starter = stack.another_proxy();
    let mut clients = [client, late_starter.connect()];
    for client in &mut clients {
        assert_eq!(client.line("GET product:1"), bulk("lamp"));
        for command in [
            "GET product:2",
            "GET product:9",
            "MGET product:1 product:2",
            "INCR product:41",
        ] {
            // DBERR at first, and DBBUSY once the circuit breaker is open.
            let error = client.error(command);
            assert_starts(&error, "DB");
            assert!(error.contains(" mapping product:<id>: "), "{error}");
        }
        assert_eq!(client.line("SET product:3 mine"), OK);
    }

    database.restart().unwrap();
    for (client, (key, row)) in clients
        .iter_mut()
        .zip([("product:2", "desk"), ("product:41", "41")])
    {
        eventually("loads work again", || {
            client.call(["GET", key]) == bulk(row)
        });
    }
}

#[test]
fn a_slow_query_times_out_and_a_full_queue_refuses() {
    let limits = "max_connections = 1\nmax_queued = 1\nqueue_timeout = \"30s\"\n";
    let stack = Stack::on_node(
        SHOP,
        &format!("{limits}{}", GATED_PRODUCTS.replace("30s", "2s")),
    );
    let [mut running, mut one, mut other] = [(); 3].map(|()| stack.connect());
    let mut gate = Gate::close(&stack);
    running.send(["GET", "product:1"]);
    gate.await_load();
    one.send(["GET", "product:2"]);
    other.send(["GET", "product:3"]);
    eventually("one is refused", || {
        stack.connect().counter("refused_loads") == 1
    });
    assert_starts(running.read().text(), "DBERR mapping product:<id>");
    gate.open();
    let mut replies = [one.read().text(), other.read().text()];
    replies.sort();
    assert_starts(&replies[0], "DBBUSY mapping product:<id>");
    assert!(["desk", "sofa"].contains(&&*replies[1]), "{replies:?}");
}

#[test]
fn the_reader_gets_the_row_when_redis_refuses_the_fill() {
    let nobody = Port::reserve().unwrap();
    let read_only = format!("REPLICAOF 127.0.0.1 {nobody}");
    for trouble in ["CONFIG SET maxmemory 1", &read_only] {
        let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
        let mut client = stack.connect();
        let mut gate = Gate::close(&stack);
        client.send(["GET", "product:1"]);
        gate.await_load();
        assert_eq!(stack.direct("any").line(trouble), OK);
        gate.open();
        assert_eq!(client.read(), bulk("lamp"));
        assert_eq!(client.counter("failed_fills"), 1);

        // Now there is not even a lease to be had.
        assert_eq!(
            client.lines(["GET product:2", "GET product:9"]),
            [&bulk("desk"), NIL]
        );
        assert_eq!(client.counter("failed_fills"), 3);
        assert_eq!(client.number("EXISTS product:1 product:2"), 0);
    }
}

#[test]
fn a_migrating_slot_is_answered_from_the_database_and_nothing_is_stored() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let cluster = stack.redis.cluster();
    let source = stack.redis.node_for("product:1").port();
    let target = cluster
        .nodes()
        .iter()
        .find(|node| node.port() != source)
        .unwrap();
    let mut client = stack.connect();

    let migration = cluster.begin_migration("product:1", target).unwrap();
    assert_eq!(
        client.lines(["GET product:1", "EXISTS product:1"]),
        [bulk("lamp"), integer(0)]
    );
    migration.finish().unwrap();
    assert_eq!(client.line("GET product:1"), bulk("lamp"));
    assert_eq!(target.connect().line("GET product:1"), bulk("lamp"));
}

#[test]
fn loads_go_on_after_redis_forgets_the_scripts() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let replies = stack.connect().lines([
        "GET product:1",
        "SCRIPT FLUSH",
        "GET product:2",
        "EXISTS product:2",
    ]);
    assert_eq!(replies, [&bulk("lamp"), OK, &bulk("desk"), &integer(1)]);
}
