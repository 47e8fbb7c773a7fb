//! The waiting side of the barrier.
//!
//! Requests gather in the next [`Round`]. Its position query is sent only once it has been closed,
//! so it covers every commit that had returned when any of them arrived.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::mapping::Mapping;
use crate::metrics;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Only that this proxy has heard of every change.
    Stream,
    /// Also that every primary has dropped the changed keys.
    Checkpoints,
}

/// What is sure about the commits that had returned before a wait began. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct Clearance {
    /// This proxy has read them from the stream.
    pub streamed: bool,
    /// For each mapping, whether Redis holds nothing that they made stale.
    pub vouched: Arc<[bool]>,
}

impl Clearance {
    #[inline]
    pub fn vouches_for(&self, mapping: &Mapping) -> bool {
        self.vouched.get(mapping.index()) == Some(&true)
    }

    #[inline]
    pub fn vouches_for_all(&self) -> bool {
        !self.vouched.is_empty() && !self.vouched.contains(&false)
    }
}

/// Requests that one position query serves.
pub struct Round {
    pub need: Need,
    waiters: watch::Sender<Clearance>,
}

impl Round {
    pub fn answer(self, clearance: Clearance) {
        self.waiters.send_replace(clearance);
    }
}

pub struct Barrier {
    /// The longest that a read waits.
    pub timeout: Duration,
    /// The longest that [`Self::sync`] waits.
    pub sync_timeout: Duration,
    next: Mutex<Option<Round>>,
    opened: Notify,
}

impl Barrier {
    /// Between the rounds of one [`Self::sync`].
    const SYNC_PAUSE: Duration = Duration::from_millis(20);

    pub fn new(timeout: Duration, sync_timeout: Duration) -> Self {
        Self {
            timeout,
            sync_timeout,
            next: Mutex::default(),
            opened: Notify::new(),
        }
    }

    pub async fn pass(&self, need: Need) -> Clearance {
        timeout(self.timeout, self.join(need))
            .await
            .unwrap_or_else(|_| {
                metrics::BARRIER_TIMEOUTS.add(1);
                Clearance::default()
            })
    }

    /// Waits until every mapping is vouched for, through sweeps and changes of follower.
    pub async fn sync(&self) -> bool {
        let vouched = async {
            while !self.join(Need::Checkpoints).await.vouches_for_all() {
                tokio::time::sleep(Self::SYNC_PAUSE).await;
            }
        };
        timeout(self.sync_timeout, vouched).await.is_ok()
    }

    async fn join(&self, need: Need) -> Clearance {
        let mut answer = {
            let mut next = self.next.lock();
            let round = next.get_or_insert_with(|| {
                self.opened.notify_one();
                let waiters = watch::Sender::default();
                Round { need, waiters }
            });
            round.need = round.need.max(need);
            round.waiters.subscribe()
        };
        // A round that is dropped unanswered leaves the default.
        answer.changed().await.ok();
        answer.borrow().clone()
    }

    /// Completes once somebody is waiting.
    pub async fn wanted(&self) {
        while self.next.lock().is_none() {
            self.opened.notified().await;
        }
    }

    /// Closes the round: whoever comes later waits for the next.
    pub fn take_round(&self) -> Option<Round> {
        self.next.lock().take()
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn a_round_serves_only_those_who_came_before_it_closed() {
        let barrier = Barrier::new(Duration::from_secs(60), Duration::ZERO);
        let mut first = pin!(barrier.pass(Need::Checkpoints));
        let mut second = pin!(barrier.pass(Need::Stream));
        assert!(poll!(&mut first).is_pending() && poll!(&mut second).is_pending());
        let round = barrier.take_round().unwrap();
        let mut late = pin!(barrier.pass(Need::Stream));
        assert!(poll!(&mut late).is_pending());

        assert_eq!(round.need, Need::Checkpoints);
        round.answer(Clearance {
            streamed: true,
            ..Clearance::default()
        });
        assert!(first.await.streamed && second.await.streamed);
        assert!(poll!(&mut late).is_pending());
        drop(barrier.take_round());
        assert!(!late.await.streamed);
    }
}
