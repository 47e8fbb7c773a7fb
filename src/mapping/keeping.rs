//! How long, and how many of, a mapping's values are kept.

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error, de::IntoDeserializer};

use super::{Invalid, Settings};
use crate::units;

/// The `ttl` setting: a duration, or `"never"`.
#[derive(Clone, Copy, Debug)]
pub struct Ttl(Option<Duration>);

impl Ttl {
    /// Takes the place of a setting that is wrong, so that the rest of its mapping can be checked.
    pub const STAND_IN: Self = Self(Some(Duration::from_secs(3600)));
}

impl<'de> Deserialize<'de> for Ttl {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let hint = "write a duration in quotes, such as \"1h\", or \"never\"";
        let text = String::deserialize(input).map_err(|_| Error::custom(hint))?;
        if text.eq_ignore_ascii_case("never") {
            return Ok(Self(None));
        }
        units::duration(text.into_deserializer()).map(|ttl| Self(Some(ttl)))
    }
}

#[derive(Debug)]
pub struct Keeping {
    /// `None` for values that never expire.
    pub ttl: Option<Duration>,
    jitter: Duration,
    pub refresh_ahead: bool,
    pub refresh_every: Option<Duration>,
    pub stale_if_error: Option<Duration>,
    pub max_keys: Option<NonZeroUsize>,
    pub local_cache: bool,
}

impl Keeping {
    pub(super) fn new(settings: &Settings) -> Result<Self, Invalid> {
        let invalid = |setting, message: &str| {
            Err(Invalid {
                setting,
                message: message.into(),
            })
        };
        let Some(Ttl(ttl)) = settings.ttl else {
            return invalid("", "the setting ttl is missing");
        };
        if ttl.is_none() && settings.jitter.is_some() {
            return invalid(
                "jitter",
                "values that never expire have no jitter; remove this",
            );
        }
        if settings.stale_if_error.is_some() && (ttl.is_none() || !settings.refresh_ahead) {
            return invalid(
                "stale_if_error",
                "this needs a ttl, and refresh_ahead left on",
            );
        }
        Ok(Self {
            ttl,
            jitter: settings.jitter.unwrap_or(ttl.unwrap_or_default() / 10),
            refresh_ahead: settings.refresh_ahead,
            refresh_every: settings.refresh_every,
            stale_if_error: settings.stale_if_error,
            max_keys: settings.max_keys,
            local_cache: settings.local_cache,
        })
    }

    /// The expiry for one write-back: `ttl` plus a fresh share of `jitter`.
    pub fn value_ttl(&self) -> Option<Duration> {
        self.ttl.map(|ttl| jittered(ttl, self.jitter))
    }
}

/// In whole milliseconds.
pub(super) fn jittered(ttl: Duration, jitter: Duration) -> Duration {
    let millis = |duration: Duration| duration.as_millis() as u64;
    Duration::from_millis(millis(ttl).saturating_add(fastrand::u64(..=millis(jitter))))
}
