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
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(1),
        }
    }
}
