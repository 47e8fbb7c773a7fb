//! The `[cache]` section.

use std::time::Duration;

use serde::Deserialize;

use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long a lease outlives a proxy that died holding it. A live holder keeps renewing it.
    #[serde(deserialize_with = "units::duration")]
    pub lease: Duration,
    /// The most memory for the copies of all mappings with `local_cache`.
    #[serde(deserialize_with = "units::size")]
    pub local_size: usize,
    pub when_redis_is_down: Outage,
    /// How long Redis's verdict on a login holds while Redis is down.
    #[serde(deserialize_with = "units::duration")]
    pub remember_logins: Duration,
}

/// What answers a mapped read while Redis can't.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outage {
    Database,
    Fail,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(1),
            local_size: 64 << 20,
            when_redis_is_down: Outage::Database,
            remember_logins: Duration::from_secs(15 * 60),
        }
    }
}
