//! What all threads share of the cache.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::flights::Flights;
use super::hot::HotKeys;
use super::key_queue::KeyQueue;
use super::local::LocalCache;
use super::{Freshness, Notice, Settings};
use crate::mapping::{Mapping, Mappings};
use crate::mysql::Loader;
use crate::redis::Logins;

/// The bounds on what waits for the background tasks, which drain it many times a second.
const KEYS_TO_COPY: usize = 2048;
const KEYS_TO_RELOAD: usize = 4096;
const READS_TO_RANK: usize = 16 << 10;
/// A fill that is dropped here escapes `max_keys` until it expires, so there is ample room.
const FILLS_TO_RANK: usize = 1 << 20;

pub struct Shared {
    pub(super) settings: Settings,
    pub(super) mappings: Arc<Mappings>,
    /// `None` if no mapping has `sql`.
    loader: Option<Loader>,
    pub(super) flights: Flights,
    /// `None` unless the binlog is followed.
    pub(super) freshness: Option<Arc<Freshness>>,
    pub(super) hot: Arc<HotKeys>,
    pub(super) logins: Arc<Logins>,
    /// `None` unless a mapping has `local_cache`.
    pub(super) local: Option<Arc<LocalCache>>,
    /// The mappings with `local_cache`, and those with `max_keys`.
    pub(super) copied: Vec<Arc<Mapping>>,
    pub(super) ranked: Vec<Arc<Mapping>>,
    pub(super) to_copy: KeyQueue,
    pub(super) to_reload: KeyQueue,
    pub(super) recently_read: KeyQueue,
    pub(super) recently_filled: KeyQueue,
    retired: AtomicBool,
}

impl Shared {
    pub fn new(
        settings: Settings,
        mappings: Arc<Mappings>,
        loader: Option<Loader>,
        freshness: Option<Arc<Freshness>>,
    ) -> Self {
        let those = |wanted: fn(&Mapping) -> bool| {
            mappings
                .all()
                .iter()
                .filter(|it| wanted(it))
                .cloned()
                .collect::<Vec<_>>()
        };
        let (copied, ranked) = (
            those(|it| it.keeping().local_cache),
            those(|it| it.keeping().max_keys.is_some()),
        );
        Self {
            local: (!copied.is_empty()).then(|| LocalCache::new(settings.local_size).into()),
            logins: Logins::new(settings.remember_logins).into(),
            copied,
            ranked,
            settings,
            mappings,
            loader,
            flights: Flights::default(),
            freshness,
            hot: Arc::default(),
            to_copy: KeyQueue::new(KEYS_TO_COPY),
            to_reload: KeyQueue::new(KEYS_TO_RELOAD),
            recently_read: KeyQueue::new(READS_TO_RANK),
            recently_filled: KeyQueue::new(FILLS_TO_RANK),
            retired: AtomicBool::new(false),
        }
    }

    pub fn hot_keys(&self) -> &Arc<HotKeys> {
        &self.hot
    }

    /// From now on, rows are served but never stored: their mappings may no longer be in force.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::SeqCst);
        self.local.iter().for_each(|local| local.clear());
    }

    /// Takes over what stays true whatever the mappings: Redis's verdicts on logins.
    pub fn after(mut self, previous: Option<&Self>) -> Self {
        if let Some(previous) = previous {
            self.logins = previous.logins.clone();
        }
        self
    }

    pub fn is_loading(&self) -> bool {
        !self.flights.is_empty()
    }

    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::SeqCst)
    }

    pub(super) fn loader(&self) -> &Loader {
        self.loader
            .as_ref()
            .expect("only a mapping with sql has loads")
    }

    /// Evicts before the barrier is passed, so that a strict read may use the local cache.
    pub(super) fn take_notice(&self, notice: &Notice) {
        match *notice {
            Notice::Changed { mapping, keys } => {
                let reloads = self.mappings.all()[mapping].keeping().refresh_ahead;
                for key in keys {
                    self.local.iter().for_each(|local| local.evict(key));
                    if reloads {
                        self.reload_if_hot(key);
                    }
                }
            }
            Notice::Swept => self.local.iter().for_each(|local| local.clear()),
        }
    }
}
