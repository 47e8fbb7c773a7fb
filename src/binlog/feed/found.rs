//! What some transactions made stale, before the server has been asked anything about it.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;

use super::MappingChanges;
use crate::mapping::TableName;

/// The most keys in one [`Changes`](super::Changes).
pub const GROUP_KEYS: usize = 4096;
/// A look-up costs a query, so fewer of them make a group.
const KEYS_PER_LOOKUP: usize = 8;

#[derive(Default)]
pub struct Found {
    /// By the mapping's index, as are the next two.
    pub keys: BTreeMap<usize, HashSet<Bytes>>,
    /// Queries that find more keys.
    pub lookups: BTreeMap<usize, HashSet<String>>,
    pub sweeps: BTreeMap<usize, String>,
    /// What statements wrote to or called. A trigger, view or function among them may write anywhere.
    pub suspects: HashSet<TableName>,
}

impl Found {
    pub fn is_empty(&self) -> bool {
        self.size() == 0 && self.sweeps.is_empty()
    }

    /// The work that it stands for, counted in keys.
    pub fn size(&self) -> usize {
        let keys: usize = self.keys.values().map(HashSet::len).sum();
        let lookups: usize = self.lookups.values().map(HashSet::len).sum();
        keys + (lookups + self.suspects.len()) * KEYS_PER_LOOKUP
    }

    pub fn key(&mut self, mapping: usize, key: Bytes) {
        self.keys.entry(mapping).or_default().insert(key);
    }

    pub fn lookup(&mut self, mapping: usize, sql: String) {
        self.lookups.entry(mapping).or_default().insert(sql);
    }

    pub fn sweep(&mut self, mapping: usize, reason: impl ToString) {
        self.sweeps
            .entry(mapping)
            .or_insert_with(|| reason.to_string());
    }

    /// Moves all but the sweeps out of `other`.
    pub fn take_keys(&mut self, other: &mut Self) {
        while let Some((mapping, keys)) = other.keys.pop_first() {
            self.keys.entry(mapping).or_default().extend(keys);
        }
        while let Some((mapping, lookups)) = other.lookups.pop_first() {
            self.lookups.entry(mapping).or_default().extend(lookups);
        }
        self.suspects.extend(other.suspects.drain());
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.take_keys(&mut other);
        (other.sweeps.into_iter()).for_each(|(mapping, reason)| self.sweep(mapping, reason));
    }

    /// Trades the keys and look-ups for sweeps, which take no room.
    pub fn collapse(&mut self, reason: &str) {
        let (keys, lookups) = (
            std::mem::take(&mut self.keys),
            std::mem::take(&mut self.lookups),
        );
        for mapping in keys.into_keys().chain(lookups.into_keys()) {
            self.sweep(mapping, reason);
        }
    }

    /// The keys and sweeps in at least one part, each of at most [`GROUP_KEYS`] keys.
    pub fn into_parts(mut self) -> Vec<Vec<MappingChanges>> {
        self.keys
            .retain(|mapping, _| !self.sweeps.contains_key(mapping));
        let sweeps = self
            .sweeps
            .into_iter()
            .map(|(mapping, reason)| MappingChanges {
                mapping,
                keys: Vec::new(),
                sweep: Some(reason),
            });
        let (mut parts, mut part, mut room) = (Vec::new(), sweeps.collect::<Vec<_>>(), GROUP_KEYS);
        for (mapping, keys) in self.keys {
            let mut rest = keys.into_iter();
            while rest.len() > 0 {
                if room == 0 {
                    parts.push(std::mem::take(&mut part));
                    room = GROUP_KEYS;
                }
                let keys: Vec<_> = rest.by_ref().take(room).collect();
                room -= keys.len();
                part.push(MappingChanges {
                    mapping,
                    keys,
                    sweep: None,
                });
            }
        }
        parts.push(part);
        parts
    }
}
