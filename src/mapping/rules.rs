//! `params.<name>`: what a mapping demands of a parameter, on top of its column's type.

use std::collections::BTreeMap;

use regex::bytes::Regex;
use serde::{Deserialize, Deserializer, de::Error};

use super::Invalid;
use super::key_type::{Charset, KeyType, parse_integer};
use super::pattern::{Captures, Pattern};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    r#type: Option<Declared>,
    min: Option<i128>,
    max: Option<i128>,
    min_length: usize,
    max_length: Option<usize>,
    #[serde(deserialize_with = "whole_match")]
    pattern: Option<Regex>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Declared {
    Integer,
    Text,
    Binary,
}

impl Rules {
    pub fn declared_type(&self) -> Option<KeyType> {
        Some(match self.r#type? {
            Declared::Integer => KeyType::Integer(i64::MIN.into()..=u64::MAX.into()),
            Declared::Text => KeyType::Text {
                max_chars: usize::MAX,
                charset: Charset::Unicode,
            },
            Declared::Binary => KeyType::Binary(0..=usize::MAX),
        })
    }

    pub fn range_ends(&self) -> impl Iterator<Item = i128> {
        self.min.into_iter().chain(self.max)
    }

    /// Why no value could pass, if that is so.
    pub fn contradiction(&self) -> Option<&'static str> {
        if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            return Some("min is above max");
        }
        let too_short = self.max_length.is_some_and(|max| self.min_length > max);
        too_short.then_some("min_length is above max_length")
    }

    /// The rules in a form that no release changes.
    pub fn summary(&self) -> serde_json::Value {
        let pattern = self.pattern.as_ref().map(Regex::as_str);
        let [min, max] = [self.min, self.max].map(|end| end.map(|it| it.to_string()));
        let declared = self.r#type.map(|it| it as u8);
        serde_json::json!([
            declared,
            min,
            max,
            self.min_length,
            self.max_length,
            pattern
        ])
    }

    pub fn accept(&self, value: &[u8]) -> bool {
        let range = self.min.unwrap_or(i128::MIN)..=self.max.unwrap_or(i128::MAX);
        let has_range = self.min.is_some() || self.max.is_some();
        (self.min_length..=self.max_length.unwrap_or(usize::MAX)).contains(&value.len())
            && (!has_range || parse_integer(value).is_some_and(|number| range.contains(&number)))
            && self.declared_type().is_none_or(|it| it.accepts(value))
            && self.pattern.as_ref().is_none_or(|it| it.is_match(value))
    }
}

/// The rules for each of the pattern's parameters, in its order.
pub fn for_pattern(
    pattern: &Pattern,
    mut params: BTreeMap<String, Rules>,
) -> Result<Vec<Rules>, Invalid> {
    let invalid = |message| Invalid {
        setting: "params",
        message,
    };
    let rules = pattern.names().iter().map(|name| {
        let rules = params.remove(name).unwrap_or_default();
        match rules.contradiction() {
            Some(cause) => Err(invalid(format!("for <{name}>, {cause}"))),
            None => Ok(rules),
        }
    });
    let rules: Result<Vec<_>, _> = rules.collect();
    match params.keys().next() {
        Some(stray) => rules.and(Err(invalid(format!("the key has no <{stray}>")))),
        None => rules,
    }
}

pub fn accept_all(rules: &[Rules], key: &[u8], captures: &Captures) -> bool {
    let values = captures.iter().map(|range| &key[range.clone()]);
    values.zip(rules).all(|(value, rules)| rules.accept(value))
}

fn whole_match<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Regex>, D::Error> {
    let text = String::deserialize(input)?;
    // Compiled bare first, so that a stray `)` cannot escape the anchors.
    Regex::new(&text)
        .and_then(|_| Regex::new(&format!(r"\A(?:{text})\z")))
        .map(Some)
        .map_err(|cause| {
            let cause = cause.to_string();
            let summary = cause.rsplit("error: ").next().unwrap_or_default();
            Error::custom(format!("not a regular expression: {summary}"))
        })
}
