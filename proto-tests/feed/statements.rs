//! Changes that the binlog shows as statements, or not at all.

use super::*;

const SWEPT: &str = "item:<id>";

#[test]
fn redefining_a_mapped_table_sweeps_and_its_new_shape_is_followed() {
    let schema = schema(ITEMS);
    Following::on(&schema, &items()).expect(&[
        (
            "TRUNCATE other; ALTER TABLE other ADD items INT; CREATE TABLE copy LIKE items",
            "",
        ),
        ("CREATE INDEX by_v ON items (v); ANALYZE TABLE items", ""),
        ("TRUNCATE items", SWEPT),
        ("ALTER TABLE items ADD first INT FIRST", SWEPT),
        ("INSERT INTO items VALUES (7, 1, 8)", "item:1"),
        ("RENAME TABLE items TO old, copy TO items", SWEPT),
        ("INSERT INTO items VALUES (2, 9); DELETE FROM old", "item:2"),
        ("DROP TABLE items", SWEPT),
        ("CREATE TABLE items SELECT 5 v, 3 id", SWEPT),
        ("DELETE FROM items", "item:3"),
    ]);
}

#[test]
fn dropping_the_database_sweeps_though_it_ends_the_feed() {
    let schema = schema(ITEMS);
    let Following {
        mut feed, source, ..
    } = Following::on(&schema, &items());
    schema
        .run(&format!("DROP DATABASE {}", schema.name()))
        .unwrap();
    let all: Vec<_> = std::iter::from_fn(|| source.run(feed.next()).ok()).collect();
    assert_eq!(source.summary(&all), SWEPT);
}

#[test]
fn a_table_that_is_not_there_yet_is_waited_for() {
    let schema = schema("");
    Following::on(&schema, &items()).expect(&[
        ("CREATE TABLE items (id INT, v INT)", SWEPT),
        ("INSERT INTO items VALUES (1, 0)", "item:1"),
    ]);
}

/// The columns trade places and keep their types, so the old event reads as a change of `item:10`.
#[test]
fn no_position_passes_an_event_that_is_older_than_the_schema_before_the_sweep() {
    let schema = schema(ITEMS);
    let source = Source::new(&schema.url(), &items());
    let start = source.now();
    schema.run("DELETE FROM items WHERE id = 1").unwrap();
    let deleted = source.now();
    let filler = format!(
        "INSERT INTO items SELECT n + 100, n + 100 FROM ({}) numbers",
        numbers(4)
    );
    schema
        .run(&format!("{filler}; ALTER TABLE items MODIFY v INT FIRST"))
        .unwrap();
    let all = source.drain(&mut source.open(&start).unwrap()).unwrap();
    let until = all.iter().position(|it| it.to.covers(&deleted)).unwrap();
    assert!(source.summary(&all[..=until]).contains(SWEPT));
}

#[test]
fn an_alter_that_is_kept_out_of_the_binlog_shows_in_the_rows() {
    let schema = schema(ITEMS);
    let hidden = "SET sql_log_bin = 0; ALTER TABLE items ADD first TEXT FIRST; SET sql_log_bin = 1";
    Following::on(&schema, &items()).expect(&[
        ("UPDATE items SET v = 0 WHERE id = 1", "item:1"),
        (
            &format!("{hidden}; UPDATE items SET v = 1 WHERE id = 1"),
            SWEPT,
        ),
        ("UPDATE items SET v = 2 WHERE id = 1", "item:1"),
    ]);
}

#[test]
fn a_write_in_statement_format_sweeps_what_it_can_reach() {
    let (_database, schema) = own_server(&[]);
    let trigger = "CREATE TRIGGER t AFTER DELETE ON other FOR EACH ROW DELETE FROM items";
    Following::on(&schema, &items()).expect(&[
        (
            "SET binlog_format = STATEMENT; INSERT INTO other SELECT id FROM items",
            "",
        ),
        ("UPDATE items SET v = 0", SWEPT),
        ("BEGIN; INSERT INTO items VALUES (3, 0); COMMIT", SWEPT),
        ("CREATE VIEW seen AS SELECT * FROM items", ""),
        ("DELETE FROM seen WHERE id = 3", SWEPT),
        (trigger, ""),
        ("DELETE FROM other", SWEPT),
    ]);
}

/// A change that outgrows the binlog's cache and cannot be undone leaves only an incident event.
#[test]
fn an_event_that_cannot_be_traced_sweeps() {
    let (_database, schema) = own_server(&[
        "--max-binlog-stmt-cache-size=4096",
        "--binlog-stmt-cache-size=4096",
    ]);
    schema.run("ALTER TABLE items ENGINE = MyISAM").unwrap();
    let mut following = Following::on(&schema, &items());
    let too_large = format!(
        "INSERT INTO items SELECT n + 10, 0 FROM ({}) numbers",
        numbers(4)
    );
    assert!(schema.run(&too_large).is_err());
    assert!(
        following
            .after("INSERT INTO other VALUES (1)")
            .contains(SWEPT)
    );
    following.expect(&[("DELETE FROM items WHERE id = 1", "item:1")]);
}
