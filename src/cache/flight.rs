//! One load at a time per key in this process, for however many readers.
//!
//! A reader may only take an answer that was established after it joined: an earlier one could
//! predate a write that the reader has already seen acknowledged. So before each step that can
//! establish an answer, the flight boards those who are waiting. Whoever is left gets another round.

use std::convert::Infallible;
use std::mem;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use dashmap::{DashMap, Entry};
use smallvec::{SmallVec, smallvec};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::lease::{Claim, Lease, Stored};
use super::{Cache, Loaded};
use crate::mapping::MappedKey;
use crate::metrics;
use crate::resp::{encode, reply};

/// Waiting for another proxy adds an eighth to the wait at most, within these bounds.
const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(20);
/// Two renewals in a row can be late before the lease lapses.
const RENEWALS_PER_TERM: u32 = 4;

type Readers = SmallVec<[oneshot::Sender<Loaded>; 1]>;

/// For each key with a flight, the readers that have not boarded yet.
pub(super) type Flights = DashMap<Bytes, Readers>;

pub(super) async fn join(cache: &Rc<Cache>, key: MappedKey) -> Loaded {
    metrics::MISSES.add(1);
    let (reader, answer) = oneshot::channel();
    match cache.shared.flights.entry(key.key.clone()) {
        Entry::Occupied(mut waiting) => {
            metrics::COALESCED_READS.add(1);
            waiting.get_mut().push(reader);
        }
        Entry::Vacant(none) => {
            none.insert(smallvec![reader]);
            // A task of its own, so that it outlives any reader.
            tokio::task::spawn_local(
                Flight {
                    cache: cache.clone(),
                    key,
                }
                .run(),
            );
        }
    }
    let stopped = |_| Loaded::Failed(encode::error("DBERR Levee is shutting down"));
    answer.await.unwrap_or_else(stopped)
}

struct Flight {
    cache: Rc<Cache>,
    key: MappedKey,
}

impl Flight {
    async fn run(self) {
        let flights = &self.cache.shared.flights;
        loop {
            let mut aboard = Readers::new();
            let answer = self.round(&mut aboard).await;
            let finished = flights.remove_if(&self.key.key, |_, waiting| waiting.is_empty());
            for reader in aboard {
                reader.send(answer.clone()).ok();
            }
            if finished.is_some() {
                return;
            }
        }
    }

    fn with_waiting<T>(&self, action: impl FnOnce(&mut Readers) -> T) -> T {
        let waiting = self.cache.shared.flights.get_mut(&self.key.key);
        action(&mut waiting.expect("only the flight removes its entry"))
    }

    fn board(&self, aboard: &mut Readers) {
        aboard.extend(self.with_waiting(mem::take));
    }

    async fn round(&self, aboard: &mut Readers) -> Loaded {
        if !self.cache.may_store(&self.key.mapping) {
            return self.load(None, aboard).await;
        }
        let shared = &self.cache.shared;
        let lease = Lease::new(&self.cache.redis, &self.key.key, shared.settings.lease);
        // Enough for a holder to die at the last moment and another to load again.
        let longest_wait = 2 * shared.loader.longest_load() + shared.settings.lease;
        let start = Instant::now();
        let mut awaited = Bytes::new();
        loop {
            self.board(aboard);
            awaited = match lease.claim(&awaited).await {
                Claim::Granted => return self.load(Some(&lease), aboard).await,
                Claim::Unavailable(error) => {
                    self.count(&Stored::Failed(error));
                    return self.load(None, aboard).await;
                }
                Claim::Filled(value) => return Loaded::Row(value),
                Claim::Occupied => return Loaded::Absent(None),
                Claim::NullMarker => {
                    metrics::NULL_HITS.add(1);
                    return Loaded::absent(&self.key);
                }
                Claim::HolderFailed(error) => return Loaded::Failed(error),
                Claim::HeldBy(_) if start.elapsed() > longest_wait => {
                    metrics::REFUSED_LOADS.add(1);
                    return Loaded::Failed(encode::error(format_args!(
                        "DBBUSY mapping {}: another proxy has been loading this key for too long",
                        self.key.mapping.name()
                    )));
                }
                Claim::HeldBy(holder) => holder,
            };
            sleep((start.elapsed() / 8).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
        }
    }

    async fn load(&self, lease: Option<&Lease<'_>>, aboard: &mut Readers) -> Loaded {
        self.board(aboard);
        let result = tokio::select! {
            biased;
            result = self.cache.shared.loader.load(self.key.clone()) => result,
            never = self.keep_renewing(lease) => match never {},
        };
        let answer = Loaded::new(&self.key, &result);
        let mapping = &self.key.mapping;
        if let (Ok(None), Some(freshness)) = (&result, self.cache.freshness()) {
            freshness.note_absent_row(mapping);
        }
        let late = self.with_waiting(mem::take);
        let serves_late_readers = match (lease, result, &answer) {
            // An error is never stale, and sharing it spares the database a wave of retries.
            (_, _, Loaded::Failed(error)) => {
                if let Some(lease) = lease {
                    lease.fail(error).await;
                }
                true
            }
            (Some(lease), Ok(Some(row)), _) => {
                self.count(&lease.fill(&row, mapping.keeping().value_ttl()).await)
            }
            (Some(lease), ..) => self.count(&lease.mark_absent(mapping.null_ttl()).await),
            (None, ..) => false,
        };
        if serves_late_readers {
            aboard.extend(late);
        } else {
            self.with_waiting(|waiting| waiting.extend(late));
        }
        answer
    }

    async fn keep_renewing(&self, lease: Option<&Lease<'_>>) -> Infallible {
        if let Some(lease) = lease {
            loop {
                sleep(self.cache.shared.settings.lease / RENEWALS_PER_TERM).await;
                if matches!(Box::pin(lease.renew()).await, Stored::Overtaken) {
                    break;
                }
            }
        }
        std::future::pending().await
    }

    /// Returns whether Redis accepted the fill.
    fn count(&self, stored: &Stored) -> bool {
        static WARNED: AtomicBool = AtomicBool::new(false);
        match stored {
            Stored::Yes => {
                metrics::FILLS.add(1);
                WARNED.store(false, Ordering::Relaxed);
            }
            Stored::Overtaken => metrics::CANCELLED_FILLS.add(1),
            Stored::Failed(error) => {
                metrics::FAILED_FILLS.add(1);
                if !reply::has_code(error, "TRYAGAIN") && !WARNED.swap(true, Ordering::Relaxed) {
                    let mapping = self.key.mapping.name();
                    tracing::warn!(
                        mapping,
                        "rows are served but not stored: {}",
                        reply::string(error)
                    );
                }
            }
        }
        matches!(stored, Stored::Yes)
    }
}
