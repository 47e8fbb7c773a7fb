//! Appends to the stream and keeps it small.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;

use super::entry::{Change, Entry};
use crate::binlog::context::{Context, token};
use crate::binlog::feed::Position;
use crate::resp::Batch;

/// A reader that falls further behind than either of these has a gap.
const KEPT_BYTES: usize = 4 << 20;
const KEPT_FOR: Duration = Duration::from_secs(30);
/// So that a new term does not trim the end of the last before it has been read.
const LEAST_KEPT_ENTRIES: usize = 32;

/// KEYS: the stream. ARGV: how many entries to keep, the fields. The stream expires an hour after
/// the last proxy with these mappings has gone. Once a script has written, as the first line does,
/// a full Redis lets it go on.
const APPEND: &str = "redis.call('PEXPIRE', KEYS[1], 3600000)
    redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[1], '*', unpack(ARGV, 2))
    return redis.call('PEXPIRE', KEYS[1], 3600000)";

/// One term's entries.
pub(in crate::binlog) struct Writer {
    term: String,
    serial: u64,
    position: Position,
    /// When each entry worth keeping was written, and its size.
    kept: VecDeque<(Instant, usize)>,
    kept_bytes: usize,
}

impl Writer {
    pub fn new(from: Position) -> Self {
        Self {
            term: token(),
            serial: 0,
            position: from,
            kept: VecDeque::new(),
            kept_bytes: 0,
        }
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Leaves out an entry, which readers will see as a gap.
    pub fn skip(&mut self, to: Position) {
        self.serial += 1;
        self.position = to;
    }

    pub async fn append(
        &mut self,
        context: &Context,
        to: Position,
        changes: Vec<Change>,
    ) -> Result<()> {
        let entry = Entry {
            term: self.term.clone(),
            serial: self.serial,
            from: self.position.clone(),
            to,
            changes,
        };
        let fields = entry.fields();
        self.skip(entry.to);
        let length = self
            .make_room(fields.iter().map(Bytes::len).sum())
            .to_string();
        let key = &context.stream;
        let head = [
            b"EVAL",
            APPEND.as_bytes(),
            b"1",
            &key.name,
            length.as_bytes(),
        ];
        let command = Batch::command(head.into_iter().chain(fields.iter().map(|it| &it[..])));
        context.call(key, &command).await.map(drop)
    }

    /// Returns how many entries to keep, this one included.
    fn make_room(&mut self, size: usize) -> usize {
        self.kept.push_back((Instant::now(), size));
        self.kept_bytes += size;
        while let Some(&(written, size)) = self.kept.front()
            && (self.kept_bytes > KEPT_BYTES || written.elapsed() > KEPT_FOR)
        {
            self.kept.pop_front();
            self.kept_bytes -= size;
        }
        self.kept.len().max(LEAST_KEPT_ENTRIES)
    }
}
