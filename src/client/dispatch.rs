//! Decides the way that each command takes.

use bytes::Bytes;

use super::commands::{self, Alone};
use super::pipeline::{Entry, Manner, Pipeline, Sequel};
use super::read_through::{self, Footprint};
use super::session::{Gate, Session};
use super::transaction;
use super::upstream::{CROSSSLOT, Upstream};
use crate::command::{Command, Local, Role, Slot, Split, ValueUse};
use crate::resp::{Batch, Request, encode};

/// A larger request borrows a connection. It would hold up a shared one, or, past a
/// `proto-max-bulk-len` that can be set as low as this, make Redis close it.
pub(super) const LARGEST_SHARED_REQUEST: usize = 1 << 20;

/// Puts `request` into the pipeline or the open transaction, or else returns it to run alone.
#[inline(always)]
pub(super) fn dispatch(
    session: &mut Session,
    pipeline: &mut Pipeline,
    upstream: &Upstream,
    command: Option<&Command>,
    mut request: Request,
    manner: Manner,
) -> Option<Alone> {
    if let Some(command) = command {
        read_through::spread_expiry(upstream.cache.as_deref(), command, &mut request);
    }
    if session.state.transaction.is_some() {
        return transaction::enqueue(session, pipeline, upstream, command, request, manner);
    }
    let Some(command) = command else {
        return Some(Alone::Command(request));
    };
    if let Some(reply) = refusal(session, upstream, command) {
        pipeline.answer(reply, manner);
        return None;
    }
    match command.role {
        Role::Data
        | Role::Split(_)
        | Role::Migrate
        | Role::Eval
        | Role::EvalSha
        | Role::LocalOnly => {}
        Role::StreamRead
            if !request
                .args_from(1)
                .any(|arg| arg.eq_ignore_ascii_case(b"BLOCK")) => {}
        Role::Local(Local::Ping) if !session.is_only_subscriber() => {}
        Role::Local(Local::Multi) => {
            transaction::begin(session, manner);
            return None;
        }
        Role::Blocking | Role::StreamRead | Role::Local(Local::Wait) => {
            return Some(Alone::Blocking(request));
        }
        Role::Local(_) | Role::Broadcast(..) | Role::Refused(_) => {
            return Some(Alone::Command(request));
        }
    }

    let footprint = Footprint::of(upstream.cache.as_deref(), command, &request);
    if command.writes {
        session.state.written.note(footprint.slot);
    }
    if upstream.spans_slots(footprint.slot) {
        split(
            pipeline,
            upstream,
            command,
            request,
            footprint.mapped,
            manner,
        );
    } else if request.frame().len() > LARGEST_SHARED_REQUEST
        && !manner.offline
        && !matches!(command.role, Role::Local(_))
        && !footprint.loads(command)
        || footprint.builds(command) && !read_through::can_guard(command, &request)
    {
        return Some(Alone::Command(request));
    } else {
        pipeline.push(entry(upstream, command, request, footprint), manner);
    }
    None
}

/// The reply to a command that this client may not run, in or out of a transaction.
#[inline]
pub(super) fn refusal(session: &Session, upstream: &Upstream, command: &Command) -> Option<Bytes> {
    if let Some(reply) = session.state.gate.refusal() {
        let is_offline = matches!(session.state.gate, Gate::Unanswered(_));
        match (command.role, command.value_use) {
            (Role::Local(Local::Auth | Local::Hello | Local::Quit | Local::Reset), _) => {}
            // Redis refuses it too, but in other words.
            (Role::Local(Local::Exec), _) if !is_offline => {}
            (Role::Local(Local::Select), _) | (_, ValueUse::Read | ValueUse::ReadAndExpire)
                if is_offline => {}
            _ => return Some(reply.clone()),
        }
    }
    if session.is_only_subscriber() {
        return commands::refusal_to_subscriber(upstream, command);
    }
    match command.role {
        Role::Refused(reason) => Some(unsupported(&command.name, reason)),
        Role::LocalOnly if session.peer.is_remote() => {
            Some(unsupported(&command.name, commands::LOCAL_ONLY))
        }
        _ => None,
    }
}

pub(super) fn unsupported(name: &str, reason: &str) -> Bytes {
    encode::error(format_args!(
        "ERR Levee does not pass on '{name}': {reason}"
    ))
}

#[inline(always)]
fn entry(
    upstream: &Upstream,
    command: &Command,
    request: Request,
    mut footprint: Footprint,
) -> Entry {
    let sequel = match (command.role, command.value_use) {
        (Role::EvalSha, _) => Sequel::TeachScript,
        (Role::Eval, _) if upstream.route.is_cluster() => Sequel::RememberScript,
        _ if !footprint.mapped => Sequel::None,
        (_, ValueUse::ReadAndExpire) if request.count() > 2 => Sequel::LoadAndRepeat,
        _ if footprint.loads(command) => Sequel::Load,
        _ if footprint.builds(command) => {
            footprint
                .writes
                .iter_mut()
                .for_each(|writes| writes.fenced.clear());
            return Entry::new(
                read_through::guard(&request),
                footprint,
                Sequel::LoadAndBuild,
            );
        }
        _ => Sequel::None,
    };
    Entry::new(request.into(), footprint, sequel)
}

fn split(
    pipeline: &mut Pipeline,
    upstream: &Upstream,
    command: &Command,
    request: Request,
    mapped: bool,
    manner: Manner,
) {
    let Role::Split(merge) = command.role else {
        return pipeline.answer(CROSSSLOT, manner);
    };
    let Some((split, parts)) = Split::new(command, merge, &request) else {
        // Redis finds the missing value, once it is past the question of slots.
        let lookalike = Batch::command([request.arg(0), b"key", b"value", b"key"]);
        let footprint = Footprint::unmapped(Slot::of(b"key"));
        return pipeline.push(Entry::new(lookalike, footprint, Sequel::None), manner);
    };
    let mut split = Some(Box::new(split));
    let last = parts.len() - 1;
    pipeline.reserve(parts.len());
    for (index, (slot, batch)) in parts.enumerate() {
        let mut part = if mapped {
            let request = Request::from_frame(batch.bytes);
            let footprint = Footprint::of(upstream.cache.as_deref(), command, &request);
            entry(upstream, command, request, footprint)
        } else {
            Entry::new(batch, Footprint::unmapped(Slot::One(slot)), Sequel::None)
        };
        part.split = split.take_if(|_| index == last);
        part.siblings = (index as u16, (last - index) as u16);
        pipeline.push(part, manner);
    }
}
