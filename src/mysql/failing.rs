//! The keys whose latest loads failed, in fixed memory.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use quick_cache::sync::Cache;

use super::LoadError;

/// In an outage every key fails. The cache's policy then keeps those that fail most often.
const CAPACITY: usize = 512;
const LONGEST_KEY: usize = 1024;
const SHOWN_FOR: Duration = Duration::from_secs(600);

/// Failures of one key, with no success between them.
#[derive(Clone)]
pub struct Streak {
    pub failures: u64,
    pub last: Instant,
    pub error: LoadError,
}

pub(super) struct FailingKeys {
    streaks: Cache<Bytes, Streak>,
    /// Spares loads a lookup until one has failed.
    in_use: AtomicBool,
}

impl Default for FailingKeys {
    fn default() -> Self {
        Self {
            streaks: Cache::new(CAPACITY),
            in_use: AtomicBool::new(false),
        }
    }
}

impl FailingKeys {
    pub fn note_failure(&self, key: &[u8], error: &LoadError) {
        if key.len() <= LONGEST_KEY {
            self.in_use.store(true, Relaxed);
            let streak = Streak {
                failures: 1 + self.streaks.get(key).map_or(0, |it| it.failures),
                last: Instant::now(),
                error: error.clone(),
            };
            self.streaks.insert(Bytes::copy_from_slice(key), streak);
        }
    }

    pub fn note_success(&self, key: &[u8]) {
        if self.in_use.load(Relaxed) {
            self.streaks.remove(key);
        }
    }

    /// The longest streaks of more than one failure.
    pub fn worst(&self, count: usize) -> Vec<(Bytes, Streak)> {
        let mut all = Vec::from_iter(self.streaks.iter());
        all.retain(|(_, it)| it.failures > 1 && it.last.elapsed() < SHOWN_FOR);
        all.sort_by_key(|(_, it)| Reverse((it.failures, it.last)));
        all.truncate(count);
        all
    }
}
