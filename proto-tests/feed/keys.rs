//! Key columns of every type: the feed must spell each key as a reader does.

use super::*;

/// Stores `values` in a column of each type, and compares the keys with the server's own text.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let (mut tables, mut config, mut inserts) = (String::new(), String::new(), String::new());
    for (at, (definition, values)) in cases.iter().enumerate() {
        tables += &format!("CREATE TABLE t{at} (k {definition});");
        config += &mapping(
            &format!("t{at}:<k>"),
            &format!("SELECT 1 FROM t{at} WHERE k = :k"),
        );
        inserts += &format!(
            "INSERT INTO t{at} VALUES ({});",
            values.replace(", ", "), (")
        );
    }
    let schema = schema(&tables);
    let found = Following::on(&schema, &config).after(&inserts);
    let mut expected = BTreeSet::new();
    for (at, (definition, _)) in cases.iter().enumerate() {
        let is_padded = definition.starts_with("BIT") || definition.ends_with("ZEROFILL");
        let value = if is_padded { "k + 0" } else { "k" };
        let sql = format!("SELECT CONCAT('t{at}:', CONVERT({value} USING utf8mb4)) FROM t{at}");
        expected.extend(schema.run(&sql).unwrap().into_iter().flatten().flatten());
    }
    assert_eq!(found, Vec::from_iter(expected).join(" "));
}

#[test]
fn numbers_keep_their_sign_and_scale() {
    check(&[
        ("TINYINT", "-128, 127"),
        ("TINYINT UNSIGNED", "255, 0"),
        ("SMALLINT", "-1"),
        ("MEDIUMINT", "-8388608, -1, 8388607"),
        ("MEDIUMINT UNSIGNED", "16777215"),
        ("INT UNSIGNED", "4294967295"),
        ("INT(6) ZEROFILL", "42"),
        ("BIGINT", "-9223372036854775808"),
        ("BIGINT UNSIGNED", "18446744073709551615"),
        ("BIT(12)", "2049, 0"),
        ("YEAR", "1901, 2155"),
        ("DECIMAL(6,2)", "19.9, -0.05, 0, -9999.99"),
        ("DECIMAL(4,4)", "0.5, -0.0001"),
        ("DECIMAL(18,0)", "-1000000001, 7, 0"),
        (
            "DECIMAL(40,13)",
            "123456789000000000123456789.0000000010002, -1",
        ),
    ]);
}

#[test]
fn times_have_their_columns_digits() {
    check(&[
        ("DATE", "'2024-02-29', '1000-01-01', '9999-12-31'"),
        ("DATETIME", "'2024-12-31 23:59:59', '1000-01-01'"),
        ("DATETIME(1)", "'2024-01-02 03:04:05.6'"),
        ("DATETIME(6)", "'9999-12-31 03:04:05.000120'"),
        (
            "TIMESTAMP NULL",
            "'1970-01-01 00:00:01', '2038-01-19 03:14:07'",
        ),
        ("TIMESTAMP(3) NULL", "'2024-06-01 12:00:00.012'"),
        ("TIME", "'-838:59:59', '00:00:00', '100:02:03'"),
        (
            "TIME(2)",
            "'-00:00:00.01', '-01:30:00.5', '-01:00:00', '01:02:03.04'",
        ),
        ("TIME(3)", "'-00:00:01.001'"),
        ("TIME(5)", "'-12:00:00.00001', '12:00:00.5'"),
    ]);
}

#[test]
fn text_in_any_character_set_becomes_utf8() {
    check(&[
        ("VARCHAR(100)", "'Ann', 'a ', '', 'é😀'"),
        ("CHAR(100)", "'padded  ', ' é'"),
        ("TEXT", "'long'"),
        ("ENUM('a', 'it''s', 'é')", "'it''s', 3"),
        ("VARCHAR(9) CHARSET latin1", "'café€'"),
        ("CHAR(9) CHARSET cp1251", "'Юля'"),
        ("VARCHAR(9) CHARSET gbk", "'中a文'"),
        ("VARCHAR(9) CHARSET sjis", "'表ｱ'"),
        ("CHAR(9) CHARSET utf16", "'a😀 '"),
        ("CHAR(9) CHARSET utf16le", "'aé'"),
        ("CHAR(9) CHARSET utf32", "'a😀'"),
        ("VARCHAR(9) CHARSET ascii", "'abc'"),
    ]);
}

#[test]
fn identifiers_are_spelled_as_the_server_prints_them() {
    let uuids = "'123e4567-e89b-12d3-a456-426614174000', '0a1b2c3d-0000-4fff-8000-000000000000', \
        '01890a5d-ac96-774b-bcce-b302099a8057'";
    let addresses = "'::', '::1', '1::', '2001:db8:0:1:2:3:4:5', '1:0:0:2:3:0:0:4', '1:2:3:4:5:6:7:8', \
        '::ffff:1.2.3.4', '::1.2.3.4'";
    match is_mariadb() {
        true => check(&[
            ("UUID", uuids),
            ("INET6", addresses),
            ("INET4", "'10.1.0.0'"),
        ]),
        false => check(&[("CHAR(36)", uuids)]),
    }
}

#[test]
fn bytes_keep_their_padding_and_several_columns_make_one_key() {
    let schema = schema("CREATE TABLE t (b BINARY(16), v VARBINARY(300), n INT)");
    let sql = "SELECT 1 FROM t WHERE n = :n AND b = :b AND v = :v";
    let config = mapping("<n>:<b>:<v>", sql) + "params.n.min = 1\n";
    let found = Following::on(&schema, &config)
        .after("INSERT INTO t VALUES (X'ff20', X'0020', 1), (X'ff', '', 0), (X'ff', NULL, 2)");
    assert_eq!(found, format!("1:\\xff {}:\\x00 ", "\\x00".repeat(14)));
}
