use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;

use super::*;

fn column(definition: &str) -> KeyType {
    KeyType::of_column(definition, Charset::BasicPlane).unwrap()
}

/// A mapping with the parameter `<p>`, on a column of this type if it is known.
fn mapping(key: &str, definition: Option<&str>, more: &str) -> Mapping {
    let text = format!("key = '{key}'\nsql = 'SELECT v FROM t WHERE k = :p'\nttl = '1s'\n{more}");
    let mapping = Mapping::new(toml::from_str(&text).unwrap()).unwrap();
    if let Some(definition) = definition {
        let parameter = mapping.parameter(0, vec![column(definition)]).unwrap();
        mapping.set_plan(Plan::new(mapping.sql(), vec![parameter]));
    }
    mapping
}

fn owner(mappings: &Mappings, key: &'static str) -> String {
    match mappings.resolve(&Bytes::from(key)) {
        Resolution::Mapped(key) => key.mapping.name().into(),
        other => format!("{other:?}"),
    }
}

#[test]
fn a_column_takes_only_its_own_spellings() {
    #[rustfmt::skip]
    let cases = [
        ("tinyint(4)", "-128|0|127", "128|-129|01|+1|-0|1.0|1 | 1|1e1||-|1abc|١"),
        ("bigint(20) unsigned", "18446744073709551615", "-1|18446744073709551616"),
        ("mediumint", "-8388608", "8388608|9999999999999999999999999999999999999999999"),
        ("bit(3)", "0|7", "8|-1"),
        ("year", "1901|2155", "24|0"),
        ("varchar(2)", "|éé|a ", "abc|😀"),
        ("binary(2)", "ab|é", "a|abc"),
        (r"enum('a,b','it''s','c\\d','')", r"a,b|it's|c\d|", "a|1|IT'S"),
        ("decimal(4,2)", "0.00|-0.01|99.90", "1|1.0|01.00|100.00|-0.00|.50"),
        ("decimal(2,2)", "0.50", "1.00"),
        ("date", "2024-02-29", "2023-02-29|2024-2-9|0000-00-00|20240229|2024-04-31"),
        ("datetime", "2024-01-02 23:59:59", "2024-01-02|2024-01-02 24:00:00|2024-01-02T01:00:00"),
        ("timestamp(2)", "2024-01-02 03:04:05.10", "2024-01-02 03:04:05|2024-01-02 03:04:05.1"),
        ("time", "-838:59:59|00:00:00", "839:00:00|-00:00:00|1:00:00|001:00:00"),
        ("inet4", "10.0.0.1", "10.0.0.01|10.1"),
    ];
    for (definition, valid, invalid) in cases {
        let accepts = |value: &str| column(definition).accepts(value.as_bytes());
        assert_eq!(
            valid.split('|').find(|it| !accepts(it)),
            None,
            "{definition}"
        );
        assert_eq!(
            invalid.split('|').find(|it| accepts(it)),
            None,
            "{definition}"
        );
    }
    assert!(!column("varchar(9)").accepts(b"\xff"));
    assert!(KeyType::of_column("double", Charset::Unicode).is_none());
}

#[test]
fn the_most_specific_valid_mapping_wins() {
    let mappings = Mappings::new(vec![
        mapping("<p>", Some("varchar(12)"), ""),
        mapping("p:<p>", Some("int"), ""),
        mapping("p:<p>:stock", Some("int"), ""),
        mapping("new:<p>", None, "params.p.min = 1"),
    ]);
    for (key, expected) in [
        ("p:1", "p:<p>"),
        ("p:1:stock", "p:<p>:stock"),
        ("p:list", "<p>"),
        ("p:much-too-long", "Outside"),
        ("new:1", "Unchecked"),
        ("new:list", "<p>"),
        ("__levee:1", "Outside"),
    ] {
        assert_eq!(owner(&mappings, key), expected, "{key}");
    }
    assert!(!Mappings::default().may_match(b"p:1"));
}

#[test]
fn rules_narrow_what_the_column_takes() {
    let mappings = Mappings::new(vec![
        mapping("n:<p>", Some("int"), "params.p = { min = -1, max = 10 }"),
        mapping(
            "t:<p>",
            Some("text"),
            "params.p = { min_length = 2, max_length = 3 }",
        ),
        mapping("r:<p>", Some("text"), "params.p.pattern = 'a|b+'"),
    ]);
    for key in ["n:-1", "n:10", "t:ab", "t:abc", "r:a", "r:bb"] {
        assert_ne!(owner(&mappings, key), "Outside", "{key}");
    }
    for key in ["n:-2", "n:11", "t:a", "t:abcd", "r:ab", "r:a\n"] {
        assert_eq!(owner(&mappings, key), "Outside", "{key}");
    }
}

#[test]
fn expiries_spread_over_the_jitter() {
    let spread = |more| -> HashSet<_> {
        let mapping = mapping("p:<p>", None, more);
        (0..5000)
            .map(|_| mapping.keeping().value_ttl().unwrap())
            .collect()
    };
    let millis = |range: std::ops::RangeInclusive<u64>| range.map(Duration::from_millis).collect();
    assert_eq!(spread(""), millis(1000..=1100));
    assert_eq!(spread("jitter = '0s'"), millis(1000..=1000));
}

#[test]
fn a_cell_that_would_spoil_the_json_is_an_error() {
    for (kind, cell) in [
        (Kind::Json, &b"1,\"admin\":true"[..]),
        (Kind::Text, b"\xff"),
    ] {
        let mut value = Value::new(Rows::Many);
        value.push(&Layout::new([("a", kind)].into_iter()).unwrap(), |_| {
            Some(cell)
        });
        assert!(value.finish().unwrap_err().starts_with("column \"a\""));
    }
}
