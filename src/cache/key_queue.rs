//! Keys that workers hand to a background task.

use std::collections::HashSet;
use std::mem;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// A set with a bound: what comes while it is full is dropped.
pub(super) struct KeyQueue {
    keys: Mutex<HashSet<Bytes>>,
    capacity: usize,
    filled: Notify,
}

impl KeyQueue {
    pub fn new(capacity: usize) -> Self {
        Self {
            keys: Mutex::default(),
            capacity,
            filled: Notify::new(),
        }
    }

    pub fn add(&self, key: &[u8]) {
        let mut keys = self.keys.lock();
        if keys.len() < self.capacity && !keys.contains(key) {
            keys.insert(Bytes::copy_from_slice(key));
            if keys.len() == 1 {
                self.filled.notify_one();
            }
        }
    }

    /// Waits until there are keys. For one caller.
    pub async fn take(&self) -> HashSet<Bytes> {
        self.filled.notified().await;
        mem::take(&mut self.keys.lock())
    }
}
