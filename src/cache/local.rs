//! Copies of hot values in the proxy's own memory.
//!
//! Workers only look and evict. One task, [`super::upkeep`]'s copier, fetches the copies on
//! connections that Redis tracks. It puts a placeholder in first and fills that in, so an eviction
//! that overtakes the fetch wins.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::fast::RandomState;
use parking_lot::{RwLock, RwLockReadGuard};
use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use smallvec::SmallVec;

/// What an entry takes besides its key and value.
const ENTRY_OVERHEAD: usize = 160;
const TYPICAL_ENTRY: usize = 512;

/// Until when a node's silence can be taken to mean that nothing has changed there.
pub(super) struct Pulse {
    epoch: Instant,
    trusted_millis: AtomicU64,
}

impl Pulse {
    pub fn new() -> Self {
        Self {
            epoch: Instant::now(),
            trusted_millis: AtomicU64::new(0),
        }
    }

    pub fn trust_until(&self, deadline: Instant) {
        let millis = deadline.duration_since(self.epoch).as_millis() as u64;
        self.trusted_millis.fetch_max(millis, Ordering::Relaxed);
    }

    #[inline]
    fn is_trusted(&self, now: Instant) -> bool {
        now < self.epoch + Duration::from_millis(self.trusted_millis.load(Ordering::Relaxed))
    }
}

pub(super) struct Copy {
    /// Redis's reply to GET.
    pub reply: Bytes,
    pub expires: Option<Instant>,
    pub node: Arc<Pulse>,
}

/// Short keys and the copy itself lie in the table: a look-up's cost is the pointers that it follows.
type Key = SmallVec<[u8; 24]>;
/// `None` is the placeholder.
type Held = Option<Copy>;

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Held> for BySize {
    fn weight(&self, key: &Key, held: &Held) -> u64 {
        (key.len() + held.as_ref().map_or(0, |copy| copy.reply.len()) + ENTRY_OVERHEAD) as u64
    }
}

type Table = Cache<Key, Held, BySize, RandomState>;

/// One lock, which a worker takes once for a run of reads. A lock or a reference count for each
/// read would stop the CPU from fetching several copies from memory at a time.
pub struct LocalCache(RwLock<Table>);

/// The copies as they are now. Nothing can be evicted while this lives, by this thread either.
pub struct Copies<'a>(RwLockReadGuard<'a, Table>);

impl Copies<'_> {
    #[inline]
    pub fn get(&self, key: &[u8], now: Instant) -> Option<&Bytes> {
        let copy = self.0.get(key)?.as_ref()?;
        let is_live = copy.expires.is_none_or(|expires| now < expires) && copy.node.is_trusted(now);
        is_live.then_some(&copy.reply)
    }
}

fn empty_table(bytes: u64) -> Table {
    let entries = (bytes as usize / TYPICAL_ENTRY).max(1);
    Cache::with(
        entries,
        bytes,
        BySize,
        RandomState::default(),
        Default::default(),
    )
}

impl LocalCache {
    pub(super) fn new(bytes: usize) -> Self {
        Self(empty_table(bytes as u64).into())
    }

    #[inline]
    pub fn copies(&self) -> Copies<'_> {
        Copies(self.0.read())
    }

    pub fn evict(&self, key: &[u8]) {
        // Most changed keys have no copy, and must not hold up the readers.
        if self.0.read().contains_key(key) {
            self.0.write().remove(key);
        }
    }

    pub fn clear(&self) {
        let empty = empty_table(self.0.read().capacity());
        let old = mem::replace(&mut *self.0.write(), empty);
        // With the lock released, since freeing takes a while.
        drop(old);
    }

    pub(super) fn reserve(&self, key: &[u8]) {
        self.0.write().insert(key.into(), None);
    }

    /// Does nothing if the key was evicted since [`Self::reserve`].
    pub(super) fn fill(&self, key: &[u8], copy: Copy) {
        self.0.write().replace(key.into(), Some(copy), true).ok();
    }
}
