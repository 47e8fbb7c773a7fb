//! WATCH, which needs a connection of its own until EXEC.

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};

use crate::client::read_through::{self, Footprint, LOADS_PER_COMMAND};
use crate::client::session::Session;
use crate::client::upstream::{CROSSSLOT, Upstream};
use crate::command::{Command, Slot};
use crate::redis::{Identity, Loan, Redirect};
use crate::resp::{Batch, Request, encode, reply};

pub(in crate::client) struct Watch {
    pub(super) loan: Loan,
    slot: Slot,
    /// The connection's identity now. The client may have changed its own since the loan.
    identity: Identity,
    /// A key lives on another node by now and is not watched, so it counts as changed.
    pub(super) is_incomplete: bool,
}

impl Session {
    pub(super) fn watched_slot(&self) -> Slot {
        self.state
            .watch
            .as_ref()
            .map_or(Slot::None, |watch| watch.slot)
    }
}

impl Watch {
    /// Returns whether the connection now has the client's identity.
    pub(super) async fn catch_up(&mut self, identity: &Identity) -> bool {
        let commands = identity.commands_from(&self.identity);
        if commands.is_empty() {
            return true;
        }
        let replies = self.loan.call(&Batch::join(commands)).await;
        self.identity = identity.clone();
        !reply::each(replies).any(|reply| reply::is_error(&reply))
    }

    /// Call it once Redis has forgotten the watched keys.
    pub(super) fn give_back(self) {
        if self.identity == *self.loan.identity() {
            self.loan.give_back();
        }
    }
}

pub(in crate::client) async fn watch(
    session: &mut Session,
    upstream: &Upstream,
    command: &Command,
    request: &Request,
) -> Bytes {
    let footprint = Footprint::of(upstream.cache.as_deref(), command, request);
    let slot = footprint.slot.and(session.watched_slot());
    if upstream.spans_slots(slot) {
        return CROSSSLOT;
    }
    // A fill after WATCH would count as a change. If this one fails, the read that follows says so.
    if let Some(cache) = upstream.cache.as_ref().filter(|_| footprint.mapped) {
        let keys = (1..request.count()).map(|index| request.shared_arg(index));
        let keys = stream::iter(keys.filter(|key| cache.mappings().may_match(key)));
        let preload = async |key| drop(read_through::preload(&upstream.pool, cache, &key).await);
        keys.for_each_concurrent(LOADS_PER_COMMAND, preload).await;
    }

    let identity = session.identity().clone();
    if let Some(watch) = &mut session.state.watch {
        watch.slot = slot;
        watch.catch_up(&identity).await;
        let reply = watch.loan.call(&request.into()).await;
        if Redirect::find(&reply, slot).is_none() {
            return reply;
        }
        watch.is_incomplete = true;
        return encode::OK;
    }
    let mut used = None;
    let send = async |hop: crate::redis::Hop| {
        let loan = used.insert(upstream.pool.borrow(&hop.address));
        loan.pin();
        hop.call(loan, &request.into()).await
    };
    let reply = upstream.pool.call_through(slot, send).await;
    if let Some(loan) = used.filter(|_| reply == encode::OK) {
        session.state.watch = Some(Box::new(Watch {
            loan,
            slot,
            identity,
            is_incomplete: false,
        }));
    }
    reply
}

pub(in crate::client) async fn unwatch(session: &mut Session) {
    if let Some(watch) = session.state.watch.take()
        && watch.loan.call(&Batch::command(["UNWATCH"])).await == encode::OK
    {
        watch.give_back();
    }
}
