//! The commands that run alone: every earlier one has its reply, and later ones wait.
//!
//! Where Levee answers in Redis's place, it first runs a harmless form of the command as the
//! client's user. Redis thus stays the authority on who may do what, and supplies the errors.

mod borrowed;
mod client;
mod client_list;
mod cluster;
mod explain;
mod info;
mod keyspace;
mod levee;
mod login;
mod operate;
mod pubsub;
mod server;
mod tracking;
mod wait;

use std::rc::Rc;

use bytes::Bytes;

pub(super) use self::pubsub::{Subscriptions, refusal_to_subscriber};
pub(super) use self::server::{LOCAL_ONLY, may_set_config, note_server_change};
pub(super) use self::tracking::{Tracker, caching_command};
pub(super) use self::wait::Written;
use super::pipeline::Manner;
use super::session::{Replies, Session};
use super::transaction;
use super::upstream::Upstream;
use crate::command::{Local, Role};
use crate::resp::reply::checked;
use crate::resp::{Request, encode, is_http_word, reply};

pub(super) enum Alone {
    /// Ask Redis whether a new client must log in.
    CheckGate,
    /// Reply to the commands that a transaction has collected so far.
    ConfirmQueued,
    Command(Request),
    /// A command that may take for ever.
    Blocking(Request),
}

impl Alone {
    pub fn may_block(&self) -> bool {
        matches!(self, Self::Blocking(_))
    }
}

/// A reply; `Err` only so that `?` can end a command with an error reply.
type Outcome = Result<Bytes, Bytes>;

fn syntax_error() -> Bytes {
    encode::error("ERR syntax error")
}

/// Returns everything that is to be sent to the client.
pub(super) async fn run(
    session: &mut Session,
    upstream: Option<Rc<Upstream>>,
    alone: Alone,
    manner: Manner,
) -> Bytes {
    let (upstream, request) = match (upstream, alone) {
        (None, _) | (_, Alone::CheckGate) => return login::check_gate(session).await,
        (Some(upstream), Alone::ConfirmQueued) => {
            return transaction::confirm(session, &upstream).await.into();
        }
        (Some(upstream), Alone::Command(request) | Alone::Blocking(request)) => (upstream, request),
    };
    let (mut owed, reply) = if session.state.transaction.is_none() {
        (Vec::new(), run_with(session, &upstream, &request).await)
    } else if request.is(0, "exec") {
        Box::pin(transaction::exec(session, &upstream, &request)).await
    } else {
        (
            transaction::confirm(session, &upstream).await,
            run_with(session, &upstream, &request).await,
        )
    };
    session.peer.details().queued = session.state.transaction.as_ref().map(|open| open.queued());

    // CLIENT REPLY ON and RESET are heard, and pub/sub confirmations count as pushes.
    let turned_on = session.state.replies == Replies::On
        && ((request.is(0, "client") && request.is(1, "reply")) || request.is(0, "reset"));
    let is_push =
        request.arg(0).to_ascii_lowercase().ends_with(b"subscribe") && !reply::is_error(&reply);
    if manner.silent && !turned_on && !is_push {
        return owed.into();
    } else if owed.is_empty() {
        return reply;
    }
    owed.extend_from_slice(&reply);
    owed.into()
}

/// Runs a command with the session's present identity.
pub(super) async fn run_now(session: &mut Session, request: &Request) -> Bytes {
    match session.pool.route() {
        Ok(route) => run_with(session, &Upstream::new(session, route), request).await,
        Err(no_topology) => no_topology,
    }
}

async fn run_with(session: &mut Session, upstream: &Upstream, request: &Request) -> Bytes {
    let outcome = match upstream.commands().find(request) {
        None if is_http_word(request.arg(0)) => {
            session.closing = true;
            Ok(Bytes::new())
        }
        None => Ok(borrowed::isolated(session, upstream, request).await),
        Some(command) => match command.role {
            Role::Broadcast(nodes, merge) => {
                let replies = upstream.pool.broadcast(nodes, &request.into()).await;
                if !replies.iter().all(|reply| reply::has_code(reply, "NOPERM")) {
                    note_server_change(session, command);
                }
                Ok(merge.apply(&replies))
            }
            Role::Local(Local::Watch) => {
                Ok(Box::pin(transaction::watch(session, upstream, command, request)).await)
            }
            Role::Local(local) => Box::pin(run_local(session, upstream, local, request)).await,
            _ => Box::pin(borrowed::run(session, upstream, command, request)).await,
        },
    };
    outcome.unwrap_or_else(|error| error)
}

async fn run_local(
    session: &mut Session,
    upstream: &Upstream,
    local: Local,
    request: &Request,
) -> Outcome {
    match local {
        Local::Auth => login::auth(session, upstream, request).await,
        Local::Hello => login::hello(session, upstream, request).await,
        Local::Select => login::select(session, upstream, request).await,
        Local::Reset => Ok(login::reset(session)),
        Local::Quit => {
            session.closing = true;
            Ok(encode::OK)
        }
        Local::Discard if session.state.transaction.take().is_some() => {
            transaction::unwatch(session).await;
            Ok(encode::OK)
        }
        Local::Unwatch => {
            transaction::unwatch(session).await;
            Ok(upstream.ask(request).await)
        }
        // Outside a transaction, Redis has an error for these.
        Local::Discard | Local::Exec | Local::Multi | Local::Watch => {
            Ok(borrowed::isolated(session, upstream, request).await)
        }
        Local::Ping => pubsub::ping(upstream, request).await,
        Local::Subscribe(kind) => pubsub::subscribe(session, upstream, kind, request).await,
        Local::Unsubscribe(kind) => Ok(pubsub::unsubscribe(session, kind, request).await),
        Local::Client => client::run(session, upstream, request).await,
        Local::Cluster => cluster::run(session, upstream, request).await,
        Local::RoutingHint => Ok(encode::OK),
        Local::Info => info::info(session, upstream, request).await,
        Local::Role => Ok(polish(session, local, request, upstream.ask(request).await)),
        Local::Scan => keyspace::scan(upstream, request).await,
        Local::Keys => keyspace::keys(upstream, request).await,
        Local::RandomKey => keyspace::random_key(upstream, request).await,
        Local::Monitor => server::monitor(session, upstream, request).await,
        Local::ConfigSet => server::config_set(session, upstream, request).await,
        Local::Unpause => Ok(server::unpause(upstream, request).await),
        Local::ScriptLoad => server::script_load(upstream, request).await,
        Local::ScriptFlush => server::script_flush(upstream, request).await,
        Local::Levee => levee::run(session, upstream, request).await,
        Local::Wait => wait::wait(session, upstream, request).await,
    }
}

/// Takes Levee's keys and the backends' addresses out of one node's reply.
pub(super) fn polish(session: &Session, local: Local, request: &Request, reply: Bytes) -> Bytes {
    match local {
        _ if reply::is_error(&reply) => reply,
        Local::Info => info::merged(session, request, &[reply]),
        Local::Role => info::role(session, &reply),
        Local::Scan => keyspace::visible_page(&reply, |cursor| cursor),
        Local::Keys => keyspace::visible(&reply),
        Local::RandomKey if keyspace::is_hidden(&reply) => session.protocol().null(),
        _ => reply,
    }
}
