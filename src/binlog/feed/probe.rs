//! Asking the server where it is, and waiting for commits to become readable.
//!
//! Both servers send a transaction to replicas before they commit it in the storage engine. A key
//! that is deleted in between would be filled again with the old row.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::link::Link;
use super::{FeedError, Position, prerequisites};
use crate::mysql::{Settings, cell, text};

/// Longer than semi-synchronous replication holds a commit back by default.
const READABLE_LIMIT: Duration = Duration::from_secs(15);
/// A name that stays prepared for this long has been used again for another XA transaction.
const XA_LIMIT: Duration = Duration::from_secs(1);
/// A commit is nearly always readable by the time that this many questions have been answered.
const EAGER_POLLS: u32 = 3;
const LONGEST_PAUSE_MILLIS: u32 = 20;

/// A place in one server's binlog files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Offset {
    pub file: u64,
    pub byte: u64,
}

impl Offset {
    /// `file` is a name such as `binlog.000007`.
    pub fn new(file: &str, byte: u64) -> Option<Self> {
        let file = file.rsplit('.').next()?.parse().ok()?;
        Some(Self { file, byte })
    }
}

/// One connection, opened when first needed. Its calls may be cancelled.
pub struct Probe {
    pub(super) link: Link,
}

impl Probe {
    pub fn new(settings: &Settings) -> Self {
        Self {
            link: Link::new(Arc::new(settings.clone())),
        }
    }

    /// Covers every transaction that is readable or whose COMMIT has returned, and perhaps some
    /// that are about to be. A feed reaches it without further writes.
    pub async fn current(&mut self) -> Result<Position, FeedError> {
        if self.link.is_mariadb().await? {
            return parse(&self.link.value("SELECT @@global.gtid_binlog_pos").await?);
        }
        // A transaction is readable a moment before it moves from the owned to the executed. Those
        // of other servers are left out: a replica owns them from their start, and may roll back.
        let sql = "SELECT @@global.gtid_owned, @@global.gtid_executed, @@global.server_uuid";
        let rows = self.link.ask(sql).await?;
        let [owned, executed, uuid] =
            [0, 1, 2].map(|at| rows.iter().map(|it| text(it, at)).collect::<String>());
        let own = (owned.split(',').map(str::trim)).filter(|set| set.starts_with(&uuid));
        let without_thread = |part| str::split(part, '#').next().unwrap_or_default();
        let own = own.map(|set| {
            set.split(':')
                .map(without_thread)
                .collect::<Vec<_>>()
                .join(":")
        });
        parse(&own.chain([executed]).collect::<Vec<_>>().join(","))
    }

    /// Like [`Self::current`], but returns only when all that it covers is readable. This is the
    /// position to start a feed from: whatever is read afterwards is at least as new.
    pub async fn settled(&mut self) -> Result<Position, FeedError> {
        let position = self.current().await?;
        let mut end = Offset::default();
        if self.link.is_mariadb().await? {
            let status = prerequisites::binlog_status(&mut self.link).await?;
            end = offset(&text(&status, 0), &text(&status, 1))?;
        }
        self.await_readable(&position, end).await?;
        Ok(position)
    }

    /// Waits until a new query sees a transaction: by `position` on MySQL, and on MariaDB by any
    /// `offset` past its start, since the offset of a snapshot moves by whole transactions.
    pub(super) async fn await_readable(
        &mut self,
        position: &Position,
        offset: Offset,
    ) -> Result<(), FeedError> {
        let mut polls = Polls::until(READABLE_LIMIT);
        while !self.is_readable(position, offset).await? {
            if !polls.pause().await {
                return Err(FeedError::Unreachable(format!(
                    "the commits up to {position} are in the binlog, but were not readable after {}",
                    humantime::format_duration(READABLE_LIMIT)
                )));
            }
        }
        Ok(())
    }

    async fn is_readable(
        &mut self,
        position: &Position,
        wanted: Offset,
    ) -> Result<bool, FeedError> {
        if !self.link.is_mariadb().await? {
            let seconds = (self.link.settings.timeout / 2).as_secs_f64().max(0.001);
            let set = position.native();
            let wait = format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{set}', {seconds:.3})");
            return Ok(self.link.value(&wait).await? == "0");
        }
        let rows = self
            .link
            .ask("SHOW STATUS LIKE 'binlog_snapshot_%'")
            .await?;
        let [file, byte] = [0, 1].map(|at| rows.get(at).map(|it| text(it, 1)).unwrap_or_default());
        Ok(offset(&file, &byte)? >= wanted)
    }

    /// MariaDB moves its snapshot past an XA COMMIT before the engine commits. `names` are in hex.
    pub(super) async fn await_xa_commits(&mut self, names: &[String]) -> Result<(), FeedError> {
        if names.is_empty() || !self.link.is_mariadb().await? {
            return Ok(());
        }
        let mut polls = Polls::until(XA_LIMIT);
        loop {
            let rows = self.link.ask("XA RECOVER").await?;
            let is_awaited = |row| names.contains(&hex::encode(cell(row, 3).unwrap_or_default()));
            if !rows.iter().any(is_awaited) || !polls.pause().await {
                return Ok(());
            }
        }
    }
}

/// Paces a repeated question: not at all at first, then more and more.
struct Polls {
    count: u32,
    deadline: Instant,
}

impl Polls {
    fn until(limit: Duration) -> Self {
        let deadline = Instant::now() + limit;
        Self { count: 0, deadline }
    }

    /// False once the time is up.
    async fn pause(&mut self) -> bool {
        self.count += 1;
        if let Some(late) = self.count.checked_sub(EAGER_POLLS) {
            let millis = (late / 8).min(LONGEST_PAUSE_MILLIS);
            sleep(Duration::from_micros(1) + Duration::from_millis(millis.into())).await;
        }
        Instant::now() < self.deadline
    }
}

fn parse(text: &str) -> Result<Position, FeedError> {
    text.parse().map_err(FeedError::setup)
}

fn offset(file: &str, byte: &str) -> Result<Offset, FeedError> {
    let offset = byte.parse().ok().and_then(|byte| Offset::new(file, byte));
    offset.ok_or_else(|| FeedError::setup("the server does not tell its place in the binlog"))
}
