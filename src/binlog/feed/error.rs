//! Why the binlog cannot be followed, sorted by what the caller should do.

use std::fmt::Display;

use crate::mysql::Fault;

const WAY_OUT: &str = ". To do without the binlog, set invalidation = \"ttl\" under [mysql]";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FeedError {
    /// Try again.
    #[error("{0}")]
    Unreachable(String),
    /// The server answers but lacks something. The text has the fix.
    #[error("{0}")]
    Setup(String),
    /// The server cannot tell what happened after the position. Sweep, and start from the present.
    #[error("{0}")]
    PositionLost(String),
}

impl FeedError {
    /// `problem` says what is wrong and how to fix it. This adds the way out that is always open.
    pub(super) fn setup(problem: impl Display) -> Self {
        Self::Setup(format!("{problem}{WAY_OUT}"))
    }

    /// Its text without that way out.
    pub fn cause(&self) -> &str {
        let (Self::Unreachable(text) | Self::Setup(text) | Self::PositionLost(text)) = self;
        text.trim_end_matches(WAY_OUT)
    }
}

impl From<Fault> for FeedError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Mapping(problem) => Self::setup(problem),
            _ if fault.needs_a_new_config() => Self::Setup(fault.to_string()),
            _ if fault.is_access_denied() => Self::setup(fault),
            _ => Self::Unreachable(fault.to_string()),
        }
    }
}
