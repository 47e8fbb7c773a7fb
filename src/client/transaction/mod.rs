//! MULTI, EXEC and WATCH.
//!
//! Commands are collected here and reach Redis as one block, so a transaction can use a shared
//! link. When a client sends the whole of a plain one at once, it joins the pipeline and Redis's
//! replies pass through. A client that waits for each QUEUED gets it from a [`rehearsal`].

mod exec;
mod plan;
mod rehearsal;
mod watch;

use bytes::Bytes;

pub(super) use self::exec::exec;
use self::plan::Plan;
pub(super) use self::rehearsal::confirm;
pub(super) use self::watch::{Watch, unwatch, watch};
use super::commands::Alone;
use super::dispatch::{LARGEST_SHARED_REQUEST, refusal};
use super::pipeline::{Entry, Manner, Pipeline, Sequel};
use super::session::{Replies, Session};
use super::upstream::Upstream;
use crate::command::{Command, Local, Role};
use crate::resp::{Batch, Request, encode};

const QUEUED: Bytes = Bytes::from_static(b"+QUEUED\r\n");
/// The same as for one request.
const MAX_QUEUED_BYTES: usize = 1 << 30;
/// Roughly what a queued command takes besides its own bytes.
const BYTES_PER_COMMAND: usize = 128;

#[derive(Default)]
pub(super) struct Transaction {
    /// Whether MULTI itself has had its reply.
    opened: bool,
    /// The commands that have had their QUEUED.
    confirmed: Vec<Request>,
    /// The later ones, each with Levee's own refusal if there is one.
    unconfirmed: Vec<(Request, Option<Bytes>)>,
    /// A command was refused, so EXEC will be.
    failed: bool,
    bytes: usize,
    /// How MULTI was sent.
    manner: Manner,
}

impl Transaction {
    pub fn owes_replies(&self) -> bool {
        !self.opened || !self.unconfirmed.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn queued(&self) -> usize {
        self.confirmed.len() + self.unconfirmed.len()
    }

    fn requests(&self) -> impl Iterator<Item = &Request> {
        self.confirmed
            .iter()
            .chain(self.unconfirmed.iter().map(|(request, _)| request))
    }

    fn is_doubtful(&self) -> bool {
        self.failed
            || self
                .unconfirmed
                .iter()
                .any(|(_, refusal)| refusal.is_some())
    }

    /// Of the replies owed to MULTI (unless `opened` before) and its commands, those that
    /// CLIENT REPLY lets through.
    fn audible(&self, session: &Session, opening: Option<Bytes>, queued: Vec<Bytes>) -> Vec<u8> {
        let opening = opening.filter(|_| !self.manner.silent);
        let queued = queued
            .into_iter()
            .filter(|_| session.state.replies != Replies::Off);
        opening
            .into_iter()
            .chain(queued)
            .collect::<Vec<_>>()
            .concat()
    }
}

pub(super) fn begin(session: &mut Session, manner: Manner) {
    session.state.transaction = Some(Box::new(Transaction {
        manner,
        ..Transaction::default()
    }));
}

/// Dispatch while a transaction is open.
pub(super) fn enqueue(
    session: &mut Session,
    pipeline: &mut Pipeline,
    upstream: &Upstream,
    command: Option<&Command>,
    request: Request,
    manner: Manner,
) -> Option<Alone> {
    match command.map(|command| command.role) {
        Some(Role::Local(Local::Exec)) if try_pipelined(session, pipeline, upstream, manner) => {
            return None;
        }
        Some(Role::Local(Local::Exec | Local::Discard | Local::Reset | Local::Quit)) => {
            return Some(Alone::Command(request));
        }
        // With the wrong arity too, it ends the transaction.
        None if request.is(0, "exec") => return Some(Alone::Command(request)),
        _ => {}
    }
    let refused = command.and_then(|command| refusal(session, upstream, command));
    let transaction = session.state.transaction.as_mut()?;
    transaction.bytes += request.frame().len() + BYTES_PER_COMMAND;
    if transaction.bytes > MAX_QUEUED_BYTES {
        let refusal = encode::error("ERR the transaction is larger than 1 GiB");
        transaction
            .unconfirmed
            .push((Request::new(["PING"]), Some(refusal)));
        return Some(Alone::ConfirmQueued);
    }
    transaction.unconfirmed.push((request, refused));
    None
}

fn try_pipelined(
    session: &mut Session,
    pipeline: &mut Pipeline,
    upstream: &Upstream,
    manner: Manner,
) -> bool {
    let Some(transaction) = &session.state.transaction else {
        return false;
    };
    let untouched = !transaction.opened && transaction.manner.silent == manner.silent;
    if !untouched
        || transaction.is_doubtful()
        || transaction.bytes > LARGEST_SHARED_REQUEST
        || session.state.watch.is_some()
    {
        return false;
    }
    let plan = Plan::new(session, upstream, transaction.requests());
    if !plan.is_plain || plan.needs_loads() || upstream.spans_slots(plan.footprint.slot) {
        return false;
    }
    let block = Batch::transaction(transaction.requests().map(Request::frame), "EXEC");
    let manner = transaction.manner;
    session.state.written.note(plan.footprint.slot);
    session.state.transaction = None;
    pipeline.push(Entry::new(block, plan.footprint, Sequel::None), manner);
    true
}
