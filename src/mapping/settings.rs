//! A `[[mapping]]` section.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::rules::Rules;
use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub key: String,
    pub sql: String,
    #[serde(default)]
    pub rows: Rows,
    #[serde(deserialize_with = "units::duration")]
    pub ttl: Duration,
    /// The most that is added to `ttl` at random; a tenth of it by default.
    #[serde(default, deserialize_with = "some_duration")]
    pub jitter: Option<Duration>,
    #[serde(
        default = "default_null_ttl",
        deserialize_with = "units::duration_or_zero"
    )]
    pub null_ttl: Duration,
    /// Sent instead of nil for an absent row.
    pub null_value: Option<String>,
    #[serde(default)]
    pub params: BTreeMap<String, Rules>,
}

/// How many rows make one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rows {
    #[default]
    One,
    Many,
}

fn default_null_ttl() -> Duration {
    Duration::from_secs(30)
}

fn some_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    units::duration_or_zero(input).map(Some)
}
