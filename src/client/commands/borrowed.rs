//! Commands that must stay off the shared links.

use bytes::Bytes;
use tokio::time::sleep;

use super::Outcome;
use crate::client::peer::Peer;
use crate::client::read_through::{self, Footprint};
use crate::client::session::{Gate, Session};
use crate::client::upstream::{CROSSSLOT, Upstream};
use crate::command::{Command, Role, Slot};
use crate::redis::{Address, FAULT_CODE, Hop, Link};
use crate::resp::{Request, encode, reply};

/// Lets Redis refuse a command in its own words. Should it run after all, its connection is closed.
pub(super) async fn isolated(session: &Session, upstream: &Upstream, request: &Request) -> Bytes {
    let address = &upstream.route.link(Slot::None).address;
    let is_logged_in = matches!(session.state.gate, Gate::Open);
    let loan = if is_logged_in {
        upstream.pool.borrow(address)
    } else {
        upstream.pool.borrow_new(address)
    };
    let reply = loan.call(&request.into()).await;
    // Redis would refuse HELLO on a connection that never logged in, even once it needs no password.
    if is_logged_in && reply::has_code(&reply, "ERR") {
        loan.give_back();
    } else if ["MOVED", "ASK"]
        .iter()
        .any(|code| reply::has_code(&reply, code))
    {
        upstream.backend.redis.doubt_topology();
        return encode::error(
            "TRYAGAIN Levee has yet to learn this command's keys; it was not run",
        );
    }
    reply
}

/// A blocking command, or one too large to share a link.
pub(super) async fn run(
    session: &mut Session,
    upstream: &Upstream,
    command: &Command,
    request: &Request,
) -> Outcome {
    let footprint = Footprint::of(upstream.cache.as_deref(), command, request);
    if upstream.spans_slots(footprint.slot) {
        return Err(CROSSSLOT);
    }
    if let Some(cache) = upstream
        .cache
        .as_ref()
        .filter(|_| footprint.builds(command))
    {
        read_through::ensure_stored(&upstream.pool, cache, &request.shared_arg(1)).await?;
    }
    upstream
        .backend
        .redis
        .admit(upstream.route.link(footprint.slot))?;
    footprint.fence(upstream.cache.as_deref()).await?;
    if command.writes {
        session.state.written.note(footprint.slot);
    }
    let send = async |hop: Hop| {
        let loan = upstream.pool.borrow(&hop.address);
        let reply = match command.role {
            Role::Blocking | Role::StreamRead => {
                block(&session.peer, upstream, &loan, || {
                    hop.call(&loan, &request.into())
                })
                .await
            }
            _ => hop.call(&loan, &request.into()).await,
        };
        if !reply::has_code(&reply, FAULT_CODE) {
            loan.give_back();
        }
        reply
    };
    let reply = upstream.pool.call_through(footprint.slot, send).await;
    footprint.note_written(upstream.cache.as_ref());
    Ok(reply)
}

/// Waits for the reply to the command that `send` puts on `link`, for as long as the node lives.
/// After a `REDISERR`, the command may still be waiting there.
pub(super) async fn block<F: Future<Output = Bytes>>(
    peer: &Peer,
    upstream: &Upstream,
    link: &Link,
    send: impl FnOnce() -> F,
) -> Bytes {
    link.be_patient();
    let (hello, reply) = (link.hello(), send());
    let replied = async {
        let id = reply::integer(&reply::field(&hello.await, "id"));
        peer.details().blocked_on = id.map(|id| (link.address.clone(), id));
        reply.await
    };
    let reply = tokio::select! {
        biased;
        reply = replied => reply,
        fault = node_lost(upstream, &link.address) => fault,
    };
    peer.details().blocked_on = None;
    reply
}

/// A live node unblocks its clients when it loses their slot. A frozen one has to be found out.
async fn node_lost(upstream: &Upstream, address: &Address) -> Bytes {
    let backend = &upstream.backend;
    loop {
        tokio::select! {
            () = sleep(backend.redis.timeout()) => {}
            () = backend.redis.topology_changed() => {}
        }
        let pulse = backend.own.link(address).hello().await;
        if reply::has_code(&pulse, FAULT_CODE) {
            return encode::error(format_args!(
                "{FAULT_CODE} Redis stopped answering; the command may or may not have run"
            ));
        }
    }
}
