//! Misses of keys that the application fills itself. One reader gets nil and the lease, and the
//! others wait for the value that it stores.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::flights::{answer_all, await_answer};
use super::lease::{Claim, Lease, poll_pause};
use super::{Cache, Loaded};
use crate::mapping::Guard;

/// Enough for the claims of one pipeline or MGET to be answered.
const GRACE: Duration = Duration::from_millis(20);
const REMEMBERED_GRANTS: usize = 16;

/// The leases that one connection was given lately.
///
/// Its replies are in order, so a read that waits holds back the SET that would end the wait, or
/// the nil that another client is waiting on. Such a read gives up early.
#[derive(Default)]
pub struct Grants {
    recent: RefCell<VecDeque<(Bytes, Instant)>>,
    granted: Notify,
}

impl Grants {
    fn add(&self, key: &[u8]) {
        let mut recent = self.recent.borrow_mut();
        recent.truncate(REMEMBERED_GRANTS - 1);
        recent.push_front((Bytes::copy_from_slice(key), Instant::now()));
        self.granted.notify_waiters();
    }

    async fn would_block_a_holder(&self, key: &Bytes, term: Duration) {
        let is_held = |(held, since): &(Bytes, Instant)| {
            since.elapsed() < if held == key { term } else { GRACE }
        };
        if !self.recent.borrow().iter().any(is_held) {
            self.granted.notified().await;
        }
        sleep(GRACE).await;
    }
}

impl Cache {
    pub(super) async fn read_guarded(
        self: &Rc<Self>,
        key: &Bytes,
        guard: &Guard,
        grants: &Grants,
    ) -> Loaded {
        let answer = self
            .shared
            .flights
            .join(key.clone(), Some(guard.metrics), || {
                fly(self.clone(), key.clone(), guard.wait)
            });
        let answer = tokio::select! {
            biased;
            answer = await_answer(answer) => answer,
            () = grants.would_block_a_holder(key, guard.wait) => Loaded::Absent(None),
            () = sleep(guard.wait) => Loaded::Absent(None),
        };
        if matches!(answer, Loaded::Absent(_)) {
            grants.add(key);
        }
        answer
    }
}

async fn fly(cache: Rc<Cache>, key: Bytes, term: Duration) {
    let (flights, start) = (&cache.shared.flights, Instant::now());
    while !flights.land(&key) {
        let mut aboard = flights.take(&key);
        aboard.retain(|reader| !reader.is_closed());
        if aboard.is_empty() {
            continue;
        }
        match Lease::new(&cache.redis, &key, term).claim(b"").await {
            Claim::Filled(value) => answer_all(aboard, &Loaded::Row(value)),
            claim @ (Claim::Granted | Claim::HeldBy(_)) => {
                if matches!(claim, Claim::Granted) {
                    aboard.remove(0).send(Loaded::Absent(None)).ok();
                }
                if !aboard.is_empty() {
                    flights.put_back(&key, aboard);
                    sleep(poll_pause(start.elapsed())).await;
                }
            }
            _ => answer_all(aboard, &Loaded::Absent(None)),
        }
    }
}
