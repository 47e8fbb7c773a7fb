use super::*;

/// The column's type, a literal, the value alone, and the value inside JSON.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, &str)] = &[
    ("TINYINT(1)", "-2", "-2", "-2"),
    ("TINYINT(1) UNSIGNED", "200", "200", "200"),
    ("SMALLINT", "-32768", "-32768", "-32768"),
    ("MEDIUMINT", "-8388608", "-8388608", "-8388608"),
    ("INT(5) ZEROFILL", "42", "42", "42"),
    ("BIGINT", "-9223372036854775808", "-9223372036854775808", "-9223372036854775808"),
    ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615", "18446744073709551615"),
    ("DECIMAL(30,3)", "-12345678901234567890.1", "-12345678901234567890.100", r#""-12345678901234567890.100""#),
    ("FLOAT", "0.1", "0.1", "0.1"),
    ("FLOAT", "16777215", "16777215.0", "16777215.0"),
    ("DOUBLE", "0.30000000000000004", "0.30000000000000004", "0.30000000000000004"),
    ("DOUBLE", "-1.5e-300", "-1.5e-300", "-1.5e-300"),
    ("BIT(1)", "1", "1", "1"),
    ("BIT(64)", "0xfffffffffffffffe", "18446744073709551614", "18446744073709551614"),
    ("YEAR", "2155", "2155", "2155"),
    ("DATE", "'0999-01-02'", "0999-01-02", r#""0999-01-02""#),
    ("DATE", "'0000-00-00'", "0000-00-00", r#""0000-00-00""#),
    ("DATETIME", "'0000-00-00'", "0000-00-00 00:00:00", r#""0000-00-00 00:00:00""#),
    ("DATETIME(3)", "'2024-01-02'", "2024-01-02 00:00:00.000", r#""2024-01-02 00:00:00.000""#),
    ("DATETIME(6)", "'2024-01-02 03:04:05.00006'", "2024-01-02 03:04:05.000060", r#""2024-01-02 03:04:05.000060""#),
    ("TIMESTAMP NULL", "'2024-01-02 03:04:05'", "2024-01-02 01:04:05", r#""2024-01-02 01:04:05""#),
    ("TIME", "'-838:59:59'", "-838:59:59", r#""-838:59:59""#),
    ("TIME", "0", "00:00:00", r#""00:00:00""#),
    ("TIME(2)", "'-00:00:00.5'", "-00:00:00.50", r#""-00:00:00.50""#),
    ("VARCHAR(9)", "''", "", r#""""#),
    ("VARCHAR(9)", "'__NULL__'", "__NULL__", r#""__NULL__""#),
    ("VARCHAR(9) CHARSET latin1", "'é€'", "é€", r#""é€""#),
    ("CHAR(9) COLLATE utf8mb4_bin", "'😀'", "😀", r#""😀""#),
    ("TEXT", r#"'a"\\\n\0'"#, "a\"\\\n\0", r#""a\"\\\n\u0000""#),
    ("LONGTEXT COLLATE utf8mb4_bin", "'[1]'", "[1]", r#""[1]""#),
    ("JSON", r#"'{"a": [18446744073709551615]}'"#, r#"{"a": [18446744073709551615]}"#, r#"{"a": [18446744073709551615]}"#),
    ("ENUM('a','b')", "'b'", "b", r#""b""#),
    ("SET('a','b')", "'b,a'", "a,b", r#""a,b""#),
    ("BLOB", "0xff00fe", r"\xff\x00\xfe", r#""/wD+""#),
    ("BINARY(3)", "'ab'", "ab\0", r#""YWIA""#),
    ("POINT", "POINT(0, 2)", "\0\0\0\0\x01\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0@", r#""AAAAAAEBAAAAAAAAAAAAAAAAAAAAAAAAQA==""#),
    ("DATE", "NULL", "nil", "null"),
];

#[test]
fn every_type_is_exact_alone_and_in_json() {
    let mut setup = "SET sql_mode = '', time_zone = '+02:00';".to_owned();
    let mut config = String::new();
    for (n, (column, literal, ..)) in CASES.iter().enumerate() {
        setup += &format!(
            "CREATE TABLE t{n} (id INT, c {column}); INSERT INTO t{n} VALUES (1, {literal});"
        );
        let from = format!("FROM t{n} WHERE id = :id");
        config += &mapping(&format!("alone{n}:<id>"), &format!("SELECT c {from}"));
        config += &mapping(&format!("object{n}:<id>"), &format!("SELECT * {from}"));
        // This passes through a temporary table, where a server may change types.
        let sorted = format!("SELECT c AS renamed {from} ORDER BY RAND()");
        config += &many(&format!("array{n}:<id>"), &sorted);
    }
    let schema = schema(&setup);
    let loading = Loading::on(&schema, &config);
    for (n, (column, _, alone, json)) in CASES.iter().enumerate() {
        let keys = ["alone", "object", "array"].map(|form| format!("{form}{n}:1"));
        let (object, array) = (format!(r#"{{"id":1,"c":{json}}}"#), format!("[{json}]"));
        assert_eq!(
            loading.get_all(&keys),
            [*alone, &object, &array],
            "{column}"
        );
    }
}

#[test]
fn expressions_are_encoded_like_columns() {
    let schema = schema(NUMBERS);
    let selected = "JSON_OBJECT('v', v) AS `a\"b`, NULL AS nothing, 0 || v AS truth, \
        (SELECT JSON_ARRAYAGG(d) FROM digits WHERE d = id) AS list, 'it''s \\' :id' AS text";
    assert_eq!(
        Loading::on(&schema, &by_id(selected)).get("n:1"),
        r#"{"a\"b":{"v": 10},"nothing":null,"truth":1,"list":[1],"text":"it's ' :id"}"#
    );
}

#[test]
fn group_concat_is_whole_or_an_error() {
    let schema = schema(NUMBERS);
    let sql = "SELECT GROUP_CONCAT('😀' SEPARATOR '') FROM t WHERE id < :id";
    let config = format!("max_value_size = '4001B'\n{}", mapping("n:<id>", sql));
    let loading = Loading::on(&schema, &config);
    assert_eq!(loading.get("n:1000"), "😀".repeat(1000));
    assert_error(&loading.get("n:2000"), "DBERR", "max_value_size");
}

#[test]
fn the_annotated_example_works_for_a_user_who_can_only_select() {
    let schema = schema(
        "CREATE TABLE products (id INT PRIMARY KEY, name TEXT, price DECIMAL(9,2));
         CREATE TABLE users (id INT PRIMARY KEY, login VARCHAR(40), bio TEXT);
         CREATE TABLE reviews (id INT, product_id INT, user_id INT, stars TINYINT, body JSON);
         INSERT INTO products VALUES (1, 'Lamp', 19.9), (2, 'Mug', 4);
         INSERT INTO users VALUES (7, 'ann', 'Hello');
         INSERT INTO reviews VALUES (1, 1, 7, 5, '[1]'), (2, 1, 7, 5, '[2]')",
    );
    let (name, user) = (schema.name(), format!("{}@'127.0.0.1'", schema.name()));
    let grants = format!("REVOKE ALL ON {name}.* FROM {user}; GRANT SELECT ON {name}.* TO {user}");
    schema.run(&grants).unwrap();
    let example = include_str!("../../configs/annotated.toml");
    let loading = Loading::on(&schema, &example[example.find("invalidation").unwrap()..]);
    for (key, expected) in [
        ("product:1", r#"{"name":"Lamp","price":"19.90"}"#),
        ("product:0", "outside"),
        ("user:{ann}:bio", "Hello"),
        (
            "product:1:reviews:5",
            r#"[{"login":"ann","body":[2]},{"login":"ann","body":[1]}]"#,
        ),
        ("product:1:reviews:4", "[]"),
        ("cheapest:1", "[2]"),
    ] {
        assert_eq!(loading.get(key), expected);
    }
}

#[test]
fn what_each_server_has_of_its_own_is_as_documented() {
    let schema = schema(
        "CREATE TABLE docs (id INT, doc JSON); INSERT INTO docs VALUES (1, '[1]');
         CREATE VIEW t AS SELECT * FROM docs",
    );
    let (selected, expected) = match is_mariadb() {
        true => ("id, JSON_COMPACT(doc) AS doc", r#"{"id":1,"doc":[1]}"#),
        false => ("doc, doc->>'$[0]' AS first", r#"{"doc":[1],"first":"1"}"#),
    };
    assert_eq!(Loading::on(&schema, &by_id(selected)).get("n:1"), expected);
}
