//! Who follows, and when nobody can.

use super::*;

#[test]
fn one_proxy_follows_and_another_takes_over_from_the_checkpoint() {
    let stack = following(PRODUCTS);
    let second = stack.another_proxy();
    sync(&second);
    let follows = |proxy: &Proxy| proxy.connect().counter("following");
    assert_eq!((follows(&stack.proxy), follows(&second)), (1, 0));
    warm(&stack, "product:1");
    warm(&stack, "product:2");

    stack.proxy.kill();
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    sync(&second);
    assert!(!is_cached(&stack, "product:1") && is_cached(&stack, "product:2"));
    let mut client = second.connect();
    let counters = ["following", "comparisons", "sweeps", "stream_gaps"];
    assert_eq!(counters.map(|name| client.counter(name)), [1, 0, 0, 0]);
}

#[test]
fn a_frozen_follower_is_replaced_and_steps_down() {
    let stack = following(PRODUCTS);
    let second = stack.another_proxy();
    stack.proxy.freeze().unwrap();
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    sync(&second);
    stack.proxy.thaw().unwrap();
    eventually("it steps down", || {
        stack.connect().counter("following") == 0
    });
    sync(&stack);
    assert_eq!(second.connect().counter("following"), 1);
}

#[test]
fn proxies_with_different_mappings_keep_all_of_them_followed() {
    let old = following(PRODUCTS);
    let sizes = PRODUCTS
        .replace("product:", "size:")
        .replace("name", "LENGTH(name)");
    let new = proxy(&config_for(
        &old.redis.url(),
        &old.schema,
        &format!("{PRODUCTS}{sizes}"),
    ));
    sync(&new);
    let (mut on_old, mut on_new) = (old.connect(), new.connect());
    assert_eq!(
        (on_old.counter("following"), on_new.counter("following")),
        (1, 1)
    );
    assert_eq!(
        on_new.counter("comparisons"),
        1,
        "only the new mapping is compared"
    );

    for length in 1..=20 {
        let name = "x".repeat(length);
        old.sql(&format!("UPDATE products SET name = '{name}' WHERE id = 1"));
        assert_eq!(
            on_old.lines(["LEVEE SYNC", "GET product:1"])[1],
            bulk(&name)
        );
        assert_eq!(on_new.lines(["LEVEE SYNC", "GET size:1"])[1], bulk(length));
    }
    old.proxy.kill();
    old.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    assert_eq!(
        on_new.lines(["LEVEE SYNC", "GET product:1"])[1],
        bulk("torch")
    );
    assert_eq!(on_new.counter("comparisons"), 1);
}

#[test]
fn nothing_is_stored_until_there_is_a_checkpoint() {
    let stack = following(PRODUCTS);
    let (node, mut client) = (&stack.redis.nodes()[0], stack.connect());
    let vacancy = Vacancy::open(&stack);
    node.run(["DEL", &own_keys(node, "checkpoints")[0]])
        .unwrap();
    eventually("rows are served but not stored", || {
        assert_eq!(
            client.lines(["DEL product:1", "GET product:1"])[1],
            bulk("lamp")
        );
        !is_cached(&stack, "product:1")
    });
    vacancy.end();
    warm(&stack, "product:1");
}

#[test]
fn a_server_without_row_events_stops_the_start_with_the_fix() {
    let ((_database, schema), redis) = (own_shop(&["--binlog-format=STATEMENT"]), redis());
    // As the default, with no word about it in the config.
    let config = config_for(&redis.url(), &schema, PRODUCTS).replace("invalidation = 'binlog'", "");
    let Err(refusal) = Proxy::start(LEVEE.as_ref(), &config) else {
        panic!("it started")
    };
    let refusal = format!("{refusal:#}");
    for fix in ["binlog_format", "ROW", "invalidation = \"ttl\""] {
        assert!(refusal.contains(fix), "{refusal}");
    }
}

#[test]
fn a_database_that_is_down_is_waited_for() {
    let ((database, schema), redis) = (own_shop(&[]), redis());
    database.kill();
    let proxy = proxy(&config_for(&redis.url(), &schema, PRODUCTS));
    let mut client = proxy.connect();
    assert_starts(client.error("GET product:1"), "DBERR");

    for name in ["torch", "candle"] {
        database.restart().unwrap();
        schema
            .run(&format!("UPDATE products SET name = '{name}' WHERE id = 1"))
            .unwrap();
        sync(&proxy);
        assert_eq!(client.line("GET product:1"), bulk(name));
    }
}
