//! Refuses clients' requests that Redis should be spared. Levee's own work is never refused.

use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::{Link, Redis, Settings};
use crate::metrics;
use crate::resp::encode;

pub(super) struct Limits {
    max_in_flight: usize,
    rate: Option<DefaultDirectRateLimiter>,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let quota = settings.max_requests_per_second.map(Quota::per_second);
        Self {
            max_in_flight: settings.max_in_flight.get() as usize,
            rate: quota.map(RateLimiter::direct),
        }
    }
}

impl Redis {
    /// Whether one more request may go to the node behind `link`.
    #[inline]
    pub fn admit(&self, link: &Link) -> Result<(), Bytes> {
        if link.backlog() >= self.limits.max_in_flight {
            Err(refusal(
                "too many requests are waiting for this node (redis.max_in_flight)",
            ))
        } else if self
            .limits
            .rate
            .as_ref()
            .is_some_and(|rate| rate.check().is_err())
        {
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
