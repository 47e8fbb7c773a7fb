//! Reading events as transactions, and collecting what each makes stale. No I/O.

mod event;
mod rows;
mod tables;
mod xa;

use std::mem::take;
use std::sync::Arc;

use mysql_async::binlog::events::Event;

use super::catalog::Catalog;
use super::found::{Found, GROUP_KEYS};
use super::position::Gtid;
use super::prerequisites::Server;
use super::probe::Offset;
use super::statement::Statement;
use super::{FeedError, Position};
use crate::mapping::{Mappings, TableName};
use event::{Frame, Meaning};
use tables::{Tables, is_among};
use xa::Prepared;

/// What has been read since the last group.
#[derive(Default)]
pub struct Group {
    pub found: Found,
    /// Covers the transactions that have been read to their end.
    pub reached: Position,
    /// These two also cover one that has given some of its keys. They must be readable first.
    pub seen: Position,
    pub offset: Offset,
    /// The names of the XA transactions that were committed, in hex.
    pub xa_commits: Vec<String>,
}

struct Transaction {
    gtid: Gtid,
    frame: Frame,
    /// Just past its start.
    offset: Offset,
    xa_name: String,
}

pub struct Decoder {
    mappings: Arc<Mappings>,
    tables: Tables,
    prepared: Prepared,
    offset: Offset,
    open: Option<Transaction>,
    /// What the open transaction has made stale so far.
    found: Found,
    group: Group,
    has_news: bool,
    /// Heartbeats and commits so far.
    signs_of_life: u64,
}

impl Decoder {
    pub fn new(mappings: Arc<Mappings>, server: Server, catalog: Catalog, from: Position) -> Self {
        Self {
            mappings,
            tables: Tables::new(server, catalog),
            prepared: Prepared::default(),
            offset: Offset::default(),
            open: None,
            found: Found::default(),
            group: Group {
                reached: from.clone(),
                seen: from,
                ..Group::default()
            },
            has_news: false,
            signs_of_life: 0,
        }
    }

    /// Whether a commit or a heartbeat has come since the last group.
    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// Whether the server has found the position. MySQL sends one heartbeat while it searches.
    pub fn has_started(&self) -> bool {
        self.signs_of_life > 1
    }

    /// Whether the group must be taken before the next event.
    pub fn must_pause(&self) -> bool {
        self.group.found.size() >= GROUP_KEYS || self.needs_schema(false)
    }

    /// `is_due` tells that the schema is old enough to read again on a mere doubt.
    pub fn needs_schema(&self, is_due: bool) -> bool {
        self.open.is_none() && (self.tables.is_stale || is_due && self.tables.is_in_doubt())
    }

    pub fn replace_catalog(&mut self, catalog: Catalog, found: &mut Found) {
        self.tables.replace_catalog(catalog, found);
    }

    pub fn take(&mut self) -> Group {
        self.has_news = false;
        let Group {
            reached,
            seen,
            offset,
            ..
        } = &self.group;
        let next = Group {
            reached: reached.clone(),
            seen: seen.clone(),
            offset: *offset,
            ..Group::default()
        };
        std::mem::replace(&mut self.group, next)
    }

    pub fn read(&mut self, event: &Event) -> Result<(), FeedError> {
        let (code, end) = (event.header().event_type_raw(), event.header().log_pos());
        let is_understood = match Meaning::of(event) {
            Some(meaning) => self.apply(meaning, end)?,
            None => false,
        };
        if !is_understood {
            self.sweep_all(&format!(
                "the binlog has an event of type {code} that cannot be traced"
            ));
            if self.open.is_none() {
                self.commit();
            }
        }
        match &self.open {
            Some(open) if open.frame == Frame::XaPrepare => self.prepared.limit(&mut self.found),
            // Its sweeps wait for its end, so that each is done once.
            Some(open) if self.found.size() >= GROUP_KEYS => {
                self.group.include(open);
                self.group.found.take_keys(&mut self.found);
            }
            _ => {}
        }
        Ok(())
    }

    fn apply(&mut self, meaning: Meaning, end: u32) -> Result<bool, FeedError> {
        let lost = |cause: &str| Err(FeedError::PositionLost(cause.into()));
        match meaning {
            Meaning::Begin(gtid, frame) => {
                self.abandon();
                if self.group.reached.has_passed(&gtid) {
                    return lost("the binlog's GTIDs are out of order; set gtid_strict_mode = ON");
                }
                // An event has room for only 32 bits of its offset.
                self.offset.byte += u64::from(end.wrapping_sub(self.offset.byte as u32));
                let (offset, xa_name) = (self.offset, String::new());
                self.open = Some(Transaction {
                    gtid,
                    frame,
                    offset,
                    xa_name,
                });
            }
            Meaning::Statement(statement) => self.statement(statement),
            Meaning::TableMap(map) => self.tables.map(&map, &mut self.found),
            Meaning::Rows(rows) => {
                return Ok(self
                    .tables
                    .rows(rows, &self.mappings, &mut self.found)
                    .is_some());
            }
            Meaning::Commit => self.commit(),
            Meaning::XaPrepare => {
                if let Some(open) = &mut self.open {
                    self.prepared
                        .insert(take(&mut open.xa_name), take(&mut self.found));
                }
                self.commit();
            }
            Meaning::Heartbeat => {
                // Only a transaction that its one statement should have ended is surely over.
                if self
                    .open
                    .as_ref()
                    .is_some_and(|it| it.frame == Frame::Statement)
                {
                    self.abandon();
                }
                self.note_life();
            }
            Meaning::Rotate(offset) => {
                // MySQL ends the file after an incident, which has a GTID but no commit.
                self.abandon();
                self.offset = offset;
            }
            Meaning::Earlier(all) if !self.group.reached.covers(&all) => {
                return lost("the server has transactions that are not in its binlog");
            }
            Meaning::Anonymous => return lost("the binlog has a transaction without a GTID"),
            Meaning::Earlier(_) | Meaning::Nothing => {}
        }
        Ok(true)
    }

    fn statement(&mut self, statement: Statement) {
        let Self { tables, found, .. } = self;
        match (statement, &mut self.open) {
            (Statement::Begin, Some(open)) => open.frame = Frame::Commit,
            (Statement::XaStart, Some(open)) => open.frame = Frame::XaPrepare,
            (Statement::XaEnd(name), Some(open)) => open.xa_name = name,
            (Statement::Commit, _) => return self.commit(),
            (Statement::XaCommit(name), _) => {
                self.group.xa_commits.push(xa::digits(&name));
                match self.prepared.remove(&name) {
                    Some(prepared) => found.absorb(prepared),
                    None => self.sweep_all("an XA transaction was prepared before the feed began"),
                }
            }
            (Statement::XaRollback(name), _) => drop(self.prepared.remove(&name)),
            (Statement::Redefines(names), _) => {
                let reason = "was altered, emptied, renamed, dropped or created";
                tables.is_stale |= tables.sweep(|it| is_among(it, &names), reason, found);
            }
            (Statement::DropsDatabase(database), _) => {
                let is_in_it =
                    |it: &TableName| is_among(it, &[TableName::new(Some(&database), &it.name)]);
                tables.is_stale |= tables.sweep(is_in_it, "was dropped with its database", found);
            }
            (
                Statement::Writes {
                    tables: names,
                    calls,
                },
                _,
            ) => {
                let reason = "had a write that was logged as a statement (see binlog_format)";
                tables.sweep(|it| is_among(it, &names), reason, found);
                found.suspects.extend(names.into_iter().chain(calls));
            }
            _ => {}
        }
        if self
            .open
            .as_ref()
            .is_none_or(|it| it.frame == Frame::Statement)
        {
            self.commit();
        }
    }

    fn commit(&mut self) {
        if let Some(open) = self.open.take() {
            self.group.include(&open);
            self.group.reached.add(&open.gtid);
        }
        self.group.found.absorb(take(&mut self.found));
        self.tables.end_transaction();
        self.note_life();
    }

    /// Ends a transaction whose end never came, as when the library could not decompress it.
    fn abandon(&mut self) {
        if self.open.is_some() {
            self.sweep_all("a transaction in the binlog cannot be read to its end");
            self.commit();
        }
    }

    fn sweep_all(&mut self, reason: &str) {
        (0..self.mappings.all().len()).for_each(|mapping| self.found.sweep(mapping, reason));
    }

    fn note_life(&mut self) {
        self.has_news = true;
        self.signs_of_life += 1;
    }
}

impl Group {
    fn include(&mut self, transaction: &Transaction) {
        self.seen.add(&transaction.gtid);
        self.offset = transaction.offset;
    }
}
