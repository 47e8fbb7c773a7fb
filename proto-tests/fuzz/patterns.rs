//! Key patterns, and the choice among them, against a plain reading of their rules.
//!
//! The input's first line holds patterns, separated by spaces. Each further line is a key, and is
//! also spliced into each pattern, so that near misses are common.

#![no_main]

use bytes::Bytes;
use levee::mapping::{Mapping, Mappings, Pattern, RESERVED_PREFIX};

const MOST_PATTERNS: usize = 4;

/// The fixed text around the parameters of a valid pattern.
fn literals(mut text: &[u8]) -> Vec<Vec<u8>> {
    let mut literals = vec![Vec::new()];
    while let Some(&byte) = text.first() {
        if byte == b'<' && !text.starts_with(b"<<") {
            literals.push(Vec::new());
            text = &text[text.iter().position(|&it| it == b'>').unwrap() + 1..];
        } else {
            literals.last_mut().unwrap().push(byte);
            text = &text[if byte == b'<' { 2 } else { 1 }..];
        }
    }
    literals
}

/// Each parameter runs up to the first occurrence of the literal after it.
fn values<'k>(literals: &[Vec<u8>], key: &'k [u8]) -> Option<Vec<&'k [u8]>> {
    let (mut rest, mut values) = (key.strip_prefix(&literals[0][..])?, Vec::new());
    for literal in &literals[1..] {
        let end = match literal.is_empty() {
            true => rest.len(),
            false => (0..rest.len()).find(|&at| rest[at..].starts_with(literal))?,
        };
        values.push(&rest[..end]);
        rest = &rest[end + literal.len()..];
    }
    rest.is_empty().then_some(values)
}

/// Every valid pattern must make a mapping, whatever its parameters are called.
fn mapping(text: &str, pattern: &Pattern) -> Mapping {
    let conditions = (pattern.names().iter()).map(|name| format!(" AND c = :{name}"));
    let sql = format!("SELECT v FROM t WHERE v{}", String::from_iter(conditions));
    let settings = serde_json::json!({ "key": text, "sql": sql, "ttl": "1h" });
    Mapping::new(serde_json::from_value(settings).unwrap()).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.split(|&byte| byte == b'\n');
    let texts = String::from_utf8_lossy(lines.next().unwrap_or_default());
    let patterns: Vec<_> = (texts.split(' ').take(MOST_PATTERNS))
        .filter_map(|text| Some((text, Pattern::parse(text).ok()?, literals(text.as_bytes()))))
        .collect();
    let mappings = (patterns.iter()).map(|(text, pattern, _)| mapping(text, pattern));
    let mappings = Mappings::new(mappings.collect());

    for line in lines {
        let spliced = patterns.iter().map(|(.., literals)| literals.join(line));
        for key in spliced.chain([line.to_vec()]).map(Bytes::from) {
            let mut best = None;
            for (text, pattern, literals) in &patterns {
                let expected = values(literals, &key);
                let found = (pattern.captures(&key))
                    .map(|ranges| Vec::from_iter(ranges.into_iter().map(|range| &key[range])));
                assert_eq!(found, expected, "{text}");
                let fixed = literals.concat().len();
                if expected.is_some() && best.is_none_or(|(_, most)| fixed > most) {
                    best = Some((*text, fixed));
                }
            }
            let best = best.filter(|_| !key.starts_with(RESERVED_PREFIX.as_bytes()));
            assert!(best.is_none() || mappings.may_match(&key));
            let chosen = mappings.claim(&key).map(|(mapping, _)| mapping.name());
            assert_eq!(chosen, best.map(|(text, _)| text));
        }
    }
});
