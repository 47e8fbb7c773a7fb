//! One mapping's share of the counts.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use super::{BATCH_SIZE, Counter, Histogram, LOAD_TIME, PER_MAPPING};

type Registry = BTreeMap<String, &'static MappingMetrics>;

/// By key pattern, and never removed, so that no count goes back when the config is reloaded.
fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry::new());
    REGISTRY.lock()
}

#[derive(Debug)]
pub struct MappingMetrics {
    counts: Box<[AtomicU64]>,
    pub batch_size: Histogram,
    pub load_time: Histogram,
}

impl MappingMetrics {
    pub fn named(pattern: &str) -> &'static Self {
        registry().entry(pattern.into()).or_insert_with(|| {
            Box::leak(Box::new(Self {
                counts: PER_MAPPING.iter().map(|_| AtomicU64::new(0)).collect(),
                batch_size: Histogram::new(&BATCH_SIZE),
                load_time: Histogram::new(&LOAD_TIME),
            }))
        })
    }

    /// `counter` is one of [`PER_MAPPING`].
    pub fn add(&self, counter: &Counter, events: u64) {
        self.cell(counter).fetch_add(events, Relaxed);
    }

    pub fn get(&self, counter: &Counter) -> u64 {
        self.cell(counter).load(Relaxed)
    }

    pub(super) fn total(counter: &Counter) -> u64 {
        registry().values().map(|it| it.get(counter)).sum()
    }

    fn cell(&self, counter: &Counter) -> &AtomicU64 {
        debug_assert_eq!(PER_MAPPING[counter.index].name, counter.name);
        &self.counts[counter.index]
    }
}
