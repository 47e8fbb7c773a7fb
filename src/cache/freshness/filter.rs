//! One mapping's Bloom filter, and the one being built to replace it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use fastbloom::AtomicBloomFilter;
use parking_lot::RwLock;

/// When full. A new filter has room to grow, so it starts well below this.
const FALSE_POSITIVES: f64 = 0.001;
/// Room for a quarter more keys, and for a small table to grow a lot.
const HEADROOM: usize = 4;
const LEAST_CAPACITY: usize = 10_000;
/// Deleted keys are worth a new scan once they have caused this many look-ups per key of capacity.
const TOLERATED_WASTE: f64 = 0.05;

#[derive(Default)]
pub struct Filter(RwLock<Drafts>);

#[derive(Default)]
struct Drafts {
    serving: Option<Arc<Draft>>,
    building: Option<Arc<Draft>>,
}

/// One edition of a filter.
pub struct Draft {
    bits: AtomicBloomFilter,
    capacity: usize,
    keys: AtomicUsize,
    /// Changes to keys that it held already, which is all that the stream shows of a delete.
    changes: AtomicUsize,
    /// Keys that it let through and that turned out absent.
    wasted: AtomicUsize,
}

impl Draft {
    /// Returns how many of `keys` were new.
    pub fn insert(&self, keys: &[Bytes]) -> usize {
        let new = keys
            .iter()
            .filter(|key| !self.bits.insert(&key[..]))
            .count();
        self.keys.fetch_add(new, Relaxed);
        new
    }

    pub fn is_full(&self) -> bool {
        self.keys.load(Relaxed) > self.capacity
    }

    fn is_worn(&self) -> bool {
        let blamed_on_deletes = self.changes.load(Relaxed).min(self.wasted.load(Relaxed));
        self.is_full() || blamed_on_deletes as f64 > self.capacity as f64 * TOLERATED_WASTE
    }
}

impl Filter {
    /// False stands for "maybe", which is also the answer while there is no filter to trust.
    pub fn lacks(&self, key: &[u8]) -> bool {
        (self.0.read().serving.as_ref()).is_some_and(|draft| !draft.bits.contains(key))
    }

    /// The size of the filter in service, if there is one.
    pub fn bytes(&self) -> Option<usize> {
        Some(self.0.read().serving.as_ref()?.bits.num_bits() / 8)
    }

    pub fn needs_building(&self) -> bool {
        self.0.read().serving.as_ref().is_none_or(|it| it.is_worn())
    }

    pub fn note_changes(&self, keys: &[Bytes]) {
        let drafts = self.0.read();
        for draft in drafts.serving.iter().chain(&drafts.building) {
            let known = keys.len() - draft.insert(keys);
            draft.changes.fetch_add(known, Relaxed);
        }
    }

    pub fn note_absent_row(&self) {
        if let Some(draft) = &self.0.read().serving {
            draft.wasted.fetch_add(1, Relaxed);
        }
    }

    /// Some changes went unheard, so neither filter can be trusted.
    pub fn doubt(&self) {
        *self.0.write() = Drafts::default();
    }

    /// From now on the draft hears of every change, so a scan that starts later misses no key.
    pub fn begin(&self, expected_keys: usize) -> Arc<Draft> {
        let capacity = (expected_keys + expected_keys / HEADROOM).max(LEAST_CAPACITY);
        let draft = Arc::new(Draft {
            bits: AtomicBloomFilter::with_false_pos(FALSE_POSITIVES).expected_items(capacity),
            capacity,
            keys: AtomicUsize::new(0),
            changes: AtomicUsize::new(0),
            wasted: AtomicUsize::new(0),
        });
        self.0.write().building.insert(draft).clone()
    }

    /// Whether the last draft begun is still good.
    pub fn is_building(&self) -> bool {
        self.0.read().building.is_some()
    }

    pub fn abandon(&self) {
        self.0.write().building = None;
    }

    /// Puts the draft into service, unless it came into doubt meanwhile.
    pub fn finish(&self) -> bool {
        let mut drafts = self.0.write();
        drafts.serving = drafts.building.take();
        drafts.serving.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(ids: std::ops::Range<usize>) -> Vec<Bytes> {
        ids.map(|id| format!("k:{id}").into()).collect()
    }

    fn built(count: usize) -> Filter {
        let filter = Filter::default();
        filter.begin(count).insert(&keys(0..count));
        assert!(filter.finish());
        filter
    }

    #[test]
    fn a_change_during_the_scan_is_kept_and_doubt_voids_the_scan() {
        let filter = Filter::default();
        filter.begin(0);
        filter.note_changes(&keys(7..8));
        assert!(!filter.lacks(b"k:8"));
        assert!(filter.finish());
        assert!(filter.lacks(b"k:8") && !filter.lacks(b"k:7"));

        filter.begin(0);
        filter.doubt();
        assert!(!filter.finish() && !filter.lacks(b"k:8"));
    }

    #[test]
    fn few_absent_keys_get_through() {
        let filter = built(50_000);
        let absent = keys(50_000..150_000);
        assert!(absent.iter().filter(|key| !filter.lacks(key)).count() <= 100);
    }

    #[test]
    fn growth_and_deletes_wear_it_out_but_updates_do_not() {
        let grown = built(8_000);
        grown.note_changes(&keys(8_000..11_000));
        assert!(grown.needs_building());

        let changed = built(8_000);
        changed.note_changes(&keys(0..1_000));
        assert!(!changed.needs_building());
        (0..1_000).for_each(|_| changed.note_absent_row());
        assert!(changed.needs_building());
    }
}
