use std::thread;

use super::*;

/// Items 0 to 11,999, which is more than a page of the scan, in 12 groups.
const ITEMS: &str = "
    CREATE TABLE digits (d INT);
    INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    CREATE TABLE items (id INT PRIMARY KEY, grp INT, INDEX (grp));
    INSERT INTO items SELECT n, n DIV 1000 FROM (
        SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n
        FROM digits a, digits b, digits c, digits e, digits f) numbers WHERE n < 12000;";

fn items() -> String {
    mapping("item:<id>", "SELECT grp FROM items WHERE id = :id")
}

#[test]
fn it_fills_every_key_in_batches_and_keeps_what_is_there() {
    let mappings = [
        items(),
        mapping("total", "SELECT COUNT(*) FROM items"),
        mapping("size:<grp>", "SELECT COUNT(*) FROM items WHERE grp = :grp"),
    ];
    let stack = Stack::on_cluster(ITEMS, &mappings.concat());
    let (shell, mut client) = (Shell::with_config(&stack.config), stack.connect());
    assert_eq!(client.line("SET item:5 mine"), OK);
    shell.run(&["warm"]).passes().says(&[
        "item:<id>: 11999 stored, 1 left as they were, 0 failed",
        "total: 1 stored",
        "skipping size:<grp>: the SQL aggregates",
    ]);
    let queries = stack.load_count();
    assert!(queries < 1200, "{queries}");
    let values = client.lines(["GET item:5", "GET item:11999", "GET total"]);
    assert_eq!(values, [bulk("mine"), bulk(11), bulk(12000)]);
    assert!(client.number("TTL item:0") > 3000);

    let again = shell
        .run(&["warm", "item:<id>", "--limit", "300", "--json"])
        .passes()
        .json();
    assert_eq!((&again["stored"], &again["kept"]), (&0.into(), &300.into()));
    assert_eq!(stack.load_count(), queries);
    shell.run(&["warm", "item"]).fails().says(&["item:<id>"]);
}

#[test]
fn a_key_with_rows_on_many_pages_is_warmed_once() {
    let groups = mapping("group:<grp>", "SELECT id FROM items WHERE grp = :grp");
    let stack = Stack::on_node(ITEMS, &format!("{groups}rows = 'many'\n"));
    stack.sql("UPDATE items SET grp = id % 12");
    let output = Shell::with_config(&stack.config).run(&["warm"]);
    output.passes().says(&["12 stored, 0 left as they were"]);
}

#[test]
fn it_waits_its_turn_under_tight_limits() {
    let limits = "max_queries_per_second = 10\nqueue_timeout = '50ms'\n";
    let stack = Stack::on_node(ITEMS, &format!("{limits}{}", items()));
    let output =
        Shell::with_config(&stack.config).run(&["warm", "--limit", "1000", "--rate", "5000"]);
    output.passes().says(&["1000 stored"]);
}

#[test]
fn a_row_that_a_delete_overtakes_is_loaded_again() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let shell = Shell::with_config(&stack.config);
    let mut gate = Gate::close(&stack);
    thread::scope(|scope| {
        let warming = scope.spawn(|| shell.run(&["warm", "--limit", "1"]));
        gate.await_load();
        stack.sql("UPDATE products SET name = 'new' WHERE id = 1");
        stack.connect().line("DEL product:1");
        gate.open();
        warming.join().unwrap().passes().says(&["1 stored"]);
    });
    assert_eq!(stack.direct("a").line("GET product:1"), bulk("new"));
}

#[test]
fn failed_loads_and_refused_rows_fail_it() {
    let setup = format!("{SHOP} UPDATE products SET name = 'lamp' WHERE id = 2");
    let by_name = mapping("name:<name>", "SELECT id FROM products WHERE name = :name");
    let stack = Stack::on_node(&setup, &(by_name + PRODUCTS));
    let shell = Shell::with_config(&stack.config);
    let output = shell.run(&["warm", "name:<name>"]).fails();
    output.says(&[
        "2 stored, 0 left as they were, 1 failed",
        "name:lamp: DBERR",
    ]);
    assert_eq!(stack.direct("a").line("CONFIG SET maxmemory 1"), OK);
    let output = shell.run(&["warm", "product:<id>"]).fails();
    output.says(&["0 stored, 0 left as they were, 4 failed", "OOM"]);
}
