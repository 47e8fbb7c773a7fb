//! For each key with a flight, the readers that have not boarded it yet.

use std::mem;

use bytes::Bytes;
use dashmap::{DashMap, Entry};
use foldhash::fast::RandomState;
use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;

use super::Loaded;
use crate::metrics::{COALESCED_READS, MISSES, MappingMetrics};
use crate::resp::encode;

pub(super) type Readers = SmallVec<[oneshot::Sender<Loaded>; 1]>;

#[derive(Default)]
pub(super) struct Flights(DashMap<Bytes, Readers, RandomState>);

impl Flights {
    /// Adds a reader. If the key has no flight, `start` makes one: a task of its own, so that it
    /// outlives any reader. Only a client's read comes with `metrics`.
    pub fn join<F: Future<Output = ()> + 'static>(
        &self,
        key: Bytes,
        metrics: Option<&MappingMetrics>,
        start: impl FnOnce() -> F,
    ) -> oneshot::Receiver<Loaded> {
        metrics.inspect(|it| it.add(&MISSES, 1));
        let (reader, answer) = oneshot::channel();
        match self.0.entry(key) {
            Entry::Occupied(mut waiting) => {
                metrics.inspect(|it| it.add(&COALESCED_READS, 1));
                waiting.get_mut().push(reader);
            }
            Entry::Vacant(none) => {
                none.insert(smallvec![reader]);
                tokio::task::spawn_local(start());
            }
        }
        answer
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&self, key: &Bytes) -> Readers {
        self.0
            .get_mut(key)
            .map(|mut waiting| mem::take(&mut *waiting))
            .unwrap_or_default()
    }

    pub fn put_back(&self, key: &Bytes, readers: Readers) {
        self.0
            .entry(key.clone())
            .or_default()
            .insert_many(0, readers);
    }

    /// Ends the key's flight unless readers are waiting. Returns whether it did.
    pub fn land(&self, key: &Bytes) -> bool {
        self.0
            .remove_if(key, |_, waiting| waiting.is_empty())
            .is_some()
    }
}

pub(super) async fn await_answer(answer: oneshot::Receiver<Loaded>) -> Loaded {
    let stopped = |_| Loaded::Failed(encode::error("DBERR Levee is shutting down"));
    answer.await.unwrap_or_else(stopped)
}

pub(super) fn answer_all(readers: Readers, answer: &Loaded) {
    for reader in readers {
        reader.send(answer.clone()).ok();
    }
}
