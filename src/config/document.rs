//! The parsed file, with its strings expanded and every value's place remembered.

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::env::expand;
use super::error::{Problem, reword};

/// Settings that hold one of a few words, whatever its letter case.
const WORDS: [&str; 5] = [
    "when_redis_is_down",
    "consistency",
    "invalidation",
    "rows",
    "type",
];
/// Settings whose spaces are data.
const EXACT: [&str; 2] = ["null_value", "pattern"];

pub struct Document<'t> {
    root: Spanned<DeTable<'t>>,
    /// The dotted path of every value, such as `mapping.0.sql`, and the offset where it begins.
    places: Vec<(String, usize)>,
}

impl<'t> Document<'t> {
    pub fn parse(text: &'t str, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Problem> {
        let mut root = DeTable::parse(text).map_err(|error| Problem::of_syntax(text, &error))?;
        let mut places = Vec::new();
        for (name, value) in root.get_mut().iter_mut() {
            prepare(name.get_ref().to_string(), value, env, &mut places)?;
        }
        Ok(Self { root, places })
    }

    pub fn deserialize<T: Deserialize<'t>>(&self) -> Result<T, Problem> {
        T::deserialize(Deserializer::from(self.root.clone())).map_err(|error| {
            let offset = error.span().filter(|it| it.end > 0).map(|span| span.start);
            let place = self.places.iter().rfind(|(_, at)| Some(*at) == offset);
            let path = place.map_or("", |(path, _)| path);
            Problem::of_setting(path, offset, &reword(path, error.message()))
        })
    }

    /// The names of the settings right inside the table at `path`.
    pub fn settings_in(&self, path: &str) -> impl Iterator<Item = &str> {
        let start = format!("{path}.");
        let inside = self
            .places
            .iter()
            .filter_map(move |(other, _)| other.strip_prefix(&start));
        inside.filter(|name| !name.contains('.'))
    }

    /// A problem with the value at a dotted `path`.
    pub fn problem(&self, path: &str, message: impl AsRef<str>) -> Problem {
        let place = self.places.iter().find(|(other, _)| other == path);
        Problem::of_setting(path, place.map(|(_, at)| *at), message.as_ref())
    }
}

/// Expands and tidies the strings in `value`. Since the file is already parsed, a variable's
/// content stays inside its string, and comments are never looked at.
fn prepare(
    path: String,
    value: &mut Spanned<DeValue>,
    env: &dyn Fn(&str) -> Option<String>,
    places: &mut Vec<(String, usize)>,
) -> Result<(), Problem> {
    let offset = value.span().start;
    places.push((path.clone(), offset));
    match value.get_mut() {
        DeValue::String(text) => {
            let name = path.rsplit('.').next().unwrap_or_default();
            let expanded = expand(text, name == "url", env)
                .map_err(|message| Problem::of_setting(&path, Some(offset), &message))?;
            *text = match name {
                _ if EXACT.contains(&name) => expanded.into(),
                _ if WORDS.contains(&name) => expanded.trim().to_lowercase().into(),
                _ => expanded.trim().to_owned().into(),
            };
        }
        DeValue::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                prepare(format!("{path}.{index}"), item, env, places)?;
            }
        }
        DeValue::Table(table) => {
            for (name, item) in table.iter_mut() {
                prepare(format!("{path}.{}", name.get_ref()), item, env, places)?;
            }
        }
        _ => {}
    }
    Ok(())
}
