//! A limit on queries per second.

use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::Mutex;
use tokio::time::sleep;

/// The lock serves its waiters in order, so none is overtaken.
pub struct Pacer(Mutex<DefaultDirectRateLimiter>);

impl Pacer {
    /// The limiter counts whole nanoseconds.
    const FASTEST: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

    pub fn new(rate: NonZeroU32) -> Self {
        let quota = Quota::per_second(rate.min(Self::FASTEST)).allow_burst(Self::burst(rate));
        Self(RateLimiter::direct(quota).into())
    }

    /// How many may go at once: a tenth of a second's, so that no second holds much more than `rate`.
    pub(super) fn burst(rate: NonZeroU32) -> NonZeroU32 {
        NonZeroU32::new(rate.get() / 10).unwrap_or(NonZeroU32::MIN)
    }

    /// Waits until the rate allows one more query.
    pub async fn wait(&self) {
        let limiter = self.0.lock().await;
        while let Err(early) = limiter.check() {
            sleep(early.wait_time_from(limiter.clock().now())).await;
        }
    }
}
