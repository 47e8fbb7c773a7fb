//! Following the database through reloads and drains, and with the least rights in Redis.

use nix::sys::signal::Signal;

use super::*;
use crate::operating::edit;

#[test]
fn a_draining_follower_resigns() {
    let stack = following(PRODUCTS);
    let node = &stack.redis.nodes()[0];
    let lease = own_keys(node, "follower").remove(0);
    stack.proxy.signal(Signal::SIGTERM).unwrap();
    assert!(stack.proxy.wait_for_exit().unwrap().success());
    assert_eq!(node.connect().call(["EXISTS", &lease]), integer(0));
    assert_starts(checkpoint(node), "ok ");
}

#[test]
fn following_goes_on_through_reloads() {
    let stack = following(PRODUCTS);
    let mut client = stack.connect();
    for (from, to, name, value) in [
        ("1h", "2h", "torch", "torch"),
        ("SELECT name", "SELECT HEX(name)", "a", "61"),
        ("SELECT HEX(name)", "SELECT name", "b", "b"),
    ] {
        warm(&stack, "product:1");
        edit(&stack.proxy, from, to);
        assert!(!client.line("LEVEE RELOAD").is_error());
        sync(&stack);
        warm(&stack, "product:1");
        stack.sql(&format!("UPDATE products SET name = '{name}' WHERE id = 1"));
        sync(&stack);
        assert_eq!(client.line("GET product:1"), bulk(value));
        assert_eq!(client.counter("following"), 1);
    }
}

#[test]
fn the_rights_in_the_manual_are_enough() {
    let manual = include_str!("../../docs/operations.md");
    let rule = &manual[manual.find("ACL SETUSER levee").unwrap()..];
    let (cluster, schema) = (cluster(), schema(SHOP));
    for node in cluster.nodes() {
        let words = rule.split("```").next().unwrap().split_whitespace();
        assert_eq!(node.connect().call(words), OK);
    }
    let url = format!("redis://levee:PASSWORD@{}", cluster.nodes()[0].address());
    let mapping = format!("{PRODUCTS}local_cache = true\nmax_keys = 2\nrefresh_every = '200ms'");
    let proxy = proxy(&config_for(&url, &schema, &mapping));
    sync(&proxy);
    let mut client = proxy.connect();
    eventually("every kind of work has been done", || {
        client.line("MGET product:1 product:2 product:3 product:9");
        client.line("GET product:1");
        client.counter("local_hits") > 0 && client.counter("refreshes") > 0
    });
    schema.run("UPDATE products SET name = 'new'").unwrap();
    assert_eq!(
        client.lines(["LEVEE SYNC", "GET product:1"]),
        [OK, &bulk("new")]
    );
    assert_eq!(client.line("LEVEE INVALIDATE MAPPING product:<id>"), OK);
    client.line("SET plain 1");
    assert_eq!(client.line("WAIT 0 0"), integer(0));
    for command in ["CLIENT LIST", "LEVEE EXPLAIN product:1"] {
        assert!(!client.line(command).is_error(), "{command}");
    }
    let mut check = std::process::Command::new(LEVEE);
    let output = check
        .arg("check")
        .current_dir(proxy.folder().path())
        .output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("may lease, fill and delete"), "{report}");
    for node in cluster.nodes() {
        assert_eq!(node.connect().line("ACL LOG"), "*0\r\n");
    }
}
