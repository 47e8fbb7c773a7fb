//! Why Redis gave no reply.

use std::io;
use std::time::Duration;

use bytes::Bytes;

use crate::resp::{MalformedReply, encode, reply};

/// The first word of an error that Levee makes up in place of Redis's reply.
pub const FAULT_CODE: &str = "REDISERR";

/// The texts name no address, because clients must not be led to a backend.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("the connection to Redis failed: {0}")]
    Io(#[from] io::Error),
    #[error("Redis closed the connection")]
    Closed,
    #[error("Redis did not answer within {}", humantime::format_duration(*.0))]
    Silent(Duration),
    #[error("a Redis node stayed silent, and has been declared failed")]
    GivenUp,
    #[error(transparent)]
    Malformed(#[from] MalformedReply),
    /// Redis's own error during the handshake, which clients get as it is.
    #[error("{}", reply::string(.0))]
    Refused(Bytes),
}

impl Fault {
    pub fn is_silence(&self) -> bool {
        matches!(self, Self::Silent(_) | Self::GivenUp)
    }

    pub fn reply(&self, sent: bool) -> Bytes {
        let fate = match self {
            Self::Refused(reply) => return reply.clone(),
            _ if sent => "the command may or may not have run",
            _ => "the command was not sent",
        };
        encode::error(format_args!("{FAULT_CODE} {self}; {fate}"))
    }
}
