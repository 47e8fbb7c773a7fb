//! What the cache wants to hear of clients' hits and writes.

use std::rc::Rc;

use bytes::Bytes;

use super::{Cache, LocalCache};
use crate::command::Slot;

impl Cache {
    /// `None` unless a mapping has `local_cache`.
    #[inline]
    pub fn local(&self) -> Option<&LocalCache> {
        self.shared.local.as_deref()
    }

    #[inline]
    pub fn minds_hits(&self) -> bool {
        self.local().is_some() || !self.shared.ranked.is_empty()
    }

    /// False only for keys that have no copy. Takes no lock.
    #[inline]
    pub fn may_copy(&self, key: &[u8]) -> bool {
        self.shared.copied.iter().any(|it| it.may_match(key))
    }

    pub fn note_hit(&self, key: &[u8], was_local: bool) {
        if !was_local && self.may_copy(key) {
            self.shared.to_copy.add(key);
        }
        if self.shared.ranked.iter().any(|it| it.may_match(key)) {
            self.shared.recently_read.add(key);
        }
    }

    #[inline]
    pub fn minds_writes(&self) -> bool {
        self.local().is_some() || !self.mappings().guards().is_empty()
    }

    /// Call it when a write to `keys` has its reply, and before the client does: Redis's own
    /// invalidation comes on another connection, and may be later.
    pub fn note_written(self: &Rc<Self>, keys: Vec<Bytes>) {
        for key in keys {
            self.local().inspect(|local| local.evict(&key));
            // Only now: a lease dropped before the write would go to a reader that is waiting for it.
            if self.mappings().guard(&key).is_some() {
                let cache = self.clone();
                tokio::task::spawn_local(async move { cache.fence(Slot::of(&key), &[key]).await });
            }
        }
    }
}
