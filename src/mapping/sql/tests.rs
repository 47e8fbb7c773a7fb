use super::*;
use crate::mapping::{Charset, KeyType};

fn parse(text: &str) -> Result<Sql, String> {
    Sql::parse(text, &["p".into()])
}

fn typed(definition: &str) -> Parameter {
    let key_type = KeyType::of_column(definition, Charset::Unicode);
    Parameter::new(Vec::from_iter(key_type)).unwrap()
}

#[test]
fn only_one_plain_select_is_taken() {
    for (text, expected) in [
        ("DELETE FROM t WHERE k = :p", "one SELECT"),
        ("SELECT :p; SELECT 2", "one SELECT"),
        ("WITH c AS (SELECT :p) UPDATE t SET v = 1", "one SELECT"),
        ("SELECT v INTO x FROM t WHERE k = :p", "INTO"),
        ("SELECT v FROM t WHERE k = :p INTO OUTFILE 'x'", "INTO"),
        ("SELECT (SELECT v FROM t FOR SHARE), :p", "no locks"),
        ("SELECT :p FROM t /*!50000 FOR UPDATE */", "without /*!"),
        ("SELECT v FROM t WHERE k = BINARY :p AND live", "as CAST"),
        ("SELECT v FROM t WHERE k = ?", "as :name"),
        ("SELECT v FROM t WHERE k = :q", "no <q>"),
        ("SELECT v FROM t WHERE k = ':p' -- :p", "does not use"),
        ("SELECT v FROM WHERE", "cannot read"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn strings_names_and_hints_are_sent_as_written() {
    let text = r#"SELECT /*+ NO_ICP(t) */ 'it''s \' \\ :p ?', "a\"b", 0xf, X'0f', `x``y` FROM t FORCE INDEX (i) WHERE k = "#;
    let sql = parse(&format!("{text}:p;")).unwrap();
    assert_eq!(*sql.untyped().text, format!("{text}?"));
}

#[test]
fn the_batched_form_keeps_the_other_conditions_and_the_order() {
    let text = "SELECT v FROM t WHERE (x OR y) AND :b = t.b AND a = :a ORDER BY 1";
    let sql = Sql::parse(text, &["a".into(), "b".into()]).unwrap();
    let statements = sql.batched(&[typed("int"), typed("text")], 2..3).unwrap();
    assert_eq!(
        &*statements[0].text,
        "SELECT v, a AS levee_key_0, t.b AS levee_key_1 FROM t \
         WHERE (a = ? AND t.b = ? OR a = ? AND t.b = ?) AND (x OR y) ORDER BY 1"
    );
    assert_eq!(statements[0].slots, [(0, 0), (0, 1), (1, 0), (1, 1)]);
}

#[test]
fn a_query_whose_rows_depend_on_each_other_has_no_batched_form() {
    for text in [
        "SELECT v FROM t WHERE k = :p OR x",
        "SELECT v FROM t WHERE k = :p AND x || y",
        "SELECT v FROM t WHERE k = :p AND x XOR y",
        "SELECT v FROM t WHERE (k = :p AND x DIV 2 OR y)",
        "SELECT v FROM t WHERE NOT k = :p",
        "SELECT v FROM t WHERE k > :p",
        "SELECT v + :p FROM t WHERE k = :p",
        "SELECT DISTINCT v FROM t WHERE k = :p",
        "SELECT v FROM t WHERE k = :p GROUP BY v",
        "SELECT v FROM t WHERE k = :p LIMIT 1",
        "SELECT v FROM t WHERE k = :p ORDER BY RANK() OVER (ORDER BY v)",
        "SELECT v FROM t WHERE k = :p AND ROWNUM() < 2",
        "SELECT v FROM t WHERE k = :p UNION SELECT 1",
        "SELECT v FROM t LEFT JOIN u ON u.k = :p",
    ] {
        assert!(parse(text).unwrap().batch_probe().is_none(), "{text}");
    }
}

#[test]
fn columns_are_traced_to_their_tables() {
    for (text, expected) in [
        ("SELECT 1 FROM a x JOIN db.`b` y WHERE y.k = :p", "db.b.k"),
        ("SELECT 1 FROM `a``b` WHERE `k``` = :p", "a`b.k`"),
        ("SELECT 1 FROM a, b WHERE k = :p AND n > :p", "a.k b.k"),
        ("SELECT (SELECT 1 FROM b WHERE k = :p) FROM a", "b.k a.k"),
        ("SELECT 1 FROM (SELECT j AS k FROM a) d WHERE k = :p", "a.j"),
        (
            "WITH a AS (SELECT * FROM a) SELECT 1 FROM a WHERE k = :p",
            "a.k",
        ),
        ("SELECT 1 FROM a WHERE :p BETWEEN low AND 9", "a.low"),
        ("SELECT 1 FROM a WHERE k + 1 = :p", ""),
    ] {
        let sql = parse(text).unwrap();
        let sources = sql.compared_columns(0).iter().flatten();
        let found: Vec<_> = sources
            .map(|it| format!("{}.{}", it.table, it.column))
            .collect();
        assert_eq!(found.join(" "), expected, "{text}");
    }
}
