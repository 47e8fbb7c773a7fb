//! Mapped keys inside MULTI.

use crate::support::*;

#[test]
fn a_read_inside_a_transaction_is_loaded() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let mut client = stack.connect();
    let replies = client.lines(["MULTI", "GET product:1", "EXISTS product:1", "EXEC"]);
    assert_eq!(
        replies,
        [
            OK,
            "+QUEUED\r\n",
            "+QUEUED\r\n",
            &array([bulk("lamp"), integer(1)])
        ]
    );

    for command in ["MULTI", "INCR product:41", "MGET product:41"] {
        assert!(!client.line(command).is_error());
    }
    assert_eq!(client.line("EXEC"), array([integer(42), array([bulk(42)])]));
    assert_eq!(stack.load_count(), 2);
}

#[test]
fn a_load_does_not_abort_a_watch_but_a_write_does() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let mut client = stack.connect();
    let replies = client.lines([
        "WATCH product:1",
        "GET product:1",
        "MULTI",
        "SET product:1 v",
        "EXEC",
    ]);
    assert_eq!(replies[1], bulk("lamp"));
    assert_eq!(replies[4], array([OK]));

    client.lines(["WATCH product:2", "GET product:2"]);
    stack.connect().line("DEL product:2");
    assert_eq!(
        client.lines(["MULTI", "SET product:2 v", "EXEC"])[2],
        "*-1\r\n"
    );
}

#[test]
fn a_transaction_sees_its_own_writes() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    let replies = client.lines(["MULTI", "SET product:1 v NX", "GET product:1", "EXEC"]);
    assert_eq!(replies[3], array([OK, &bulk("v")]));

    let replies = client.lines([
        "MULTI",
        "GET product:1",
        "DEL product:1",
        "GET product:1",
        "EXEC",
    ]);
    assert_eq!(replies[4], array([bulk("v"), integer(1), bulk("lamp")]));
    assert_eq!(client.number("EXISTS product:1"), 0);
}

#[test]
fn a_failed_load_is_an_error_in_its_place() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    stack.sql("DROP TABLE products");
    let mut client = stack.connect();
    let results = client.lines(["MULTI", "GET product:1", "INCR a", "EXEC"])[3].value();
    assert_starts(results.items()[0].text(), "DBERR");
    assert_eq!(results.items()[1].integer(), Some(1));

    let replies = client.lines(["MULTI", "INCR product:41", "INCR a", "EXEC", "GET a"]);
    assert_starts(
        replies[3].text(),
        "EXECABORT Transaction discarded because of: DBERR",
    );
    assert_eq!(replies[4], bulk(1));
}
