//! Commands that build on a mapped key's value.

use crate::support::*;

#[test]
fn they_start_from_the_row() {
    let big = "INSERT INTO products VALUES (5, '9007199254740993')";
    let stack = Stack::on_cluster(&format!("{SHOP}{big}"), PRODUCTS);
    let mut client = stack.connect();
    let replies = client.lines(["INCR product:41", "INCRBY product:41 8", "GET product:41"]);
    assert_eq!(replies, [integer(42), integer(50), bulk(50)]);
    assert!(client.number("TTL product:41") > 0);
    assert_eq!(client.number("INCRBY product:5 2"), 9007199254740995);
    assert_eq!(
        client.lines(["APPEND product:1 s", "GET product:1"]),
        [integer(5), bulk("lamps")]
    );
    assert_eq!(
        client.line("BITFIELD product:2 GET u8 0"),
        array([integer(b'd'.into())])
    );
    assert_eq!(
        client.error("INCR product:3"),
        "ERR value is not an integer or out of range"
    );
    assert_eq!(client.number("INCR product:9"), 1, "there is no such row");
    assert_eq!(stack.load_count(), 6);
}

#[test]
fn a_counter_that_keeps_vanishing_never_restarts_from_zero() {
    let stack = Stack::on_node(SHOP, &PRODUCTS.replace("1h", "20ms"));
    let mut client = stack.connect();
    while client.counter("fills") < 40 {
        for count in client.lines(["INCR product:41"; 50]) {
            assert!(
                count.value().integer().is_some_and(|count| count > 41),
                "{count:?}"
            );
        }
    }
}

#[test]
fn they_work_for_a_user_who_may_not_run_scripts() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    client.lines([
        "ACL SETUSER plain on >pw ~* +@all -@scripting",
        "AUTH plain pw",
    ]);
    assert_eq!(
        client.lines(["INCR product:41"; 2]),
        [integer(42), integer(43)]
    );
}

#[test]
fn a_user_who_may_not_read_builds_only_on_what_is_there() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    client.lines([
        "SET product:5 1",
        "ACL SETUSER blind on >pw ~* +incr",
        "AUTH blind pw",
    ]);
    assert_eq!(client.number("INCR product:5"), 2);
    assert_starts(client.error("INCR product:41"), "NOPERM");
}
