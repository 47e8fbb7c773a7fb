//! The `[mysql]` section.

use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use serde::Deserialize;

use super::MysqlUrl;
use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub url: MysqlUrl,
    #[serde(default)]
    pub invalidation: Invalidation,
    /// How long a load may take once it has left the queue, connecting included.
    #[serde(default = "two_seconds", deserialize_with = "units::duration")]
    pub timeout: Duration,
    /// A load that takes this long counts as a failure for the circuit breaker, though it is served.
    #[serde(default, deserialize_with = "units::some_duration")]
    pub slow_query: Option<Duration>,
    /// The most connections that run loads. One more reads the schema.
    #[serde(default = "default_connections")]
    pub max_connections: NonZeroU16,
    #[serde(default = "default_rate")]
    pub max_queries_per_second: NonZeroU32,
    /// The most keys that may wait for a connection.
    #[serde(default = "default_queued")]
    pub max_queued: NonZeroU32,
    #[serde(default = "two_seconds", deserialize_with = "units::duration")]
    pub queue_timeout: Duration,
    /// The largest value, and so the most that one query's results may hold in memory.
    #[serde(default = "default_value_size", deserialize_with = "units::size")]
    pub max_value_size: usize,
}

impl Settings {
    pub fn follows_binlog(&self) -> bool {
        self.invalidation == Invalidation::Binlog
    }
}

/// How values leave the cache when their rows change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Invalidation {
    /// As soon as the binlog shows the change.
    #[default]
    Binlog,
    /// By expiry, and by the application's own DEL.
    Ttl,
}

impl TryFrom<String> for Invalidation {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match &*text {
            "ttl" => Ok(Self::Ttl),
            "binlog" => Ok(Self::Binlog),
            _ => Err("write \"binlog\" or \"ttl\""),
        }
    }
}

fn two_seconds() -> Duration {
    Duration::from_secs(2)
}

fn default_connections() -> NonZeroU16 {
    const { NonZeroU16::new(8).unwrap() }
}

/// Enough for the cold start of a mapping that cannot be batched.
fn default_rate() -> NonZeroU32 {
    const { NonZeroU32::new(10_000).unwrap() }
}

/// About what batched loads get through within the queue's timeout.
fn default_queued() -> NonZeroU32 {
    const { NonZeroU32::new(100_000).unwrap() }
}

fn default_value_size() -> usize {
    32 << 20
}
