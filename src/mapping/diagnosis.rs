//! Why a key is outside a mapping, and which keys two mappings both want.

use std::fmt;
use std::sync::Arc;

use super::pattern::Pattern;
use super::rules::Rules;
use super::{KeyType, Mappings, Plan};

/// A value of each common kind of key column.
const SAMPLES: [&str; 7] = [
    "1",
    "a",
    "2024-01-02",
    "2024-01-02 03:04:05",
    "1.00",
    "0123456789abcdef",
    "01234567-89ab-4def-8123-456789abcdef",
];
/// Bounds the search for a pattern with many parameters.
const MOST_SAMPLE_KEYS: usize = 4096;

/// A key that is valid for two mappings.
pub struct Overlap {
    pub key: String,
    pub winner: String,
    pub loser: String,
    /// False while column types are unknown, which may yet keep the mappings apart.
    pub is_certain: bool,
}

/// What decides whether a key belongs to a mapping, with `sql` or without.
struct Claimant<'m> {
    name: &'m str,
    pattern: &'m Pattern,
    rules: &'m [Rules],
    plan: Option<Arc<Plan>>,
    awaits_plan: bool,
}

impl Mappings {
    /// For each pattern that matches `key`, the parameter that keeps the key out of its mapping.
    pub fn objections(&self, key: &[u8]) -> Vec<String> {
        let objection = |claimant: &Claimant| {
            let captures = claimant.pattern.captures(key)?;
            captures.into_iter().enumerate().find_map(|(index, at)| {
                let cause = claimant.objection(index, &key[at])?;
                let parameter = &claimant.pattern.names()[index];
                Some(format!("for {}, <{parameter}> {cause}", claimant.name))
            })
        };
        self.claimants().iter().filter_map(objection).collect()
    }

    /// Finds overlaps by trying sample keys, so each one is real but an unusual one may be missed.
    pub fn overlaps(&self) -> Vec<Overlap> {
        let claimants = self.claimants();
        let mut found = Vec::new();
        for (index, winner) in claimants.iter().enumerate() {
            for loser in &claimants[index + 1..] {
                let shared =
                    (winner.key_shared_with(loser)).or_else(|| loser.key_shared_with(winner));
                found.extend(shared.map(|key| Overlap {
                    key: String::from_utf8_lossy(&key).into(),
                    winner: winner.name.into(),
                    loser: loser.name.into(),
                    is_certain: !winner.awaits_plan && !loser.awaits_plan,
                }));
            }
        }
        found
    }

    /// In the order in which they are tried.
    fn claimants(&self) -> Vec<Claimant<'_>> {
        let loading = self.all().iter().map(|it| Claimant {
            name: it.name(),
            pattern: &it.pattern,
            rules: &it.rules,
            plan: it.plan(),
            awaits_plan: it.plan().is_none(),
        });
        let guarding = self.guards().iter().map(|it| Claimant {
            name: &it.name,
            pattern: &it.pattern,
            rules: &it.rules,
            plan: None,
            awaits_plan: false,
        });
        loading.chain(guarding).collect()
    }
}

impl Claimant<'_> {
    fn types(&self, index: usize) -> &[KeyType] {
        (self.plan.as_ref()).map_or(&[], |plan| &plan.parameters[index].types)
    }

    fn objection(&self, index: usize, value: &[u8]) -> Option<String> {
        if !self.rules[index].accept(value) {
            return Some("breaks its rules in params".into());
        }
        let parameter = &self.plan.as_ref()?.parameters[index];
        (!parameter.accepts(value)).then(|| format!("must be {}", parameter.types[0]))
    }

    fn accepts(&self, key: &[u8]) -> bool {
        self.pattern.captures(key).is_some_and(|captures| {
            let mut values = captures.into_iter().enumerate();
            values.all(|(index, at)| self.objection(index, &key[at]).is_none())
        })
    }

    fn key_shared_with(&self, other: &Self) -> Option<Vec<u8>> {
        let (own, others) = (self.pattern.prefix(), other.pattern.prefix());
        if !own.starts_with(others) && !others.starts_with(own) {
            return None;
        }
        let mut samples = Vec::from_iter(SAMPLES.map(String::from));
        samples.extend(self.samples().chain(other.samples()));
        let mut lists = vec![Vec::new()];
        for index in 0..self.rules.len() {
            let valid = |it: &&String| self.objection(index, it.as_bytes()).is_none();
            let longer = lists.iter().flat_map(|list: &Vec<&String>| {
                (samples.iter().filter(valid)).map(move |it| [&list[..], &[it]].concat())
            });
            lists = longer.take(MOST_SAMPLE_KEYS).collect();
        }
        let mut keys = lists.iter().map(|values| self.pattern.fill(values));
        keys.find(|key| self.accepts(key) && other.accepts(key))
    }

    /// The words of its pattern, the ends of its ranges and the members of its ENUMs.
    fn samples(&self) -> impl Iterator<Item = String> {
        let words = self.name.split(|c: char| !c.is_alphanumeric() && c != '_');
        let members = (0..self.rules.len()).flat_map(|index| self.types(index));
        let members = members.flat_map(|it| match it {
            KeyType::Enum(members) => &members[..],
            _ => &[],
        });
        let words = words.filter(|it| !it.is_empty()).map(String::from);
        let ends = self.rules.iter().flat_map(Rules::range_ends);
        words
            .chain(members.cloned())
            .chain(ends.map(|it| it.to_string()))
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(range) => {
                let (min, max) = (range.start(), range.end());
                write!(
                    f,
                    "an integer from {min} to {max}, with no + or leading zero"
                )
            }
            Self::Text { max_chars, .. } => {
                write!(
                    f,
                    "UTF-8 of at most {max_chars} characters that its column can hold"
                )
            }
            Self::Binary(sizes) if sizes.start() == sizes.end() => {
                write!(f, "{} raw bytes", sizes.end())
            }
            Self::Binary(sizes) => write!(f, "at most {} raw bytes", sizes.end()),
            Self::Enum(members) => write!(f, "one of {}", members.join(", ")),
            Self::Decimal { scale, .. } => {
                write!(
                    f,
                    "a number that fits its column, with {scale} fraction digits"
                )
            }
            Self::Formatted(..) => f.write_str("spelled exactly as the database prints its column"),
        }
    }
}
