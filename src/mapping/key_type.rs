//! The values that a key column can hold, each in its one spelling.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::sync::Arc;

use regex::Regex;

#[derive(Clone, Debug)]
pub enum KeyType {
    Integer(RangeInclusive<i128>),
    Text {
        max_chars: usize,
        charset: Charset,
    },
    /// Any bytes, of these lengths.
    Binary(RangeInclusive<usize>),
    Enum(Vec<String>),
    Decimal {
        spelling: Regex,
        scale: usize,
    },
    /// A value that the server prints in a fixed form, with a check that the form cannot express.
    Formatted(Regex, fn(&str) -> bool),
}

/// The characters that a text column can hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Charset {
    Unicode,
    /// Up to U+FFFF, as in `utf8mb3`.
    BasicPlane,
    /// ASCII and these, sorted.
    AsciiAnd(Arc<[char]>),
}

/// How a parameter is sent, and how the database compares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Integer,
    Binary,
    /// Compared under a collation, which may take different spellings as equal.
    Text,
    /// Sent as text and cast, since text would be compared with a DECIMAL as a float.
    Decimal {
        scale: usize,
    },
    /// Sent as text, which the server converts to the column's type.
    Formatted,
}

impl KeyType {
    /// Reads a type as `SHOW COLUMNS` prints it. `None` if it cannot be a key.
    pub fn of_column(definition: &str, charset: Charset) -> Option<Self> {
        let name = definition.split(['(', ' ']).next()?;
        let size = |nth| type_argument(definition, nth);
        let integer = |bits: usize| match definition.contains("unsigned") || name == "bit" {
            true => Self::Integer(0..=(1 << bits) - 1),
            false => Self::Integer(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1),
        };
        let text = |max_chars| Self::Text { max_chars, charset };
        let regex = |form: &str| Regex::new(&format!(r"(?-u)\A(?:{form})\z")).ok();
        let formatted = |form: &str, check| Some(Self::Formatted(regex(form)?, check));
        let minutes_on = match size(0) {
            None | Some(0) => r":[0-5]\d:[0-5]\d".into(),
            Some(digits) => format!(r":[0-5]\d:[0-5]\d\.\d{{{digits}}}"),
        };
        const DATE: &str = r"\d{4}-\d\d-\d\d";
        Some(match name {
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" => integer(32),
            "bigint" => integer(64),
            "bit" => integer(size(0)?),
            "year" => Self::Integer(1901..=2155),
            "char" | "varchar" => text(size(0)?),
            "tinytext" => text(0xff),
            "text" => text(0xffff),
            "mediumtext" | "longtext" => text(0xff_ffff),
            "binary" => Self::Binary(size(0)?..=size(0)?),
            "varbinary" => Self::Binary(0..=size(0)?),
            "tinyblob" => Self::Binary(0..=0xff),
            "blob" => Self::Binary(0..=0xffff),
            "mediumblob" | "longblob" => Self::Binary(0..=0xff_ffff),
            "enum" => Self::Enum(enum_members(definition)),
            "decimal" if !definition.contains("zerofill") => Self::Decimal {
                spelling: regex(&decimal_form(size(0)?.checked_sub(size(1)?)?, size(1)?))?,
                scale: size(1)?,
            },
            "date" => formatted(DATE, is_calendar_day)?,
            "datetime" | "timestamp" => formatted(
                &format!(r"{DATE} ([01]\d|2[0-3]){minutes_on}"),
                is_calendar_day,
            )?,
            "time" => formatted(
                &format!(r"-?([1-7]?\d\d|8[0-2]\d|83[0-8]){minutes_on}"),
                |text| !is_negative_zero(text),
            )?,
            "uuid" => formatted("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", |_| true)?,
            "inet4" => formatted("[0-9.]+", |text| text.parse::<Ipv4Addr>().is_ok())?,
            "inet6" => formatted("[0-9a-f:.]+", |text| text.parse::<Ipv6Addr>().is_ok())?,
            _ => return None,
        })
    }

    pub fn binding(&self) -> Binding {
        match self {
            Self::Integer(_) => Binding::Integer,
            Self::Binary(_) => Binding::Binary,
            Self::Text { .. } | Self::Enum(_) => Binding::Text,
            Self::Decimal { scale, .. } => Binding::Decimal { scale: *scale },
            Self::Formatted(..) => Binding::Formatted,
        }
    }

    pub fn accepts(&self, value: &[u8]) -> bool {
        let text = || str::from_utf8(value);
        match self {
            Self::Integer(range) => parse_integer(value).is_some_and(|it| range.contains(&it)),
            Self::Binary(lengths) => lengths.contains(&value.len()),
            Self::Text { max_chars, charset } => {
                text().is_ok_and(|text| text.chars().count() <= *max_chars && charset.holds(text))
            }
            Self::Enum(members) => members.iter().any(|member| member.as_bytes() == value),
            Self::Decimal { spelling, .. } => {
                text().is_ok_and(|text| spelling.is_match(text) && !is_negative_zero(text))
            }
            Self::Formatted(form, check) => text().is_ok_and(|it| form.is_match(it) && check(it)),
        }
    }
}

impl Charset {
    fn holds(&self, text: &str) -> bool {
        text.chars().all(|c| match self {
            Self::Unicode => true,
            Self::BasicPlane => c <= '\u{ffff}',
            Self::AsciiAnd(others) => c.is_ascii() || others.binary_search(&c).is_ok(),
        })
    }
}

/// Reads an integer in its one spelling: no plus sign, leading zero or `-0`.
pub fn parse_integer(text: &[u8]) -> Option<i128> {
    match text {
        b"0" => Some(0),
        [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => str::from_utf8(text).ok()?.parse().ok(),
        _ => None,
    }
}

/// The `nth` number in the brackets of a type such as `decimal(10,2)`.
pub fn type_argument(definition: &str, nth: usize) -> Option<usize> {
    definition.split(['(', ',', ')']).nth(nth + 1)?.parse().ok()
}

fn decimal_form(whole_digits: usize, scale: usize) -> String {
    let whole = match whole_digits {
        0 => "-?0".into(),
        digits => format!(r"-?(0|[1-9]\d{{0,{}}})", digits - 1),
    };
    match scale {
        0 => whole,
        _ => format!(r"{whole}\.\d{{{scale}}}"),
    }
}

fn is_negative_zero(text: &str) -> bool {
    text.starts_with('-') && !text.contains(|c| matches!(c, '1'..='9'))
}

/// Whether text that begins like `2024-02-30` names a real day.
fn is_calendar_day(text: &str) -> bool {
    let [year, month, day] = [0..4, 5..7, 8..10].map(|at| text[at].parse().unwrap_or(0u32));
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) && year != 0;
    let days = match month {
        2 => 28 + u32::from(leap),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    };
    (1..=days).contains(&day)
}

/// Reads the members of `enum('a','it''s')`.
fn enum_members(definition: &str) -> Vec<String> {
    let mut members = Vec::new();
    let mut chars = definition.chars().peekable();
    while chars.any(|c| c == '\'') {
        let mut member = String::new();
        while let Some(c) = chars.next() {
            member.push(match c {
                '\'' if chars.next_if_eq(&'\'').is_none() => break,
                '\\' => match chars.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('0') => '\0',
                    other => other.unwrap_or(c),
                },
                _ => c,
            });
        }
        members.push(member);
    }
    members
}
