//! Reloads hot keys before they expire. Each has a task that sleeps until it is due.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::sleep;

use crate::cache::Cache;
use crate::cache::flight::Urgency;
use crate::cache::refresh::{Occasion, Refreshed};
use crate::mapping::{MappedKey, Resolution};

/// A refresh starts with a third of the ttl left, but no earlier than a slow load needs.
const LEAD_SHARE: u32 = 3;
const LONGEST_LEAD: Duration = Duration::from_secs(5);
/// A key that nobody has read for this long, or for half its ttl, is left to expire.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// An expiry can be changed at any time, so even a distant one is checked this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(2);
const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

pub(super) async fn run(cache: Rc<Cache>) {
    // The table may forget a key and announce it again while its task still sleeps.
    let followed = Rc::new(RefCell::new(HashSet::<Bytes>::new()));
    loop {
        for key in cache.shared.hot.newly_hot().await {
            let key = match cache.mappings().resolve(&key) {
                Resolution::Mapped(key) => key,
                Resolution::Outside => continue,
                Resolution::Unchecked => {
                    cache.shared.hot.let_go(&key);
                    continue;
                }
            };
            let keeping = key.mapping.keeping();
            if let (Some(ttl), true) = (keeping.ttl, keeping.refresh_ahead)
                && followed.borrow_mut().insert(key.key.clone())
            {
                let (cache, followed) = (cache.clone(), followed.clone());
                tokio::task::spawn_local(async move {
                    follow(&cache, &key, ttl).await;
                    followed.borrow_mut().remove(&key.key);
                    cache.shared.hot.let_go(&key.key);
                });
            }
        }
    }
}

async fn follow(cache: &Cache, key: &MappedKey, ttl: Duration) {
    let lead = (ttl / LEAD_SHARE).min(LONGEST_LEAD);
    while cache
        .shared
        .hot
        .is_hot(&key.key, (ttl / 2).min(LONGEST_SILENCE))
    {
        let pause = match cache.refresh(key, Occasion::Expiring(lead)).await {
            Refreshed::NotDue(left) if left > lead => left - lead,
            Refreshed::Done => ttl - lead,
            Refreshed::NotDue(_) | Refreshed::NotNow => lead / 2,
        };
        sleep(pause.clamp(SHORTEST_SLEEP, LONGEST_SLEEP)).await;
    }
}

/// Reloads the hot keys among those that the binlog has invalidated.
pub(super) async fn reload_invalidated(cache: Rc<Cache>) {
    loop {
        let keys = cache.shared.to_reload.take().await;
        futures_util::future::join_all(
            keys.iter()
                .map(|key| cache.load_unasked(key, Urgency::Reload)),
        )
        .await;
    }
}

impl crate::cache::Shared {
    /// Call it once `key` has been deleted from Redis because its row changed.
    pub(in crate::cache) fn reload_if_hot(&self, key: &[u8]) {
        if self.hot.is_hot(key, LONGEST_SILENCE) {
            self.to_reload.add(key);
        }
    }
}
