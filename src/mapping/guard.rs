//! A mapping without `sql`: the application fills its keys, and Levee only guards them.

use std::time::Duration;

use super::keeping::jittered;
use super::pattern::Pattern;
use super::rules::{self, Rules};
use super::{Invalid, Settings};
use crate::metrics::MappingMetrics;

/// Long enough for a page to render, short enough to bear when nobody stores the value.
const DEFAULT_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Guard {
    pub(super) pattern: Pattern,
    pub name: String,
    pub(super) rules: Vec<Rules>,
    jitter: Option<Duration>,
    /// How long readers wait for the first of them to store the value.
    pub wait: Duration,
    pub metrics: &'static MappingMetrics,
}

impl Guard {
    /// The only settings that mean something without `sql`.
    pub const SETTINGS: [&str; 4] = ["key", "params", "jitter", "wait"];

    pub fn new(settings: Settings) -> Result<Self, Invalid> {
        let pattern = Pattern::parse(&settings.key).map_err(|message| Invalid {
            setting: "key",
            message,
        })?;
        Ok(Self {
            rules: rules::for_pattern(&pattern, settings.params)?,
            metrics: MappingMetrics::named(&settings.key),
            pattern,
            name: settings.key,
            jitter: settings.jitter,
            wait: settings.wait.unwrap_or(DEFAULT_WAIT),
        })
    }

    pub(super) fn accepts(&self, key: &[u8]) -> bool {
        let captures = self.pattern.captures(key);
        captures.is_some_and(|captures| rules::accept_all(&self.rules, key, &captures))
    }

    /// What an expiry that the application sets becomes.
    pub fn spread(&self, ttl: Duration) -> Duration {
        jittered(ttl, self.jitter.unwrap_or(ttl / 10))
    }
}
