use crate::mapping::{Mapping, Sql, TableName, TableUse};

/// Each use of a table: its name, then its tied columns or `?`. Every table has the columns `id`,
/// `x`, `y`, and one that is named after it with `_only`.
fn traced(sql: &str) -> String {
    let has_column = |table: &TableName, column: &str| {
        ["id", "x", "y"].contains(&column) || column == format!("{}_only", table.name)
    };
    let print = |it: TableUse| match it.links {
        Some(links) => format!("{}.{}", it.table, links[0].column()),
        None => format!("{}?", it.table),
    };
    let uses = Sql::parse(sql, &["k".into()])
        .unwrap()
        .trace(Some(&has_column));
    uses.into_iter().map(print).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (from, expected) in cases {
        let sql = match from.starts_with("SELECT") || from.starts_with("WITH") {
            true => from.to_string(),
            false => format!("SELECT 1 FROM {from}"),
        };
        assert_eq!(traced(&sql), *expected, "{sql}");
    }
}

#[test]
fn only_an_equality_that_every_row_must_pass_ties_a_column() {
    check(&[
        ("a WHERE (:k = id) AND x > 1", "a.id"),
        ("db.a WHERE a.ID <=> :k", "db.a.id"),
        ("a WHERE id IN (:k)", "a.id"),
        ("a WHERE id IN (:k, 0)", "a?"),
        ("a WHERE id = :k OR x", "a?"),
        ("a WHERE id = :k AND x || y", "a?"),
        ("a WHERE NOT id = :k", "a?"),
        ("a WHERE id >= :k", "a?"),
        ("a WHERE LOWER(id) = :k", "a?"),
        ("SELECT id = :k FROM a", "a?"),
        ("SELECT :k FROM DUAL", ""),
    ]);
}

#[test]
fn joins_carry_the_key_to_the_side_that_they_narrow() {
    check(&[
        ("a JOIN b ON b.x = a.id WHERE a.id = :k", "a.id b.x"),
        (
            "a, b, c WHERE c.y = b_only AND b_only = a_only AND a_only = :k",
            "a.a_only b.b_only c.y",
        ),
        ("a JOIN b ON b.id = a.x WHERE a.id = :k", "a.id b?"),
        ("a JOIN a m ON m.id = a.x WHERE a.id = :k", "a.id a?"),
        ("a LEFT JOIN b ON b.x = a.id WHERE a.id = :k", "a.id b.x"),
        ("a LEFT JOIN b ON b.x = a.id AND a.id = :k", "a? b?"),
        ("a LEFT JOIN b ON b.x = a.id AND b.x = :k", "a? b.x"),
        ("a RIGHT JOIN b ON b.x = a.id AND a.id = :k", "a.id b?"),
        ("a RIGHT JOIN b USING (id) WHERE id = :k", "a.id b.id"),
        (
            "a LEFT JOIN (b JOIN c ON c.y = b.x) ON b.x = a.id WHERE a.id = :k",
            "a.id b.x c.y",
        ),
        (
            "a LEFT JOIN b ON b.x = :k LEFT JOIN c ON c.x <=> b.x WHERE a.id = :k",
            "a.id b.x c?",
        ),
    ]);
}

#[test]
fn a_subquery_narrows_its_own_tables_alone() {
    check(&[
        (
            "SELECT (SELECT COUNT(*) FROM b WHERE b_only = a.id) FROM a WHERE id = :k",
            "a.id b.b_only",
        ),
        (
            "SELECT (SELECT COUNT(*) FROM b WHERE x = id) FROM a WHERE id = :k",
            "a.id b?",
        ),
        (
            "a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.x = a.id AND b.x = :k)",
            "a? b.x",
        ),
        ("a WHERE id = :k ORDER BY (SELECT MAX(x) FROM b)", "a.id b?"),
        (
            "a JOIN b ON b.x = :k AND b.y IN (SELECT y FROM c) WHERE a.id = :k",
            "a.id b.x c?",
        ),
        (
            "a WHERE id = :k UNION SELECT 1 FROM a WHERE x = :k UNION SELECT 1 FROM b",
            "a.id a.x b?",
        ),
    ]);
}

#[test]
fn a_condition_reaches_into_a_derived_table_unless_other_rows_matter() {
    check(&[
        ("(SELECT x AS n FROM a) d WHERE n = :k", "a.x"),
        (
            "(SELECT * FROM a) d JOIN b ON b.y = d.x WHERE d.x = :k",
            "a.x b.y",
        ),
        (
            "(SELECT x, SUM(y) s FROM a GROUP BY x) d WHERE x = :k",
            "a.x",
        ),
        (
            "(SELECT x, SUM(y) s FROM a GROUP BY y) d WHERE x = :k",
            "a?",
        ),
        ("(SELECT x, SUM(y) s FROM a) d WHERE x = :k", "a?"),
        ("(SELECT x FROM a ORDER BY y LIMIT 5) d WHERE x = :k", "a?"),
        (
            "(SELECT x, RANK() OVER (ORDER BY y) r FROM a) d WHERE x = :k",
            "a?",
        ),
        ("(SELECT x + 1 AS x FROM a) d WHERE x = :k", "a?"),
        (
            "(SELECT x FROM a WHERE x = :k LIMIT 5) d JOIN b ON b.y = d.x",
            "a.x b.y",
        ),
        (
            "WITH c AS (SELECT * FROM a) SELECT 1 FROM c, c d WHERE c.x = :k",
            "a.x a?",
        ),
        (
            "WITH a AS (SELECT * FROM a) SELECT 1 FROM a WHERE x = :k",
            "a.x",
        ),
        (
            "WITH RECURSIVE c AS (SELECT * FROM a WHERE id = :k UNION \
             SELECT a.* FROM a JOIN c ON a.id = c.x) SELECT 1 FROM c",
            "a.id a?",
        ),
    ]);
}

fn mapping(key: &str, sql: &str, more: &str) -> Mapping {
    let text = format!("key = '{key}'\nsql = '{sql}'\nttl = '1h'\n{more}");
    Mapping::new(toml::from_str(&text).unwrap()).unwrap()
}

#[test]
fn a_table_that_is_neither_traced_nor_covered_is_refused_with_both_ways() {
    let sql = "SELECT c.name FROM p JOIN c ON c.id = category WHERE p.id = :id";
    let check = |more| mapping("p:<id>", sql, more).check_traceable();
    let refusal = check("").unwrap_err().message;
    assert!(
        refusal.contains("changes.c = \"SELECT id FROM"),
        "{refusal}"
    );
    assert!(refusal.contains("changes.c = \"ttl\""), "{refusal}");
    assert!(check("changes.p = 'ttl'").is_err());
    assert!(check("changes.c = 'TTL'").is_ok());
    assert!(check("changes.c = 'SELECT id FROM p WHERE category = :id'").is_ok());
}

#[test]
fn keys_can_be_listed_only_if_each_needs_a_row_of_one_table() {
    let check = |sql, more| mapping("p:<id>", sql, more).check_enumerable();
    for sql in [
        "SELECT x FROM p WHERE id = :id",
        "SELECT COUNT(*) FROM p WHERE id = :id GROUP BY id",
        "SELECT (SELECT COUNT(*) FROM r) FROM c JOIN p ON p.c = c.id WHERE p.id = :id",
    ] {
        assert_eq!(check(sql, ""), Ok(()), "{sql}");
    }
    for sql in [
        "SELECT COUNT(*) FROM p WHERE id = :id",
        "SELECT (SELECT x FROM p WHERE id = :id)",
        "SELECT x FROM c LEFT JOIN p ON p.id = :id",
        "SELECT x FROM p WHERE id = :id UNION SELECT 1",
        "SELECT x FROM p WHERE id > :id",
    ] {
        assert!(check(sql, "").is_err(), "{sql}");
    }
    assert!(check("SELECT x FROM p WHERE id = :id", "changes.p = 'ttl'").is_err());
}

#[test]
fn a_row_spells_no_key_that_is_outside_the_mapping() {
    let sql = "SELECT 1 FROM t WHERE a = :a AND b = :b";
    let pairs = mapping("<a>:<b>", sql, "params.b.max_length = 3");
    assert_eq!(pairs.spell(&["x", "y:z"]).unwrap(), "x:y:z");
    for outside in [["x:y", "z"], ["x", "long"], ["__levee", "x"]] {
        assert_eq!(pairs.spell(&outside), None);
    }
}

#[test]
fn the_fingerprint_follows_what_decides_values_and_nothing_else() {
    let sql = "SELECT x FROM p WHERE id = :id";
    let of = |key, sql, more| mapping(key, sql, more).fingerprint().to_owned();
    let plain = of("p:<id>", sql, "");
    // Checkpoints are named by it, so another value here makes an upgrade lose them.
    assert_eq!(plain, "1f44c24b068df844");
    assert_eq!(plain, of("p:<id>", sql, "null_ttl = '1s'"));
    for other in [
        of("q:<id>", sql, ""),
        of("p:<id>", "SELECT y FROM p WHERE id = :id", ""),
        of("p:<id>", sql, "rows = 'many'"),
        of("p:<id>", sql, "params.id.min = 1"),
        of("p:<id>", sql, "changes.p = 'ttl'"),
    ] {
        assert_ne!(plain, other);
    }
}
