//! A client's unanswered commands, oldest first.
//!
//! Commands are sent in the order received, and replies leave in that order. A command that must
//! wait (see [`entry::Hold`]) keeps all later ones waiting too. Whatever a command needs after its
//! first reply is done by a task that reports to the same mailbox as the links.

mod counting;
mod detour;
mod emit;
mod entry;
mod local;
mod peek;
mod sequel;
mod strict;
mod window;

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::Bytes;

pub(super) use self::entry::{Entry, Manner};
use self::entry::{Hold, Stage};
pub(super) use self::sequel::Sequel;
use self::strict::Passage;
use self::window::Window;
use super::commands;
use super::read_through::Footprint;
use super::upstream::Upstream;
use crate::command::Slot;
use crate::redis::Mailbox;
use crate::resp::{Batch, Frame, reply};

const NOT_SENT: Bytes =
    Bytes::from_static(b"-REDISERR Redis is not answering; the command was not sent\r\n");

pub(super) struct Pipeline {
    upstream: Option<Rc<Upstream>>,
    entries: VecDeque<Entry>,
    /// The ticket of the first entry; the others follow in turn.
    first_ticket: u64,
    /// How many entries, from the first, are past being sent.
    released: usize,
    /// How many entries, from the first, are known to be done.
    finished: usize,
    /// The ticket after the last entry that may have to wait before it is sent.
    obstacles_end: u64,
    mailbox: Rc<Mailbox>,
    window: Window,
    passage: Option<Passage>,
    /// How many unfinished entries have each of these holds, and how many are bounced.
    loads: usize,
    exclusives: usize,
    bounced: usize,
    /// How many unfinished entries have `writes`.
    writes: usize,
    /// False for a client whose reads Redis must see, for WATCH or tracking.
    pub may_read_locally: bool,
    /// The replies so far to a split command.
    parts: Vec<Frame>,
    held_bytes: usize,
    largest_reply: usize,
    round_ended: bool,
}

impl Pipeline {
    pub fn new(max_unread: usize) -> Self {
        Self {
            upstream: None,
            entries: VecDeque::new(),
            first_ticket: 0,
            released: 0,
            finished: 0,
            obstacles_end: 0,
            mailbox: Rc::default(),
            window: Window::new(max_unread),
            passage: None,
            loads: 0,
            exclusives: 0,
            bounced: 0,
            writes: 0,
            may_read_locally: false,
            parts: Vec::new(),
            held_bytes: 0,
            largest_reply: 0,
            round_ended: false,
        }
    }

    pub fn upstream(&self) -> Option<&Rc<Upstream>> {
        self.upstream.as_ref()
    }

    /// Only while empty.
    pub fn switch_to(&mut self, upstream: Upstream) -> Rc<Upstream> {
        self.upstream.insert(upstream.into()).clone()
    }

    #[inline]
    fn current(&self) -> &Rc<Upstream> {
        self.upstream().expect("set before any command is pushed")
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The tickets of the unanswered commands.
    #[inline]
    pub fn tickets(&self) -> Range<u64> {
        self.first_ticket..self.first_ticket + self.entries.len() as u64
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.window.has_room(self.entries.len())
    }

    /// The size of the replies that wait for an earlier one.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// The size of its requests and replies.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.held_bytes + self.window.request_bytes
    }

    pub fn largest_reply(&self) -> usize {
        self.largest_reply
    }

    pub fn reserve(&mut self, entries: usize) {
        self.entries.reserve(entries);
    }

    #[inline(always)]
    pub fn push(&mut self, mut entry: Entry, manner: Manner) {
        if self.current().backend.is_moving(entry.slot) {
            entry.hold = Hold::Exclusive;
        }
        self.loads += usize::from(entry.hold == Hold::Load);
        self.exclusives += usize::from(entry.hold == Hold::Exclusive);
        self.writes += usize::from(entry.writes.is_some());
        self.window.enter(entry.batch.bytes.len());
        if entry.strict || entry.hold == Hold::Mapped {
            self.obstacles_end = self.tickets().end + 1;
        }
        entry.manner = manner;
        let needs_fence = entry.stage == Stage::Unfenced;
        self.entries.push_back(entry);
        // Fences need no order among themselves, so a run of writes waits for just one round trip.
        if needs_fence && !self.must_wait(self.entries.len() - 1) {
            self.start_fence(self.entries.len() - 1);
        }
    }

    /// Queues a reply that is already known.
    pub fn answer(&mut self, reply: Bytes, manner: Manner) {
        self.answer_in_round(reply.into(), manner);
        self.end_round();
    }

    fn answer_in_round(&mut self, reply: Frame, manner: Manner) {
        let mut entry = Entry::new(
            Batch::default(),
            Footprint::unmapped(Slot::None),
            Sequel::None,
        );
        entry.manner = manner;
        self.entries.push_back(entry);
        self.finish(self.entries.len() - 1, reply);
    }

    pub fn end_round(&mut self) {
        if let Some(last) = self.entries.back_mut() {
            last.ends_round = true;
        }
    }

    /// Sends the entries whose turn has come.
    pub fn release(&mut self) {
        if self.bounced > 0 {
            self.start_detours();
        }
        let mut local_pass = (self.released < self.entries.len())
            .then(|| self.local_pass())
            .flatten();
        while let Some(entry) = self.entries.get(self.released) {
            let index = self.released;
            match entry.stage {
                Stage::Done => {}
                Stage::Fencing | Stage::Barred => return,
                _ if self.must_wait(index) => return,
                Stage::Unfenced => return self.start_fence(index),
                _ => {
                    if entry.strict && !self.pass_barrier(index) {
                        return;
                    }
                    match local_pass
                        .as_mut()
                        .and_then(|pass| self.local_reply(index, pass))
                    {
                        Some(reply) => self.finish(index, reply.into()),
                        None => self.send(index),
                    }
                }
            }
            self.released += 1;
        }
    }

    #[inline]
    fn send(&mut self, index: usize) {
        let (upstream, entry) = (self.current(), &self.entries[index]);
        let link = upstream.route.link(entry.slot);
        if entry.manner.offline {
            return self.proceed(index, NOT_SENT.into());
        }
        if let Err(refusal) = upstream.backend.redis.admit(link) {
            return self.finish(index, entry.failure(&refusal));
        }
        if let Some(caching) = entry.manner.caching {
            drop(link.call(&commands::caching_command(caching)));
        }
        link.send(
            &entry.batch,
            &self.mailbox,
            self.first_ticket + index as u64,
        );
        self.entries[index].stage = Stage::Sent;
    }

    #[inline]
    fn must_wait(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let could = self.exclusives > 0 || (self.loads > 0 && entry.hold == Hold::Mapped);
        could
            && self
                .entries
                .range(..index.saturating_sub(entry.siblings.0.into()))
                .any(|earlier| entry.must_wait_for(earlier))
    }

    fn start_fence(&mut self, index: usize) {
        let cache = self
            .current()
            .cache
            .clone()
            .expect("only mapped keys are fenced");
        let entry = &mut self.entries[index];
        let keys = entry.writes.as_mut().map(|it| mem::take(&mut it.fenced));
        let (slot, keys) = (entry.slot, keys.unwrap_or_default());
        self.start_task(index, Stage::Fencing, async move {
            cache.fence(slot, &keys).await.err().unwrap_or_default()
        });
    }

    fn start_task(
        &mut self,
        index: usize,
        stage: Stage,
        task: impl Future<Output = Bytes> + 'static,
    ) {
        self.entries[index].stage = stage;
        let (mailbox, ticket) = (self.mailbox.clone(), self.first_ticket + index as u64);
        tokio::task::spawn_local(async move { mailbox.deliver(ticket, task.await.into()) });
    }

    /// Takes in what links and tasks have delivered.
    pub fn collect(&mut self, cx: &mut Context<'_>) {
        while let Poll::Ready((ticket, reply)) = self.mailbox.poll_take(cx) {
            let index = (ticket - self.first_ticket) as usize;
            let entry = &mut self.entries[index];
            match entry.stage {
                Stage::Fencing | Stage::Barred if reply.is_empty() => entry.stage = Stage::Ready,
                Stage::Fencing => {
                    let failure = entry.failure(&reply);
                    self.finish(index, failure);
                }
                Stage::Sent if reply::is_error(&reply) || entry.batch.replies > 1 => {
                    self.inspect(index, reply)
                }
                Stage::Sent => self.proceed(index, reply),
                Stage::Peeking => self.end_peek(index, &reply),
                _ => self.finish(index, reply),
            }
        }
    }

    /// Redis has run the command.
    #[inline]
    fn proceed(&mut self, index: usize, reply: Frame) {
        let entry = &self.entries[index];
        counting::note(self.current(), entry, &reply);
        if !entry.sequel.is_due(self.current(), &entry.batch, &reply) {
            self.finish(index, reply);
        } else if !self.start_peek(index, &reply) {
            self.start_load(index, reply.into());
        }
    }

    fn start_load(&mut self, index: usize, miss: Bytes) {
        let task = sequel::load(self.current().clone(), self.entries[index].job(), miss);
        self.start_task(index, Stage::Working, task);
    }

    #[inline]
    fn finish(&mut self, index: usize, reply: Frame) {
        let entry = &mut self.entries[index];
        self.loads -= usize::from(entry.hold == Hold::Load);
        self.exclusives -= usize::from(entry.hold == Hold::Exclusive);
        self.held_bytes += reply.len();
        self.largest_reply = self.largest_reply.max(reply.len());
        (entry.stage, entry.reply) = (Stage::Done, reply);
        if let Some(writes) = entry.writes.take() {
            self.writes -= 1;
            self.current()
                .worker
                .cache
                .as_ref()
                .inspect(|cache| cache.note_written(writes.written));
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}
