use super::*;

/// A column's type, its one row, and keys: the row's, others that are absent, and invalid ones.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, &str, &str)] = &[
    ("INT", "-1", "-1", "1", "-01|-1abc|-1.0|list|2147483648"),
    ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615", "18446744073709551614|9223372036854775807|0", "-1"),
    ("BIGINT", "9007199254740993", "9007199254740993", "9007199254740992|-1", "9223372036854775808"),
    ("INT(4) ZEROFILL", "7", "7", "8", "0007"),
    ("BIT(9)", "257", "257", "1", "512"),
    ("YEAR", "2024", "2024", "1999", "24"),
    ("VARCHAR(12)", "'ann'", "ann", "ANN|ann |ánn|' OR ''='|ann\0|", "much-too-long"),
    ("VARCHAR(9) COLLATE utf8mb4_bin", "'a '", "a ", "a|a  ", "0123456789"),
    ("VARCHAR(9)", "'😀'", "😀", "😁|?", "0123456789"),
    ("CHAR(4) CHARSET latin1", "'é€'", "é€", "É€|e€|é€ ", "😀|ж|\u{80}"),
    ("VARCHAR(4) CHARSET cp1251", "'ж'", "ж", "Ж", "é"),
    ("VARCHAR(4) CHARSET utf8mb3", "'ж'", "ж", "Ж", "😀"),
    ("VARCHAR(4) CHARSET utf16", "'😀'", "😀", "😁", "12345"),
    ("VARCHAR(4) CHARSET ascii", "'a'", "a", "A", "é"),
    ("BINARY(3)", "'é'", "é\0", "é ", "é"),
    ("VARBINARY(3)", "'a'", "a", "A|a |a\0", "abcd"),
    (r"ENUM('2','1','it''s\\')", "'1'", "1", r"2|it's\", "3"),
    ("DECIMAL(22,2)", "12345678901234567890.1", "12345678901234567890.10", "12345678901234567890.11", "1.1"),
    ("DATE", "'2024-02-29'", "2024-02-29", "2024-02-28|0001-01-01", "2023-02-29|2024-2-29"),
    ("DATETIME(2)", "'2024-01-02'", "2024-01-02 00:00:00.00", "2024-01-02 00:00:00.01", "2024-01-02"),
    ("TIMESTAMP", "'2024-01-02'", "2024-01-02 00:00:00", "2024-01-02 00:00:01|1900-01-01 00:00:00", "2024"),
    ("TIME", "'-100:00:00'", "-100:00:00", "100:00:00", "100"),
];

#[rustfmt::skip]
const MARIADB_CASES: &[(&str, &str, &str, &str, &str)] = &[
    ("UUID", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000",
        "123e4567-e89b-12d3-a456-426614174001|ffffffff-ffff-ffff-ffff-ffffffffffff", "123E4567-e89b-12d3-a456-426614174000"),
    ("INET6", "'::1'", "::1", "0::1|::2", "::x"),
];

#[test]
fn a_row_has_one_spelling_batched_or_not() {
    let schema = schema("");
    let extra = if is_mariadb() { MARIADB_CASES } else { &[] };
    for (n, &(column, literal, own, absent, invalid)) in CASES.iter().chain(extra).enumerate() {
        let setup = format!(
            "CREATE TABLE t{n} (k {column} PRIMARY KEY, v INT); \
             INSERT INTO t{n} VALUES ({literal}, 7)"
        );
        schema.run(&setup).unwrap();
        let cases = std::iter::once((own, "7"))
            .chain(absent.split('|').map(|key| (key, "nil")))
            .chain(invalid.split('|').map(|key| (key, "outside")));
        let (keys, expected): (Vec<_>, Vec<_>) = cases.unzip();
        for (selected, queries) in [("v", 1), ("MAX(v)", 1 + absent.split('|').count())] {
            let sql = format!("SELECT {selected} FROM t{n} WHERE k = :k");
            let before = schema.load_count().unwrap();
            let loading = Loading::on(&schema, &mapping("<k>", &sql));
            assert_eq!(loading.get_all(&keys), expected, "{column}: {sql}");
            assert_eq!(schema.load_count().unwrap() - before, queries, "{column}");
        }
    }
}

#[test]
fn a_binary_key_need_not_be_text() {
    let schema = schema("CREATE TABLE t (k BINARY(2), v INT); INSERT INTO t VALUES (0xff00, 7)");
    for selected in ["v", "MAX(v)"] {
        let sql = format!("SELECT {selected} FROM t WHERE k = :k");
        let loading = Loading::on(&schema, &mapping("<k>", &sql));
        assert_eq!(loading.get_all(&[b"\xff\0", b"\xfe\0"]), ["7", "nil"]);
    }
}

#[test]
fn spellings_stay_apart_however_the_sql_compares_them() {
    let schema = schema(
        "CREATE TABLE t (a VARCHAR(9), b VARCHAR(9), v INT);
         INSERT INTO t VALUES ('ann', 'x', 1), ('ANN', 'y', 2), ('z', 'ann', 3);
         CREATE VIEW seen AS SELECT a AS login, v FROM t",
    );
    for (from, expected) in [
        ("t WHERE a = :k", ["[1]", "[2]", "[]"]),
        ("t WHERE a = :k GROUP BY v", ["[1]", "[2]", "[]"]),
        ("t WHERE a <=> :k OR :k = b", ["[1,3]", "[2]", "[]"]),
        ("t WHERE :k IN (a, b)", ["[1,3]", "[2]", "[]"]),
        ("t WHERE a IN (:k, 'Z')", ["[1,3]", "[2,3]", "[3]"]),
        ("t WHERE LOWER(a) = :k", ["[1,2]", "[]", "[]"]),
        ("seen WHERE login = :k", ["[1]", "[2]", "[]"]),
        (
            "(SELECT a AS c, v FROM t) d WHERE d.c = :k",
            ["[1]", "[2]", "[]"],
        ),
    ] {
        let sql = format!("SELECT v FROM {from} ORDER BY v");
        let loading = Loading::on(&schema, &(many("<k>", &sql) + "params.k.type = 'text'"));
        assert_eq!(loading.get_all(&["ann", "ANN", "Ann"]), expected, "{from}");
    }
}

/// Long lists and indexes take other paths through a server than one row does.
#[test]
fn full_batches_find_every_row_of_every_key_type() {
    let schema = schema(NUMBERS);
    let later = "'2024-01-01' + INTERVAL id DAY";
    let cases = [
        (
            "BIGINT UNSIGNED",
            "9223372036854775700 + CAST(id AS UNSIGNED)",
        ),
        ("BIGINT", "id - 100"),
        ("BIT(16)", "id"),
        ("VARCHAR(9) CHARSET latin1", "CONCAT('é', id)"),
        ("VARCHAR(9) CHARSET utf8mb3", "CONCAT('ж', id)"),
        ("VARBINARY(9)", "id"),
        ("DECIMAL(22,2)", "12345678901234567890 + id / 100"),
        ("DATE", later),
        (
            "DATETIME(3)",
            &format!("{later} + INTERVAL id * 1000 MICROSECOND"),
        ),
        ("TIMESTAMP", later),
        ("TIME(1)", "SEC_TO_TIME((id - 100) * 1000.5)"),
    ];
    for (n, (column, key)) in cases.into_iter().enumerate() {
        let spelled = if column.starts_with("BIT") {
            "k + 0"
        } else {
            "k"
        };
        let rows = schema.run(&format!(
            "CREATE TABLE k{n} (k {column} PRIMARY KEY, id INT, zero INT DEFAULT 0);
             INSERT INTO k{n} (k, id) SELECT {key}, id FROM t;
             SELECT {spelled}, id FROM k{n} WHERE id < 250"
        ));
        let rows: Vec<Vec<_>> = (rows.unwrap().into_iter())
            .map(|row| row.into_iter().flatten().collect())
            .collect();
        let sql = format!("SELECT id FROM k{n} WHERE k = :k");
        let config = mapping("a|<k>", &sql) + &mapping("<z>|<k>", &(sql + " AND zero = :z"));
        let loading = Loading::on(&schema, &config);
        let ids: Vec<_> = rows.iter().map(|row| &*row[1]).collect();
        for first in ["a", "0"] {
            let keys: Vec<_> = rows
                .iter()
                .map(|row| format!("{first}|{}", row[0]))
                .collect();
            assert_eq!(loading.get_all(&keys), ids, "{column}");
        }
    }
    assert_eq!(schema.load_count().unwrap(), 2 * cases.len());
}
