//! Refuses clients' requests that Redis should be spared. Levee's own work is never refused.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::RwLock;

use super::{Link, Redis, Settings};
use crate::metrics;
use crate::resp::encode;

#[derive(Default)]
pub(super) struct Limits {
    max_in_flight: AtomicUsize,
    /// Spares requests the lock unless there is a rate.
    has_rate: AtomicBool,
    rate: RwLock<Option<DefaultDirectRateLimiter>>,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let limits = Self::default();
        limits.adopt(settings);
        limits
    }

    pub fn adopt(&self, settings: &Settings) {
        let quota = settings.max_requests_per_second.map(Quota::per_second);
        *self.rate.write() = quota.map(RateLimiter::direct);
        self.has_rate.store(quota.is_some(), Relaxed);
        self.max_in_flight
            .store(settings.max_in_flight.get() as usize, Relaxed);
    }

    fn is_over_rate(&self) -> bool {
        let rate = self.rate.read();
        rate.as_ref().is_some_and(|rate| rate.check().is_err())
    }
}

impl Redis {
    /// Whether one more request may go to the node behind `link`.
    #[inline]
    pub fn admit(&self, link: &Link) -> Result<(), Bytes> {
        if link.backlog() >= self.limits.max_in_flight.load(Relaxed) {
            Err(refusal(
                "too many requests are waiting for this node (redis.max_in_flight)",
            ))
        } else if self.limits.has_rate.load(Relaxed) && self.limits.is_over_rate() {
            Err(refusal("redis.max_requests_per_second is reached"))
        } else {
            Ok(())
        }
    }
}

#[cold]
fn refusal(cause: &str) -> Bytes {
    metrics::SHED_REQUESTS.add(1);
    encode::error(format_args!("REDISBUSY {cause}; the command was not sent"))
}
