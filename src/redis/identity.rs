//! The state that a connection to Redis carries.

use bytes::Bytes;

use super::Credentials;
use crate::resp::{Protocol, encode};

/// Clients with equal identities can share a connection. The default is a new connection's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub credentials: Option<Credentials>,
    pub protocol: Protocol,
    pub database: u32,
    /// Set by CLIENT NO-TOUCH.
    pub no_touch: bool,
}

impl Identity {
    /// The commands that turn a connection with the identity `old` into one with this identity.
    pub fn commands_from(&self, old: &Self) -> Vec<Bytes> {
        let mut commands = Vec::new();
        if self.credentials != old.credentials {
            commands.extend(self.credentials.iter().map(Credentials::auth_command));
        }
        if self.protocol != old.protocol {
            commands.push(encode::strings([
                "HELLO",
                &(self.protocol as u8).to_string(),
            ]));
        }
        if self.database != old.database {
            commands.push(encode::strings(["SELECT", &self.database.to_string()]));
        }
        if self.no_touch != old.no_touch {
            let switch = if self.no_touch { "ON" } else { "OFF" };
            commands.push(encode::strings(["CLIENT", "NO-TOUCH", switch]));
        }
        commands
    }

    pub fn user(&self) -> Bytes {
        let named = self
            .credentials
            .as_ref()
            .and_then(|login| login.user.clone());
        named.unwrap_or(Bytes::from_static(b"default"))
    }
}

impl Credentials {
    fn auth_command(&self) -> Bytes {
        let login = self.user.iter().chain([&self.password]);
        encode::strings([&Bytes::from_static(b"AUTH")].into_iter().chain(login))
    }
}
