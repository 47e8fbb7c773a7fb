//! Changed rows, in each form that the binlog has for them.

use super::*;

#[test]
fn each_write_gives_its_old_and_new_keys() {
    let schema = schema(ITEMS);
    let total = mapping("total", "SELECT SUM(v) FROM items");
    Following::on(&schema, &(items() + &total)).expect(&[
        (
            "INSERT INTO items VALUES (3, 30), (4, NULL)",
            "item:3 item:4 total",
        ),
        ("UPDATE items SET v = 11 WHERE id = 1", "item:1 total"),
        (
            "UPDATE items SET id = -7 WHERE id = 2",
            "item:-7 item:2 total",
        ),
        ("DELETE FROM items WHERE id > 2", "item:3 item:4 total"),
        ("REPLACE INTO items VALUES (1, 12)", "item:1 total"),
        ("INSERT INTO other VALUES (1)", ""),
        ("BEGIN; DELETE FROM items; ROLLBACK; DELETE FROM other", ""),
        (
            "BEGIN; INSERT INTO items VALUES (5, 0); SAVEPOINT s; DELETE FROM items; \
             ROLLBACK TO s; INSERT INTO items VALUES (6, 0); COMMIT",
            "item:5 item:6 total",
        ),
    ]);
}

/// A key column after one of every other type, each of which must be stepped over exactly.
#[test]
fn finds_the_key_behind_columns_of_every_type() {
    let own = match is_mariadb() {
        true => "z1 TEXT COMPRESSED, z2 VARCHAR(300) COMPRESSED, z3 INET6, UNIQUE (t3)",
        false => "z1 TEXT, z2 TEXT, z3 TEXT, INDEX ((CAST(j AS UNSIGNED ARRAY))), INDEX ((f * 2))",
    };
    let schema = schema(&format!(
        "CREATE TABLE t (f FLOAT, d DOUBLE, n DECIMAL(30, 11), b BIT(9), s SET('a', 'b'), \
         e ENUM('a'), y YEAR, t0 TIME(3), t1 DATETIME(6), t2 TIMESTAMP(1) NULL, c CHAR(200), \
         v VARCHAR(20), t3 MEDIUMTEXT, l LONGBLOB, j JSON, g POINT, hidden INT INVISIBLE, \
         virt INT AS (y + 1) VIRTUAL, {own}, id INT)"
    ));
    let config = mapping("t:<id>", "SELECT 1 FROM t WHERE id = :id")
        + &mapping("virtual:<n>", "SELECT 1 FROM t WHERE virt = :n");
    Following::on(&schema, &config).expect(&[
        (
            "INSERT INTO t VALUES (1, 2, 3, 4, 'a,b', 'a', 2020, '1:2:3', NOW(), NOW(), 'c', 'v', \
             REPEAT('t', 70000), 'l', '[1, 2]', POINT(1, 2), DEFAULT, REPEAT('z', 999), 'z', '::1', 7)",
            "t:7 virtual:2021",
        ),
        ("UPDATE t SET d = 5", "t:7 virtual:2021"),
        ("UPDATE t SET id = 8, c = NULL, y = 1999", "t:7 t:8 virtual:2000 virtual:2021"),
        ("INSERT INTO t (id) VALUES (9), (NULL)", "t:9"),
        ("DELETE FROM t", "t:8 t:9 virtual:2000"),
    ]);
}

#[test]
fn a_minimal_image_is_traced_if_it_has_the_key_and_swept_if_not() {
    let schema = schema(ITEMS);
    let by_value = mapping("v:<v>", "SELECT id FROM items WHERE v = :v");
    Following::on(&schema, &(items() + &by_value)).expect(&[
        (
            "SET binlog_row_image = MINIMAL; INSERT INTO items VALUES (3, 30)",
            "item:3 v:30",
        ),
        ("INSERT INTO items (id) VALUES (4)", "item:4 v:<v>"),
        ("UPDATE items SET v = 11 WHERE id = 1", "item:1 v:<v>"),
        (
            "UPDATE items SET id = 5 WHERE id = 1",
            "item:1 item:5 v:<v>",
        ),
        ("DELETE FROM items WHERE id = 2", "item:2 v:<v>"),
    ]);
}

#[test]
fn follows_compressed_transactions() {
    let (_database, schema) = own_server(&[match is_mariadb() {
        true => "--log-bin-compress=ON",
        false => "--binlog-transaction-compression=ON",
    }]);
    schema.run("ALTER TABLE items ADD pad TEXT FIRST").unwrap();
    let truncate = format!("TRUNCATE /* {} */ items", "pad ".repeat(200));
    Following::on(&schema, &items()).expect(&[
        (
            "INSERT INTO items VALUES (REPEAT('a', 5000), 3, 0)",
            "item:3",
        ),
        ("UPDATE items SET id = 4 WHERE id = 3", "item:3 item:4"),
        (
            "BEGIN; DELETE FROM items WHERE id = 4; UPDATE items SET v = 0; COMMIT",
            "item:1 item:2 item:4",
        ),
        (&truncate, "item:<id>"),
        ("INSERT INTO items VALUES ('', 5, 0)", "item:5"),
    ]);
    let events = format!("{:?}", schema.run("SHOW BINLOG EVENTS").unwrap());
    let kinds = match is_mariadb() {
        true => &[
            "Write_rows_compressed",
            "Update_rows_compressed",
            "Query_compressed",
        ][..],
        false => &["Transaction_payload"],
    };
    assert!(kinds.iter().all(|kind| events.contains(kind)), "{events}");
}

#[test]
fn follows_partial_json_updates() {
    let schema = schema(
        "CREATE TABLE items (a JSON, b JSON, id INT PRIMARY KEY, v INT); \
         INSERT INTO items SELECT JSON_OBJECT('n', 1, 'pad', REPEAT('x', 500)), '[]', n, 0 \
         FROM (SELECT 1 n UNION SELECT 2) numbers",
    );
    let mut following = Following::on(&schema, &items());
    if !is_mariadb() {
        following.after("SET binlog_row_value_options = PARTIAL_JSON");
    }
    following.expect(&[
        (
            "UPDATE items SET a = JSON_SET(a, '$.n', 2), id = id + 10",
            "item:1 item:11 item:12 item:2",
        ),
        (
            "SET binlog_row_image = MINIMAL; UPDATE items SET a = JSON_SET(a, '$.n', 3)",
            "item:11 item:12",
        ),
    ]);
}

#[test]
fn an_xa_transaction_counts_at_its_commit() {
    let schema = schema(ITEMS);
    let name = format!("'{}', 'branch', 7", schema.name());
    let ended =
        |id| format!("XA START {name}; UPDATE items SET v = v + 1 WHERE id = {id}; XA END {name}");
    let prepared = |id| format!("{}; XA PREPARE {name}", ended(id));
    let [commit, rollback] = ["COMMIT", "ROLLBACK"].map(|verb| format!("XA {verb} {name}"));
    let mut following = Following::on(&schema, &items());
    following.expect(&[
        (&prepared(1), ""),
        (&commit, "item:1"),
        (&prepared(2), ""),
        (&rollback, ""),
        (&format!("{}; {commit} ONE PHASE", ended(2)), "item:2"),
        (&prepared(1), ""),
    ]);
    // A feed that begins here has not seen which rows the transaction holds.
    let between = following.source.now();
    following.expect(&[(&commit, "item:1")]);
    assert_eq!(following.source.since(&between), "item:<id>");
}
