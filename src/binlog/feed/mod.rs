//! The database's side of following: from the binlog to the keys that each commit made stale.
//!
//! [`dump`] receives the events. [`decode`] reads them as transactions, and finds keys in their rows
//! by the [`catalog`] of tables that the mappings depend on. [`follow`] groups the transactions,
//! waits until they are readable, runs the [`lookups`] that they need and hands out [`Changes`].

mod catalog;
mod cell;
mod decode;
mod dump;
mod error;
mod follow;
mod found;
mod lexer;
mod link;
mod login;
mod lookups;
mod position;
pub mod preflight;
mod prerequisites;
mod probe;
mod producer;
mod scan;
mod statement;
mod values;
mod vouch;

use std::sync::Arc;

use bytes::Bytes;

use crate::mapping::Mappings;
use crate::mysql;
use follow::Follower;
use producer::Producer;

pub use error::FeedError;
pub use position::Position;
pub use probe::Probe;
pub use scan::KeyScan;

/// What some commits made stale. They are all readable by now.
#[derive(Clone, Debug)]
pub struct Changes {
    /// With these and all earlier changes applied, nothing that this covers is left to do.
    pub to: Position,
    /// Only the mappings that are affected.
    pub mappings: Vec<MappingChanges>,
}

#[derive(Clone, Debug)]
pub struct MappingChanges {
    /// Its [`Mapping::index`](crate::mapping::Mapping::index).
    pub mapping: usize,
    pub keys: Vec<Bytes>,
    /// Why any key of the mapping may have changed, or gained a row.
    pub sweep: Option<String>,
}

/// The changes after a position, in order. Dropping it closes its connections.
pub struct Feed(Producer<Changes>);

impl Feed {
    /// Returns once all that `from` covers is readable, and the server has agreed to send the rest.
    pub async fn open(
        settings: &mysql::Settings,
        mappings: Arc<Mappings>,
        from: Position,
    ) -> Result<Self, FeedError> {
        let follower = Follower::open(settings, mappings, from).await?;
        Ok(Self(Producer::spawn(|output| follower.run(output))))
    }

    /// The next group of commits; an empty one each second on a quiet server. After an error, open
    /// a new feed. Cancel-safe.
    pub async fn next(&mut self) -> Result<Changes, FeedError> {
        let ended = || FeedError::Unreachable("the binlog feed has ended".into());
        self.0.next().await?.ok_or_else(ended)
    }
}
