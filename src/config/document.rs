//! The parsed file, with its strings expanded and every value's place remembered.
//!
//! A value that is wrong is reported and taken out, so that one reading finds the other mistakes too.

use std::cell::RefCell;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::Written;
use super::env::expand;
use super::error::{Problem, closest, reword};
use super::places::{self, Place};

/// Settings that hold one of a few words, whatever its letter case.
const WORDS: [&str; 7] = [
    "format",
    "level",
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
    places: Vec<Place>,
    /// For each setting that was taken out, where its table begins and its name.
    dropped: Vec<(Option<usize>, String)>,
    problems: RefCell<Vec<Problem>>,
}

impl<'t> Document<'t> {
    /// Fails only for text that is not TOML.
    pub fn parse(
        text: &'t str,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Vec<Problem>> {
        let (mut root, errors) = DeTable::parse_recoverable(text);
        if !errors.is_empty() {
            return Err(Problem::of_syntax(text, &errors));
        }
        let mut problems = Vec::new();
        for (name, value) in root.get_mut().iter_mut() {
            prepare(name.get_ref(), value, env, &mut problems);
        }
        let mut document = Self {
            places: places::of(root.get_ref()),
            dropped: Vec::new(),
            problems: RefCell::default(),
            root,
        };
        for (offset, message) in problems {
            if let Some(index) = document.place_at(offset) {
                document.report(&document.places[index].path, message);
                document.drop_place(index);
            }
        }
        Ok(document)
    }

    /// Reads what is left once the wrong values are out.
    pub fn deserialize<T: Deserialize<'t>>(&mut self) -> Option<T> {
        loop {
            let error = match T::deserialize(Deserializer::from(self.root.clone())) {
                Ok(settings) => return Some(settings),
                Err(error) => error,
            };
            let offset = error.span().map(|span| span.start);
            let index = offset.and_then(|offset| self.place_at(offset));
            let is_unknown = error.message().starts_with("unknown field");
            let path = index.filter(|_| !is_unknown);
            let path = path.map_or("", |index| &self.places[index].path);
            let missing = error.message().strip_prefix("missing field ");
            if !missing.is_some_and(|name| self.lost(path, name.trim_matches('`'))) {
                let problem = Problem::of_setting(path, offset, &reword(path, error.message()));
                self.problems.borrow_mut().push(problem);
            }
            self.drop_place(index?);
        }
    }

    pub fn written(&self) -> Written {
        let table = toml::Table::deserialize(Deserializer::from(self.root.clone()));
        Written::new(table.unwrap_or_default())
    }

    /// The names of the settings right inside the table at `path`.
    pub fn settings_in(&self, path: &str) -> impl Iterator<Item = &str> {
        let start = format!("{path}.");
        let inside = (self.places.iter()).filter_map(move |it| it.path.strip_prefix(&start));
        inside.filter(|name| !name.contains('.'))
    }

    /// Whether the table at `path` had this setting, or a misspelling of it, before it was taken out.
    pub fn lost(&self, path: &str, name: &str) -> bool {
        let table = self.offset_of(path);
        let mut dropped = self.dropped.iter();
        dropped.any(|(at, written)| *at == table && closest(written, &[name]).is_some())
    }

    /// Notes a problem with the value at a dotted `path`.
    pub fn report(&self, path: &str, message: impl AsRef<str>) {
        let problem = Problem::of_setting(path, self.offset_of(path), message.as_ref());
        self.problems.borrow_mut().push(problem);
    }

    /// In the file's order.
    pub fn into_problems(self) -> Vec<Problem> {
        let mut problems = self.problems.into_inner();
        problems.sort_by_key(|it| it.offset.unwrap_or(usize::MAX));
        problems
    }

    fn offset_of(&self, path: &str) -> Option<usize> {
        let place = self.places.iter().find(|it| it.path == path);
        place.map(|it| it.value)
    }

    /// The innermost value that begins at `offset`, or whose name does.
    fn place_at(&self, offset: usize) -> Option<usize> {
        (self.places.iter()).rposition(|it| it.value == offset || it.name == Some(offset))
    }

    fn drop_place(&mut self, index: usize) {
        let place = &self.places[index];
        let name = place.path.rsplit('.').next().unwrap_or_default();
        self.dropped.push((place.table, name.into()));
        places::remove(self.root.get_mut(), index);
        self.places = places::of(self.root.get_ref());
    }
}

/// Expands and tidies the strings in `value`. Since the file is already parsed, a variable's
/// content stays inside its string, and comments are never looked at.
fn prepare(
    name: &str,
    value: &mut Spanned<DeValue>,
    env: &dyn Fn(&str) -> Option<String>,
    problems: &mut Vec<(usize, String)>,
) {
    let offset = value.span().start;
    match value.get_mut() {
        DeValue::String(text) => match expand(text, name == "url", env) {
            Ok(expanded) if EXACT.contains(&name) => *text = expanded.into(),
            Ok(word) if WORDS.contains(&name) => *text = word.trim().to_lowercase().into(),
            Ok(expanded) => *text = expanded.trim().to_owned().into(),
            Err(message) => problems.push((offset, message)),
        },
        DeValue::Array(items) => {
            for item in items.iter_mut() {
                prepare("", item, env, problems);
            }
        }
        DeValue::Table(table) => {
            // The names under `changes` are the user's tables, and no settings.
            let holds_settings = name != "changes";
            for (name, item) in table.iter_mut() {
                let name = if holds_settings { name.get_ref() } else { "" };
                prepare(name, item, env, problems);
            }
        }
        _ => {}
    }
}
