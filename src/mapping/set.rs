//! All the mappings of a config, and the choice of one for a key.

use std::cmp::Reverse;
use std::sync::Arc;

use bytes::Bytes;

use super::pattern::Captures;
use super::prefixes::Prefixes;
use super::{Guard, MappedKey, Mapping, RESERVED_PREFIX, Resolution};
use crate::metrics::HITS;

#[derive(Debug, Default)]
pub struct Mappings {
    /// Most specific first; equals keep the config's order.
    all: Vec<Arc<Mapping>>,
    /// In the same order.
    guards: Vec<Arc<Guard>>,
    prefixes: Prefixes,
    strict_prefixes: Prefixes,
}

impl Mappings {
    pub fn new(all: Vec<Mapping>) -> Self {
        Self::with_guards(all, Vec::new())
    }

    pub fn with_guards(mut all: Vec<Mapping>, mut guards: Vec<Guard>) -> Self {
        guards.sort_by_key(|guard| Reverse(guard.pattern.specificity()));
        all.sort_by_key(|mapping| Reverse(mapping.pattern.specificity()));
        for (index, mapping) in all.iter_mut().enumerate() {
            mapping.index = index;
        }
        let patterns = all
            .iter()
            .map(|it| &it.pattern)
            .chain(guards.iter().map(|it| &it.pattern));
        let strict = all.iter().filter(|it| it.is_strict());
        Self {
            strict_prefixes: Prefixes::new(strict.map(Mapping::prefix).collect()),
            prefixes: Prefixes::new(patterns.map(|pattern| pattern.prefix()).collect()),
            guards: guards.into_iter().map(Arc::new).collect(),
            all: all.into_iter().map(Arc::new).collect(),
        }
    }

    /// Whether no mapping loads from the database.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Every mapping, each at its [`Mapping::index`].
    pub fn all(&self) -> &[Arc<Mapping>] {
        &self.all
    }

    /// The loading mapping whose `key` setting is `pattern`.
    pub fn named(&self, pattern: &[u8]) -> Option<&Arc<Mapping>> {
        self.all.iter().find(|it| it.name().as_bytes() == pattern)
    }

    /// The mappings without `sql`.
    pub fn guards(&self) -> &[Arc<Guard>] {
        &self.guards
    }

    /// The guard of a key that no loading mapping has.
    pub fn guard(&self, key: &[u8]) -> Option<&Arc<Guard>> {
        let guard = self.guards.iter().find(|guard| guard.accepts(key))?;
        (self.may_match(key) && self.claimant(key).is_none()).then_some(guard)
    }

    /// Counts reads that found a value under `key`. Too slow to call for each read.
    pub fn count_hits(&self, key: &[u8], reads: u64) {
        let loading = self.claimant(key).map(|(mapping, _)| mapping.metrics);
        if let Some(metrics) = loading.or_else(|| Some(self.guard(key)?.metrics)) {
            metrics.add(&HITS, reads);
        }
    }

    /// False only for keys outside every mapping. Takes no lock and allocates nothing.
    #[inline]
    pub fn may_match(&self, key: &[u8]) -> bool {
        self.prefixes.begin(key) && !key.starts_with(RESERVED_PREFIX.as_bytes())
    }

    /// Like [`Self::may_match`], for the strict mappings alone.
    #[inline]
    pub fn may_be_strict(&self, key: &[u8]) -> bool {
        self.strict_prefixes.begin(key)
    }

    /// The mapping that claims `key`, if it is a strict one.
    pub fn strict_mapping(&self, key: &[u8]) -> Option<&Mapping> {
        let (mapping, _) = self.claimant(key)?;
        mapping.is_strict().then_some(mapping)
    }

    /// Finds the most specific mapping for which `key` is valid.
    pub fn resolve(&self, key: &Bytes) -> Resolution {
        self.claim(key)
            .map_or(Resolution::Outside, |(_, resolution)| resolution)
    }

    /// Like [`Self::resolve`], and also tells which mapping an unchecked key is waiting for.
    pub fn claim(&self, key: &Bytes) -> Option<(&Mapping, Resolution)> {
        let (mapping, found) = self.claimant(key)?;
        let resolution = match found {
            Resolution::Mapped(captures) => Resolution::Mapped(MappedKey {
                key: key.clone(),
                mapping: mapping.clone(),
                captures,
            }),
            _ => Resolution::Unchecked,
        };
        Some((mapping, resolution))
    }

    /// The mapping that [`Self::resolve`] would give, without taking a share in anything.
    pub fn owner(&self, key: &[u8]) -> Option<&Mapping> {
        let (mapping, found) = self.claimant(key)?;
        matches!(found, Resolution::Mapped(_)).then_some(mapping)
    }

    fn claimant(&self, key: &[u8]) -> Option<(&Arc<Mapping>, Resolution<Captures>)> {
        if key.starts_with(RESERVED_PREFIX.as_bytes()) {
            return None;
        }
        // The guards' places come after the loading mappings'.
        self.prefixes
            .beginning(key)
            .iter()
            .map_while(|&place| self.all.get(place))
            .map(|mapping| (mapping, mapping.examine(key)))
            .find(|(_, resolution)| !matches!(resolution, Resolution::Outside))
    }
}
