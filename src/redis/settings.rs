//! The `[redis]` section.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use tokio_rustls::TlsConnector;

use super::RedisUrl;
use crate::net::tls;
use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub url: RedisUrl,
    /// How long a node may stay silent while it owes a reply.
    #[serde(default = "default_timeout", deserialize_with = "units::duration")]
    pub timeout: Duration,
    /// Requests that may await their replies on one connection. More are refused.
    #[serde(default = "default_max_in_flight")]
    pub max_in_flight: NonZeroU32,
    pub max_requests_per_second: Option<NonZeroU32>,
    /// PEM certificates to trust in place of the system's.
    pub tls_ca: Option<PathBuf>,
    /// A PEM certificate chain and key, for a Redis that asks its clients for one.
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
}

impl Settings {
    /// Reads the TLS files, if the URL asks for TLS.
    pub fn connector(&self) -> anyhow::Result<Option<TlsConnector>> {
        let cert_and_key = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let connector = || tls::connector(self.tls_ca.as_deref(), cert_and_key);
        self.url.tls.then(connector).transpose()
    }
}

fn default_timeout() -> Duration {
    Duration::from_secs(3)
}

/// A fraction of a second's work for one node.
fn default_max_in_flight() -> NonZeroU32 {
    const { NonZeroU32::new(200_000).unwrap() }
}

impl From<RedisUrl> for Settings {
    fn from(url: RedisUrl) -> Self {
        Self {
            url,
            timeout: default_timeout(),
            max_in_flight: default_max_in_flight(),
            max_requests_per_second: None,
            tls_ca: None,
            tls_cert: None,
            tls_key: None,
        }
    }
}
