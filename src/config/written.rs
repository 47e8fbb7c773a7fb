//! What a file said, in a form that tells which settings a later file changes.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use toml::{Table, Value};

/// A hash of each setting's value, so that it holds no password. All mappings are one `mapping`.
#[derive(Clone, Debug, Default)]
pub struct Written(BTreeMap<String, u64>);

impl Written {
    pub(super) fn new(file: Table) -> Self {
        let settings = file.into_iter().flat_map(|(name, value)| match value {
            Value::Table(section) => {
                let qualified = |(setting, value)| (format!("{name}.{setting}"), value);
                section.into_iter().map(qualified).collect()
            }
            value => vec![(name, value)],
        });
        let hashed = settings.map(|(name, value)| {
            let mut hasher = DefaultHasher::new();
            value.to_string().hash(&mut hasher);
            (name, hasher.finish())
        });
        Self(hashed.collect())
    }

    /// The settings that were added, removed or changed, by name.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> Vec<&'a str> {
        let names = BTreeSet::from_iter(self.0.keys().chain(earlier.0.keys()));
        let differs = |name: &&String| self.0.get(*name) != earlier.0.get(*name);
        names
            .into_iter()
            .filter(differs)
            .map(String::as_str)
            .collect()
    }
}
