//! MONITOR, CONFIG SET and the script cache.

use std::rc::Rc;

use bytes::Bytes;
use futures_util::future::join_all;

use super::{Outcome, checked};
use crate::client::dispatch::unsupported;
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::{Command, Merge, Nodes, Role, Slot};
use crate::redis::Event;
use crate::resp::Request;

pub(in crate::client) const LOCAL_ONLY: &str =
    "Redis may allow it from its own host only, and this client is remote";

/// Redis's `enable-protected-configs local` guards these, and would take Levee for the client.
const PROTECTED_CONFIGS: [&str; 2] = ["dir", "dbfilename"];

pub(super) async fn monitor(
    session: &mut Session,
    upstream: &Upstream,
    request: &Request,
) -> Outcome {
    let peer = session.peer.clone();
    let token = Rc::new(());
    let wanted = Rc::downgrade(&token);
    let listener = move |event| match event {
        _ if wanted.strong_count() == 0 => {}
        Event::Push(line) => peer.push(line),
        Event::Lost => peer.kill(),
    };
    let link = upstream
        .pool
        .listening_link(&upstream.route.link(Slot::None).address, Rc::new(listener));
    let reply = checked(link.call(&request.into()).await)?;
    session.state.monitor = Some((link, token));
    session.peer.details().monitoring = true;
    Ok(reply)
}

pub(in crate::client) fn may_set_config(session: &Session, request: &Request) -> bool {
    let is_protected = |at| PROTECTED_CONFIGS.iter().any(|name| request.is(at, name));
    !session.peer.is_remote() || !(2..request.count()).step_by(2).any(is_protected)
}

pub(super) async fn config_set(
    session: &Session,
    upstream: &Upstream,
    request: &Request,
) -> Outcome {
    if !may_set_config(session, request) {
        return Err(unsupported("config|set", LOCAL_ONLY));
    }
    everywhere(upstream, Nodes::All, request).await
}

/// On a shared link, it would queue behind the very writes that are paused.
pub(super) async fn unpause(upstream: &Upstream, request: &Request) -> Bytes {
    let calls = upstream
        .route
        .links
        .iter()
        .map(|link| upstream.pool.borrow(&link.address).call(&request.into()));
    Merge::First.apply(&join_all(calls).await)
}

pub(super) async fn script_load(upstream: &Upstream, request: &Request) -> Outcome {
    // A node that is down now is taught later.
    let replies = upstream
        .pool
        .broadcast(Nodes::Primaries, &request.into())
        .await;
    let digest = checked(Merge::AnySuccess.apply(&replies))?;
    upstream.backend.redis.remember_script(request.arg(2));
    Ok(digest)
}

pub(super) async fn script_flush(upstream: &Upstream, request: &Request) -> Outcome {
    let flush = request.into();
    let replies = upstream.pool.broadcast(Nodes::Primaries, &flush).await;
    // Even if a node is down: Levee would else teach the scripts back to those that flushed.
    checked(Merge::AnySuccess.apply(&replies))?;
    upstream.backend.redis.forget_scripts();
    Ok(Merge::First.apply(&replies))
}

/// After a FLUSHALL or an ACL change, what Levee remembers must go before the client hears of it.
pub(in crate::client) fn note_server_change(session: &Session, command: &Command) {
    let Some(cache) = session
        .worker
        .cache
        .as_ref()
        .filter(|_| matches!(command.role, Role::Broadcast(..)))
    else {
        return;
    };
    if command.name.starts_with("acl|") {
        cache.logins().forget_all();
    } else if let Some(local) = cache.local().filter(|_| command.writes) {
        local.clear();
    }
}

async fn everywhere(upstream: &Upstream, nodes: Nodes, request: &Request) -> Outcome {
    checked(Merge::First.apply(&upstream.pool.broadcast(nodes, &request.into()).await))
}
