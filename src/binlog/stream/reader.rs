//! Reads the stream into this proxy's Bloom filters, listeners and barrier.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::sleep;

use super::entry::{Change, Entry, Extent};
use super::{items, newest};
use crate::binlog::context::{Context, checked};
use crate::binlog::feed::Position;
use crate::cache::Notice;
use crate::command::Slot;
use crate::metrics;
use crate::redis::Hop;
use crate::resp::Batch;

const LONGEST_BLOCK: Duration = Duration::from_millis(1500);
const ENTRIES_PER_READ: &[u8] = b"64";
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(50);
/// A deposed follower may write on for a moment beside the new one.
const REMEMBERED_TERMS: usize = 4;

/// The position up to which this proxy has heard of every change, or has doubted its filters since.
pub(in crate::binlog) type Heard = watch::Receiver<Option<Position>>;

pub(in crate::binlog) async fn read(
    context: Rc<Context>,
    position: watch::Sender<Option<Position>>,
) {
    let reader = Reader {
        context,
        position,
        cursor: None,
        terms: VecDeque::new(),
    };
    reader.run().await;
}

struct Reader {
    context: Rc<Context>,
    position: watch::Sender<Option<Position>>,
    /// The id of the last entry read.
    cursor: Option<String>,
    /// The latest terms, each with the serial of its last entry.
    terms: VecDeque<(String, u64)>,
}

impl Reader {
    async fn run(mut self) {
        loop {
            if let Err(fault) = self.read().await {
                tracing::warn!("cannot read the stream of changes: {fault}");
                sleep(PAUSE_AFTER_FAULT).await;
            }
        }
    }

    async fn read(&mut self) -> Result<()> {
        let Some(cursor) = &self.cursor else {
            return self.find_the_end().await;
        };
        let (key, pool) = (&self.context.stream, &self.context.pool);
        let block = LONGEST_BLOCK.min(self.context.redis.timeout() / 2);
        let block = block.as_millis().max(1).to_string();
        let command = Batch::command([
            b"XREAD",
            &b"COUNT"[..],
            ENTRIES_PER_READ,
            b"BLOCK",
            block.as_bytes(),
            b"STREAMS",
            &key.name,
            cursor.as_bytes(),
        ]);
        let send = async |hop: Hop| {
            let loan = pool.borrow(&hop.address);
            let reply = hop.call(&loan, &command).await;
            loan.give_back();
            reply
        };
        let streams = checked(pool.call_through(Slot::One(key.slot), send).await)?;
        let Some((_, entries)) = items(&streams).next() else {
            return self.find_the_end().await;
        };
        for (id, fields) in items(&entries) {
            self.take(id, Entry::parse(&fields));
        }
        Ok(())
    }

    /// At the start, and after a silence: ids come from a node's clock, so those of a new primary
    /// may lie behind the cursor.
    async fn find_the_end(&mut self) -> Result<()> {
        match (newest(&self.context).await?, &self.cursor) {
            (None, _) => self.cursor = Some("0-0".into()),
            (Some((id, fields)), None) => self.take(id, Entry::parse(&fields)),
            (Some((id, _)), Some(cursor)) if order(&id) < order(cursor) => self.cursor = Some(id),
            _ => {}
        }
        Ok(())
    }

    /// An entry that can't be understood shows as a gap before the next.
    fn take(&mut self, id: String, entry: Option<Entry>) {
        self.cursor = Some(id);
        let Some(entry) = entry else { return };
        if !self.continues_with(&entry) && self.position.borrow().is_some() {
            metrics::STREAM_GAPS.add(1);
            tracing::info!("missed part of the stream of changes");
            for mapping in 0..self.context.fields.len() {
                self.apply(&Change::whole(mapping, Extent::Untraced));
                self.apply(&Change::whole(mapping, Extent::Swept));
            }
        }
        let known = |change: &&Change| change.mapping < self.context.fields.len();
        entry
            .changes
            .iter()
            .filter(known)
            .for_each(|change| self.apply(change));
        self.position.send_replace(Some(entry.to));
    }

    fn continues_with(&mut self, entry: &Entry) -> bool {
        let known = self.terms.iter().position(|(term, _)| *term == entry.term);
        let last = known.and_then(|at| self.terms.remove(at));
        self.terms.push_front((entry.term.clone(), entry.serial));
        self.terms.truncate(REMEMBERED_TERMS);
        match (last, &*self.position.borrow()) {
            (Some((_, serial)), _) => entry.serial == serial + 1,
            (None, Some(heard)) => entry.serial == 0 && heard.covers(&entry.from),
            (None, None) => false,
        }
    }

    fn apply(
        &self,
        &Change {
            mapping,
            extent,
            ref keys,
        }: &Change,
    ) {
        let freshness = &self.context.freshness;
        match (freshness.filter(mapping), extent) {
            (Some(filter), Extent::Keys) => filter.note_changes(keys),
            (Some(filter), Extent::Untraced) => filter.doubt(),
            _ => {}
        }
        if !keys.is_empty() {
            freshness.announce(&Notice::Changed { mapping, keys });
        }
        if extent == Extent::Swept {
            freshness.announce(&Notice::Swept);
        }
    }
}

fn order(id: &str) -> Vec<u64> {
    id.split('-').filter_map(|part| part.parse().ok()).collect()
}
