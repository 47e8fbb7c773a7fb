//! What a miss is answered with, and what it leaves in Redis.

use std::collections::HashSet;

use crate::support::*;

#[test]
fn a_miss_is_loaded_into_the_cluster_and_then_hits() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let mut client = stack.connect();
    assert_eq!(client.line("GET product:1"), bulk("lamp"));
    assert_eq!(
        stack.direct("product:1").line("GET product:1"),
        bulk("lamp")
    );
    assert_eq!(client.line("GET product:1"), bulk("lamp"));
    assert_eq!(stack.load_count(), 1);
    assert_eq!(client.number("DBSIZE"), 1, "the lease is gone");
}

#[test]
fn mget_mixes_hits_rows_absent_rows_and_other_keys() {
    for stack in [
        Stack::on_node(SHOP, PRODUCTS),
        Stack::on_cluster(SHOP, PRODUCTS),
    ] {
        let mut client = stack.connect();
        client.lines([
            "SET a 1",
            "SET product:2 mine",
            "HSET product:3 field value",
        ]);
        assert_eq!(
            client.line("MGET product:1 a product:2 product:9 b product:3 product:1"),
            array([
                &bulk("lamp"),
                &bulk(1),
                &bulk("mine"),
                NIL,
                NIL,
                NIL,
                &bulk("lamp")
            ])
        );
        assert_eq!(client.line("TYPE product:3"), "+hash\r\n");
        client.line("HELLO 3");
        assert_eq!(
            client.line("MGET product:41 product:8"),
            array([&bulk(41), "_\r\n"])
        );
    }
}

#[test]
fn any_bytes_come_back_as_they_are() {
    let rows = "INSERT INTO products VALUES (5, ''), (6, '__NULL__'), (7, x'FF000D0AFE'), (8, 'N')";
    let stack = Stack::on_node(&format!("{SHOP}{rows}"), PRODUCTS);
    let mut client = stack.connect();
    for _miss_then_hit in 0..2 {
        assert_eq!(client.line("GET product:5"), bulk(""));
        assert_eq!(client.line("GET product:6"), bulk("__NULL__"));
        assert_eq!(client.line("GET product:7"), b"$5\r\n\xff\0\r\n\xfe\r\n");
        assert_eq!(client.line("GET product:8"), bulk("N"));
    }
    assert_eq!(stack.load_count(), 4);
}

#[test]
fn a_null_marker_spares_the_database_and_is_invisible() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    assert_eq!(client.line("GET product:9"), NIL);
    assert_eq!(stack.another_proxy().connect().line("GET product:9"), NIL);
    assert_eq!(stack.load_count(), 1);

    let mut direct = stack.direct("product:9");
    let marker = direct.line("RANDOMKEY").text();
    assert!((1..=30).contains(&direct.number(&format!("TTL {marker}"))));
    assert_eq!(direct.line("GET product:9"), NIL);

    assert_eq!(client.number("EXISTS product:9"), 0);
    assert_eq!(client.line("TYPE product:9"), "+none\r\n");
    assert_eq!(client.line("SCAN 0"), array([bulk(0), "*0\r\n".into()]));
    assert_eq!(client.line("KEYS *"), "*0\r\n");
    assert_eq!(client.line("RANDOMKEY"), NIL);
    assert_eq!(client.line("SET product:9 mine NX"), OK);
    assert_eq!(client.line("GET product:9"), bulk("mine"));
}

#[test]
fn a_null_marker_expires() {
    let stack = Stack::on_node(SHOP, &format!("{PRODUCTS}null_ttl = \"100ms\""));
    let mut client = stack.connect();
    assert_eq!(client.line("GET product:9"), NIL);
    stack.sql("INSERT INTO products VALUES (9, 'rug')");
    eventually("the new row shows", || {
        client.line("GET product:9") == bulk("rug")
    });
}

#[test]
fn a_sentinel_stands_for_an_absent_row_but_is_never_stored() {
    let stack = Stack::on_node(SHOP, &format!("{PRODUCTS}null_value = \"__NULL__\""));
    let mut client = stack.connect();
    for _load_then_marker in 0..2 {
        assert_eq!(client.line("GET product:9"), bulk("__NULL__"));
    }
    assert_eq!(
        client.line("MGET product:9 product:x"),
        array([&bulk("__NULL__"), NIL])
    );
    assert_eq!(client.number("EXISTS product:9"), 0);
    assert_eq!(stack.load_count(), 1);
}

#[test]
fn an_invalid_key_is_an_ordinary_key() {
    let stack = Stack::on_node(SHOP, &format!("{PRODUCTS}params.id = {{ min = 1 }}"));
    let mut client = stack.connect();
    for id in ["list", "01", "1abc", "0", "2147483648", "", "1'or'1"] {
        assert_eq!(client.line(&format!("GET product:{id}")), NIL);
    }
    assert_eq!(stack.direct("any").number("DBSIZE"), 0);
    assert_eq!(client.number("RPUSH product:list a b"), 2);
    assert_eq!(
        client.line("LRANGE product:list 0 -1"),
        array([bulk("a"), bulk("b")])
    );
    assert_eq!(client.number("INCR product:count"), 1);
    assert_eq!(stack.load_count(), 0);
}

#[test]
fn a_character_that_the_column_cannot_hold_spoils_no_batch() {
    let stack = Stack::on_node(
        "CREATE TABLE users (login VARCHAR(20) CHARACTER SET latin1 PRIMARY KEY, bio TEXT);
         INSERT INTO users VALUES ('ann', 'one'), ('zoë', 'two')",
        "[[mapping]]\nkey = 'user:<login>'\nsql = 'SELECT bio FROM users WHERE login = :login'\nttl = '1h'",
    );
    assert_eq!(
        stack
            .connect()
            .line("MGET user:ann user:😀 user:zoë user:ANN"),
        array([&bulk("one"), NIL, &bulk("two"), NIL])
    );
}

#[test]
fn cold_keys_are_batched_and_their_expiries_spread() {
    let rows = Vec::from_iter((100..600).map(|id| format!("({id}, 'row{id}')"))).join(",");
    let stack = Stack::on_cluster(
        &format!("{SHOP} INSERT INTO products VALUES {rows}"),
        &format!("{PRODUCTS}jitter = \"10m\""),
    );
    let mut client = stack.connect();
    let replies = client.lines((100..600).map(|id| format!("GET product:{id}")));
    assert_eq!(
        replies,
        Vec::from_iter((100..600).map(|id| bulk(format!("row{id}"))))
    );
    assert!(stack.load_count() < 100, "{} queries", stack.load_count());

    let ttls = client.lines((100..600).map(|id| format!("TTL product:{id}")));
    let ttls: HashSet<i64> = ttls
        .iter()
        .map(|ttl| ttl.value().integer().unwrap())
        .collect();
    assert!(
        ttls.iter().all(|ttl| (3500..=4200).contains(ttl)),
        "{ttls:?}"
    );
    assert!(ttls.len() > 200, "only {} different expiries", ttls.len());
}

#[test]
fn getex_sets_its_expiry_on_the_loaded_row() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    let replies = client.lines([
        "GETEX product:1 EX 900",
        "GETEX product:1 EX 50",
        "TTL product:1",
    ]);
    assert_eq!(replies[..2], [bulk("lamp"), bulk("lamp")]);
    assert!((1..=50).contains(&replies[2].value().integer().unwrap()));
    assert_eq!(client.line("GETEX product:2 PERSIST"), bulk("desk"));
    assert_eq!(client.number("TTL product:2"), -1);
    assert_eq!(client.line("GETEX product:9 EX 5"), NIL);
}

#[test]
fn mappings_apply_to_the_database_in_the_url() {
    let (redis, schema) = (redis(), schema(SHOP));
    let config = format!(
        "[redis]\nurl = '{}/2'\n[mysql]\nurl = {:?}\ninvalidation = 'ttl'\n{PRODUCTS}",
        redis.url(),
        schema.url()
    );
    let proxy = proxy(&config);
    let replies = proxy
        .connect()
        .lines(["GET product:1", "SELECT 2", "GET product:1"]);
    assert_eq!(replies, [NIL, OK, &bulk("lamp")]);
    assert_eq!(
        redis.connect().lines(["SELECT 2", "GET product:1"])[1],
        bulk("lamp")
    );
}

#[test]
fn a_run_of_absent_rows_does_not_hide_a_present_one() {
    let stack = Stack::on_cluster(SHOP, &format!("{PRODUCTS}null_value = 'none'"));
    let mut client = stack.connect();
    for _ in 0..3 {
        assert_eq!(
            client.lines(["GET product:8", "MGET product:9"]),
            [bulk("none"), array([bulk("none")])]
        );
    }
    assert_eq!(client.counter("null_hits"), 4);
    assert_eq!(
        client.lines(["GET product:1", "MGET product:2", "GET product:x"]),
        [&bulk("lamp"), &array([bulk("desk")]), NIL]
    );
}
