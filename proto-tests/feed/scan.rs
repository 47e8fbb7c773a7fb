//! Listing a mapping's keys.

use levee::binlog::feed::KeyScan;

use super::*;

fn scan(schema: &Schema, key: &str, sql: &str) -> Result<Vec<String>, FeedError> {
    let source = Source::new(&schema.url(), &mapping(key, sql));
    source.run(async {
        let mut scan = KeyScan::open(&source.settings, source.mappings.all()[0].clone()).await?;
        let mut keys = Vec::new();
        while let Some(page) = scan.next().await? {
            assert!(page.len() <= 10_000);
            keys.extend(page.iter().map(|key| printable(key)));
        }
        keys.sort();
        Ok(keys)
    })
}

#[test]
fn lists_each_row_once_with_or_without_a_primary_key() {
    let schema = schema(&format!(
        "CREATE TABLE heap SELECT CONCAT('é', n % 3) a, n - 5 b FROM ({} UNION SELECT 10000 UNION \
         SELECT 10001) numbers; \
         CREATE TABLE paged (a VARCHAR(9) CHARSET latin1, b INT, PRIMARY KEY (a, b)); \
         INSERT INTO paged SELECT * FROM heap",
        numbers(4)
    ));
    let mut expected: Vec<_> = (0..10_002)
        .map(|n| format!("{}:é{}", n - 5, n % 3))
        .collect();
    expected.sort();
    for table in ["heap", "paged"] {
        let sql = format!("SELECT 1 FROM {table} WHERE a = :a AND b = :b");
        assert_eq!(scan(&schema, "<b>:<a>", &sql).unwrap(), expected);
    }
    assert_eq!(schema.load_count().unwrap(), 0);
}

#[test]
fn spells_keys_as_the_feed_does() {
    let schema = schema(
        "CREATE TABLE t (a INT(5) ZEROFILL, b BIT(9), c DECIMAL(4, 2), d TIMESTAMP(2) NULL, \
         e BINARY(2), f ENUM('x'), g YEAR)",
    );
    let key = "<a>|<b>|<c>|<d>|<e>|<f>|<g>";
    let sql = "SELECT 1 FROM t WHERE a = :a AND b = :b AND c = :c AND d = :d AND e = :e \
        AND f = :f AND g = :g";
    let fed = Following::on(&schema, &mapping(key, sql))
        .after("INSERT INTO t VALUES (70, 258, 1.5, '2024-01-02', X'ff', 'x', 2024)");
    assert_eq!(fed, "70|258|1.50|2024-01-02 00:00:00.00|\\xff\\x00|x|2024");
    assert_eq!(scan(&schema, key, sql).unwrap(), [fed]);
}

#[test]
fn says_why_keys_cannot_be_listed() {
    let schema = schema(&format!("{ITEMS} CREATE VIEW seen AS SELECT * FROM items"));
    for (sql, cause) in [
        (
            "SELECT v FROM seen WHERE id = :id",
            "seen is not a plain table",
        ),
        ("SELECT MAX(v) FROM items WHERE id = :id", "aggregates"),
        ("SELECT v FROM items WHERE id > :id", "no one table"),
    ] {
        let outcome = scan(&schema, "k:<id>", sql);
        assert!(
            matches!(&outcome, Err(FeedError::Setup(it)) if it.contains(cause)),
            "{outcome:?}"
        );
    }
}
