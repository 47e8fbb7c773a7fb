//! The `[clients]` section.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de::Error};
use tokio_rustls::TlsAcceptor;

use crate::net::tls;
use crate::redis::Address;
use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Replies that a client may leave unread before Levee stops running its commands.
    #[serde(deserialize_with = "units::size")]
    pub max_unread: usize,
    /// Requests and replies that all clients together may hold. Past it, the largest holder is closed.
    #[serde(deserialize_with = "units::size")]
    pub max_buffered: usize,
    pub max_clients: NonZeroU32,
    /// Whether clients off loopback are refused while Redis needs no password.
    pub protected_mode: bool,
    /// The address given to Cluster clients; by default, the one that each of them connected to.
    #[serde(deserialize_with = "address")]
    pub announce: Option<Address>,
    /// A PEM certificate chain and key. With them, the listener speaks TLS only.
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    /// PEM certificates. With them, a client must present a certificate that they signed.
    pub tls_ca: Option<PathBuf>,
}

impl Settings {
    /// Reads the TLS files, if there are any.
    pub fn acceptor(&self) -> anyhow::Result<Option<TlsAcceptor>> {
        let cert_and_key = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let acceptor = |(cert, key)| tls::acceptor(cert, key, self.tls_ca.as_deref());
        cert_and_key.map(acceptor).transpose()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_unread: 256 << 20,
            max_buffered: 4 << 30,
            max_clients: const { NonZeroU32::new(50_000).unwrap() },
            protected_mode: true,
            announce: None,
            tls_cert: None,
            tls_key: None,
            tls_ca: None,
        }
    }
}

fn address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Address>, D::Error> {
    Address::parse(String::deserialize(input)?.trim())
        .filter(|address| !address.host.is_empty())
        .map(Some)
        .ok_or_else(|| Error::custom("write a host and a port, like \"cache.internal:6380\""))
}
