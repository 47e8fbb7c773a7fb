//! Finds the most-read keys by sampling, in fixed memory.

mod sampler;
mod table;

use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::sampler::Sampler;
use self::table::Table;

/// Keeps the table's memory fixed. Longer keys are rare, and are simply never hot.
const LONGEST_KEY: usize = 1024;

/// What all workers have sampled.
#[derive(Default)]
pub struct HotKeys {
    table: Mutex<Table>,
    newly_hot: Notify,
}

impl HotKeys {
    /// Counts one sample that stands for `reads` reads.
    pub fn record(&self, key: &[u8], reads: u32, is_mapped: bool) {
        if key.len() <= LONGEST_KEY
            && self
                .table
                .lock()
                .record(key, reads, is_mapped, Instant::now())
        {
            self.newly_hot.notify_one();
        }
    }

    /// The `count` most-read keys, with their reads per second.
    pub fn top(&self, count: usize) -> Vec<(Bytes, f64)> {
        self.table.lock().top(count, Instant::now())
    }

    /// Whether `key` is read often, and was read within the last `recently`.
    pub(super) fn is_hot(&self, key: &[u8], recently: Duration) -> bool {
        self.table.lock().is_hot(key, recently, Instant::now())
    }

    /// Mapped keys that have turned hot. One comes again only after [`Self::let_go`].
    pub(super) async fn newly_hot(&self) -> Vec<Bytes> {
        self.newly_hot.notified().await;
        self.table.lock().take_newly_hot()
    }

    pub(super) fn let_go(&self, key: &[u8]) {
        self.table.lock().let_go(key);
    }
}
