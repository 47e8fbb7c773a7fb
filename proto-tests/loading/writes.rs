//! Writes that meet a load.

use crate::support::*;

#[test]
fn a_pipelined_write_waits_for_the_read_before_it() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let mut client = stack.connect();
    let replies = client.lines(["GET product:1", "SET product:1 v", "GET product:1"]);
    assert_eq!(replies, [&bulk("lamp"), OK, &bulk("v")]);
    assert_eq!(stack.direct("product:1").line("GET product:1"), bulk("v"));

    let replies = client.lines([
        "GET product:2",
        "EXISTS product:2",
        "DEL product:2",
        "EXISTS product:2",
    ]);
    assert_eq!(replies, [bulk("desk"), integer(1), integer(1), integer(0)]);
}

/// Each of these leaves the key absent, so only the fence can keep the old row out.
const INVALIDATIONS: [&[&str]; 7] = [
    &["DEL product:1"],
    &["UNLINK a product:1 b"],
    &["GETDEL product:1"],
    &["EXPIRE product:1 0"],
    &["MULTI", "DEL product:1", "EXEC"],
    &["WATCH {product:1}x", "MULTI", "DEL product:1", "EXEC"],
    &["EVAL redis.call('DEL',KEYS[1]) 1 product:1"],
];

#[test]
fn an_overtaken_load_is_not_stored() {
    let stack = Stack::on_cluster(SHOP, GATED_PRODUCTS);
    let other = stack.another_proxy();
    let (mut reader, mut writer) = (stack.connect(), other.connect());
    let mut old = String::from("lamp");
    for (round, invalidation) in INVALIDATIONS.into_iter().enumerate() {
        let mut gate = Gate::close(&stack);
        reader.send(["GET", "product:1"]);
        gate.await_load();
        let new = format!("lamp{round}");
        stack.sql(&format!("UPDATE products SET name = '{new}' WHERE id = 1"));
        assert!(!writer.lines(invalidation).iter().any(Reply::is_error));
        gate.open();

        assert_eq!(reader.read(), bulk(&old));
        assert_eq!(
            stack.direct("product:1").line("GET product:1"),
            NIL,
            "{invalidation:?}"
        );
        assert_eq!(reader.line("GET product:1"), bulk(&new));
        writer.line("DEL product:1");
        old = new;
    }
    assert_eq!(reader.counter("cancelled_fills"), INVALIDATIONS.len());
}

#[test]
fn a_reader_who_joins_after_the_write_does_not_get_the_old_row() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let (mut early, mut late) = (stack.connect(), stack.connect());
    let mut gate = Gate::close(&stack);
    early.send(["GET", "product:1"]);
    gate.await_load();
    stack.sql("UPDATE products SET name = 'new' WHERE id = 1");
    stack.another_proxy().connect().line("DEL product:1");
    late.send(["GET", "product:1"]);
    eventually("it joins", || {
        stack.connect().counter("coalesced_reads") == 1
    });
    gate.open();
    assert_eq!(early.read(), bulk("lamp"));
    assert_eq!(late.read(), bulk("new"));
}

#[test]
fn a_load_never_overwrites_a_direct_write() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let mut reader = stack.connect();
    let mut gate = Gate::close(&stack);
    reader.send(["GET", "product:1"]);
    gate.await_load();
    stack.direct("product:1").line("SET product:1 direct");
    gate.open();
    assert_eq!(reader.read(), bulk("lamp"));
    assert_eq!(reader.line("GET product:1"), bulk("direct"));
}

#[test]
fn del_clears_a_null_marker_and_expire_does_not() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let mut client = stack.connect();
    assert_eq!(client.line("GET product:9"), NIL);
    stack.sql("INSERT INTO products VALUES (9, 'rug')");
    let replies = client.lines([
        "EXPIRE product:9 60",
        "GET product:9",
        "DEL product:9",
        "GET product:9",
    ]);
    assert_eq!(replies, [&integer(0), NIL, &integer(0), &bulk("rug")]);
}

#[test]
fn a_write_that_waits_for_its_fence_is_not_overtaken() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let script = "EVAL return{redis.call('GET','product:1')} 0";
    let replies = stack.connect().lines(["SET product:1 v", script]);
    assert_eq!(replies, [OK.into(), array([bulk("v")])]);
}
