//! One load at a time per key in this process, for however many readers.
//!
//! A reader may only take an answer that was established after it joined: an earlier one could
//! predate a write that the reader has already seen acknowledged. So before each step that can
//! establish an answer, the flight boards those who are waiting. Whoever is left gets another round.

use std::rc::Rc;

use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::flights::{Readers, answer_all, await_answer};
use super::lease::{Claim, Lease, Stored, poll_pause};
use super::{Cache, Loaded};
use crate::mapping::MappedKey;
use crate::metrics::{self, Counter};
use crate::resp::{encode, reply};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Urgency {
    Reader,
    /// As urgent as a reader, since one is about to join, but it counts as no miss.
    Reload,
    /// For a process without readers, who would else wait behind all others.
    Background,
}

pub(super) async fn join(cache: &Rc<Cache>, key: MappedKey, urgency: Urgency) -> Loaded {
    let (name, metrics) = (
        key.key.clone(),
        (urgency == Urgency::Reader).then_some(key.mapping.metrics),
    );
    let start = || {
        Flight {
            cache: cache.clone(),
            key,
            urgency,
        }
        .run()
    };
    await_answer(cache.shared.flights.join(name, metrics, start)).await
}

struct Flight {
    cache: Rc<Cache>,
    key: MappedKey,
    urgency: Urgency,
}

impl Flight {
    async fn run(self) {
        loop {
            let mut aboard = Readers::new();
            let answer = self.round(&mut aboard).await;
            let landed = self.cache.shared.flights.land(&self.key.key);
            answer_all(aboard, &answer);
            if landed {
                return;
            }
        }
    }

    fn board(&self, aboard: &mut Readers) {
        aboard.extend(self.cache.shared.flights.take(&self.key.key));
    }

    async fn round(&self, aboard: &mut Readers) -> Loaded {
        if !self.cache.may_store(&self.key.mapping) {
            return Box::pin(self.load(None, aboard)).await;
        }
        let shared = &self.cache.shared;
        let lease = Lease::new(&self.cache.redis, &self.key.key, shared.settings.lease);
        // Enough for a holder to die at the last moment and another to load again.
        let longest_wait = 2 * shared.loader().longest_load() + shared.settings.lease;
        let start = Instant::now();
        let mut awaited = Bytes::new();
        loop {
            self.board(aboard);
            awaited = match lease.claim(&awaited).await {
                Claim::Granted => return self.load(Some(&lease), aboard).await,
                Claim::Unavailable(error) => {
                    self.count(&Stored::Failed(error), &metrics::FILLS);
                    return Box::pin(self.load(None, aboard)).await;
                }
                Claim::Filled(value) => return Loaded::Row(value),
                Claim::Occupied => return Loaded::Absent(None),
                Claim::NullMarker => {
                    self.cache.marker_credit.earn();
                    self.note(&metrics::NULL_HITS);
                    return Loaded::absent(&self.key);
                }
                Claim::HolderFailed(error) => return Loaded::Failed(error),
                Claim::HeldBy(_) if start.elapsed() > longest_wait => {
                    self.note(&metrics::REFUSED_LOADS);
                    return Loaded::Failed(encode::error(format_args!(
                        "DBBUSY mapping {}: another proxy has been loading this key for too long",
                        self.key.mapping.name()
                    )));
                }
                Claim::HeldBy(holder) => holder,
            };
            sleep(poll_pause(start.elapsed())).await;
        }
    }

    async fn load(&self, lease: Option<&Lease<'_>>, aboard: &mut Readers) -> Loaded {
        self.board(aboard);
        let (shared, is_background) = (&self.cache.shared, self.urgency == Urgency::Background);
        let query = async {
            match is_background {
                true => Box::pin(shared.loader().load_in_background(self.key.clone())).await,
                false => shared.loader().load(self.key.clone()).await,
            }
        };
        let result = Lease::hold_during(lease, query).await;
        let answer = Loaded::new(&self.key, &result);
        let mapping = &self.key.mapping;
        if let (Ok(None), Some(freshness)) = (&result, self.cache.freshness()) {
            freshness.note_absent_row(mapping);
        }
        let late = shared.flights.take(&self.key.key);
        let serves_late_readers = match (lease, result, &answer) {
            // The config was reloaded meanwhile, or the process is stopping.
            (Some(lease), ..) if shared.is_retired() => {
                lease.release().await;
                false
            }
            // Readers are not refused for what only background work was.
            (Some(lease), _, Loaded::Failed(_)) if is_background => {
                lease.release().await;
                false
            }
            // An error is never stale, and sharing it spares the database a wave of retries.
            (_, _, Loaded::Failed(error)) => {
                if let Some(lease) = lease {
                    lease.fail(error).await;
                }
                true
            }
            (Some(lease), Ok(Some(row)), _) => {
                let stored = lease.fill(&row, mapping.keeping().value_ttl()).await;
                // What overtook the load may be the application's own value, which must not be dropped.
                if mapping.keeping().max_keys.is_some() && !matches!(stored, Stored::Overtaken) {
                    shared.recently_filled.add(&self.key.key);
                }
                self.count(&stored, &metrics::FILLS)
            }
            (Some(lease), ..) => {
                let marked = lease.mark_absent(mapping.null_ttl()).await;
                match mapping.null_ttl().is_zero() {
                    true => matches!(marked, Stored::Yes),
                    false => self.count(&marked, &metrics::NULL_MARKERS),
                }
            }
            (None, ..) => false,
        };
        if serves_late_readers {
            aboard.extend(late);
        } else {
            shared.flights.put_back(&self.key.key, late);
        }
        answer
    }

    fn note(&self, counter: &Counter) {
        self.key.mapping.metrics.add(counter, 1);
    }

    /// Returns whether Redis accepted the fill.
    fn count(&self, stored: &Stored, successes: &Counter) -> bool {
        match stored {
            Stored::Yes => self.note(successes),
            Stored::Overtaken => self.note(&metrics::CANCELLED_FILLS),
            Stored::Failed(error) => {
                self.note(&metrics::FAILED_FILLS);
                if !reply::has_code(error, "TRYAGAIN") {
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
