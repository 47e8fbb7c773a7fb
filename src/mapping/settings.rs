//! A `[[mapping]]` section.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::keeping::Ttl;
use super::rules::Rules;
use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub key: String,
    /// Without it, the application fills the keys.
    pub sql: Option<String>,
    #[serde(default)]
    pub rows: Rows,
    pub ttl: Option<Ttl>,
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
    /// Whether a Bloom filter answers for absent rows.
    #[serde(default)]
    pub bloom: bool,
    #[serde(default)]
    pub consistency: Consistency,
    #[serde(default)]
    pub params: BTreeMap<String, Rules>,
    /// By table, what to do about changes that the SQL does not tie to keys.
    #[serde(default)]
    pub changes: BTreeMap<String, String>,
    #[serde(default = "yes")]
    pub refresh_ahead: bool,
    #[serde(default, deserialize_with = "units::some_duration")]
    pub refresh_every: Option<Duration>,
    #[serde(default, deserialize_with = "units::some_duration")]
    pub stale_if_error: Option<Duration>,
    pub max_keys: Option<NonZeroUsize>,
    #[serde(default)]
    pub local_cache: bool,
    #[serde(default, deserialize_with = "units::some_duration")]
    pub wait: Option<Duration>,
}

/// How many rows make one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rows {
    #[default]
    One,
    Many,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Consistency {
    /// A read may see the older row for a moment after COMMIT has returned.
    #[default]
    Eventual,
    /// It never does.
    Strict,
}

fn yes() -> bool {
    true
}

fn default_null_ttl() -> Duration {
    Duration::from_secs(30)
}

fn some_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    units::duration_or_zero(input).map(Some)
}
