//! All the mappings of a config, and the choice of one for a key.

use std::cmp::Reverse;
use std::sync::Arc;

use bytes::Bytes;

use super::prefixes::Prefixes;
use super::{Mapping, RESERVED_PREFIX, Resolution};

#[derive(Debug, Default)]
pub struct Mappings {
    /// Most specific first; equals keep the config's order.
    all: Vec<Arc<Mapping>>,
    prefixes: Prefixes,
}

impl Mappings {
    pub fn new(mut all: Vec<Mapping>) -> Self {
        all.sort_by_key(|mapping| Reverse(mapping.pattern.specificity()));
        for (index, mapping) in all.iter_mut().enumerate() {
            mapping.index = index;
        }
        Self {
            prefixes: Prefixes::new(all.iter().map(|it| it.pattern.prefix()).collect()),
            all: all.into_iter().map(Arc::new).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Every mapping, each at its [`Mapping::index`].
    pub fn all(&self) -> &[Arc<Mapping>] {
        &self.all
    }

    /// False only for keys outside every mapping. Takes no lock and allocates nothing.
    #[inline]
    pub fn may_match(&self, key: &[u8]) -> bool {
        self.prefixes.begin(key) && !key.starts_with(RESERVED_PREFIX.as_bytes())
    }

    /// Finds the most specific mapping for which `key` is valid.
    pub fn resolve(&self, key: &Bytes) -> Resolution {
        self.claim(key)
            .map_or(Resolution::Outside, |(_, resolution)| resolution)
    }

    /// Like [`Self::resolve`], and also tells which mapping an unchecked key is waiting for.
    pub fn claim(&self, key: &Bytes) -> Option<(&Mapping, Resolution)> {
        if !self.may_match(key) {
            return None;
        }
        self.all
            .iter()
            .map(|mapping| (&**mapping, mapping.resolve(key)))
            .find(|(_, resolution)| !matches!(resolution, Resolution::Outside))
    }
}
