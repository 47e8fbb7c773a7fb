//! The `[binlog]` section.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;

use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long a strict read, or a Bloom filter's "absent", waits before the database is asked.
    #[serde(deserialize_with = "units::duration")]
    pub barrier_timeout: Duration,
    /// How long `LEVEE SYNC` waits.
    #[serde(deserialize_with = "units::duration")]
    pub sync_timeout: Duration,
    pub max_position_queries_per_second: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            barrier_timeout: Duration::from_millis(500),
            // Outlasts a change of follower.
            sync_timeout: Duration::from_secs(5),
            max_position_queries_per_second: const { NonZeroU32::new(2_000).unwrap() },
        }
    }
}
