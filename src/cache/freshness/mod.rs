//! What following the database tells the request path. The `binlog` module writes all of it.

mod barrier;
mod filter;

use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;

pub use self::barrier::{Barrier, Clearance, Need, Round};
pub use self::filter::{Draft, Filter};
use crate::mapping::{MappedKey, Mapping, Mappings};
use crate::metrics;

/// What every proxy learns from the stream. `mapping` is a [`Mapping::index`].
#[derive(Debug)]
pub enum Notice<'a> {
    /// These keys' rows changed, and the keys have been deleted from Redis.
    Changed { mapping: usize, keys: &'a [Bytes] },
    /// Any key of the mapping may have gone: a sweep has ended, or this proxy missed some notices.
    Swept,
}

type Listener = Box<dyn Fn(&Notice) + Send>;

pub struct Freshness {
    pub barrier: Barrier,
    /// Each of these has one entry per mapping.
    has_checkpoint: Box<[AtomicBool]>,
    filters: Box<[Option<Filter>]>,
    listeners: Mutex<Vec<Listener>>,
}

impl Freshness {
    pub fn new(mappings: &Mappings, barrier: Barrier) -> Self {
        let all = || mappings.all().iter();
        Self {
            barrier,
            has_checkpoint: all().map(|_| AtomicBool::new(false)).collect(),
            filters: all().map(|it| it.bloom().then(Filter::default)).collect(),
            listeners: Mutex::default(),
        }
    }

    /// Without a checkpoint, nobody has promised to delete a value when its row changes.
    #[inline]
    pub fn may_store(&self, mapping: &Mapping) -> bool {
        self.has_checkpoint[mapping.index()].load(Ordering::Relaxed)
    }

    pub fn set_has_checkpoint(&self, mapping: usize, has: bool) {
        self.has_checkpoint[mapping].store(has, Ordering::Relaxed);
    }

    pub fn filter(&self, mapping: usize) -> Option<&Filter> {
        self.filters[mapping].as_ref()
    }

    /// Whether the Bloom filter is sure that no row with this key was committed before the call.
    pub async fn denies(&self, key: &MappedKey) -> bool {
        let Some(filter) = self.filter(key.mapping.index()) else {
            return false;
        };
        let denied = filter.lacks(&key.key)
            && self.barrier.pass(Need::Stream).await.streamed
            && filter.lacks(&key.key);
        key.mapping
            .metrics
            .add(&metrics::BLOOM_REJECTIONS, denied.into());
        denied
    }

    /// A load found no row, which tells how worn the Bloom filter is.
    pub fn note_absent_row(&self, mapping: &Mapping) {
        if let Some(filter) = self.filter(mapping.index()) {
            filter.note_absent_row();
        }
    }

    /// `listener` runs on the stream's thread, before any barrier that waits for the same change
    /// is passed. It must not block.
    pub fn listen(&self, listener: impl Fn(&Notice) + Send + 'static) {
        self.listeners.lock().push(Box::new(listener));
    }

    pub fn announce(&self, notice: &Notice) {
        for listener in &*self.listeners.lock() {
            listener(notice);
        }
    }
}
