//! The `[admin]` section.

use std::fmt;
use std::net::SocketAddr;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::units;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "units::socket_address")]
    pub listen: SocketAddr,
    /// For the status page, which shows key names.
    pub password: Option<Password>,
}

/// Kept as a digest, so that a comparison tells nothing of its length.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Password([u8; 32]);

impl Password {
    pub(super) fn is(&self, guess: &[u8]) -> bool {
        self.0.ct_eq(&Sha256::digest(guess)[..]).into()
    }
}

impl TryFrom<String> for Password {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.is_empty() {
            true => Err("it is empty; write a password, or remove the setting"),
            false => Ok(Self(Sha256::digest(text).into())),
        }
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Password(..)")
    }
}
