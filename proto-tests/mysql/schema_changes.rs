use super::*;

#[test]
fn a_mapping_waits_for_its_migration_while_others_work() {
    let schema = schema(NUMBERS);
    let later = mapping("later:<id>", "SELECT v FROM later WHERE id = :id");
    let loading = Loading::on(&schema, &(later + &by_id("v")));
    assert_error(&loading.get("later:1"), "DBERR", "doesn't exist");
    assert_eq!(loading.get("n:1"), "10");
    schema.run("CREATE TABLE later AS SELECT * FROM t").unwrap();
    loading.until("later:1", "10");
}

#[test]
fn an_altered_table_is_followed() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &by_id("*"));
    assert_eq!(loading.get("n:1"), r#"{"id":1,"v":10}"#);
    assert_eq!(loading.get("n:abc"), "outside");
    let change = "ALTER TABLE t MODIFY id VARCHAR(9), ADD w INT FIRST; \
        INSERT INTO t VALUES (1, 'abc', 2)";
    schema.run(change).unwrap();
    assert_eq!(loading.get("n:1"), r#"{"w":null,"id":"1","v":10}"#);
    loading.until("n:abc", r#"{"w":1,"id":"abc","v":2}"#);
}

#[test]
fn a_mapping_that_cannot_work_stops_the_start() {
    let schema = schema("CREATE TABLE t (id INT, f DOUBLE, s TEXT)");
    for (sql, expected) in [
        ("SELECT id FROM t WHERE f = :k", "add params.k.type"),
        ("SELECT f FROM t WHERE id = :k OR s = :k", "unlike types"),
        (
            "SELECT id, f AS id FROM t WHERE id = :k",
            "rename one with AS",
        ),
        (
            "SELECT f FROM t WHERE id = :k AND s ILIKE 'a'",
            "SQL syntax",
        ),
        ("SELECT 1 FROM t, t u WHERE id = :k", "ambiguous"),
    ] {
        let refusal = Loading::refusal(&schema.url(), &mapping("bad:<k>", sql));
        let is_clear = refusal.starts_with("mapping bad:<k>: ") && refusal.contains(expected);
        assert!(is_clear, "{refusal}");
    }
}
