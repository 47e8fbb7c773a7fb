//! CLIENT INFO, LIST, KILL and UNBLOCK.

use std::sync::Arc;

use bytes::Bytes;

use super::{Outcome, checked, syntax_error};
use crate::client::peer::{Details, Peer};
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::Slot;
use crate::resp::{Batch, Request, encode, reply};

/// An id that no connection to Redis has, to try a command's permission on.
const NOBODY: &str = "9223372036854775807";

pub(super) async fn info(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    let model = checked(upstream.ask(request).await)?;
    Ok(session
        .protocol()
        .verbatim(&describe(&session.peer, &reply::string(&model))))
}

pub(super) async fn list(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    // Redis checks the filters; without any, its whole list would be a waste.
    let trial = match request.count() {
        2 => Batch::command(["CLIENT", "LIST", "ID", NOBODY]),
        _ => request.into(),
    };
    checked(upstream.ask(trial).await)?;
    let mut peers = session.worker.peers.all();
    if request.is(2, "id") && request.count() > 3 {
        let ids: Option<Vec<_>> = (3..request.count()).map(|at| request.integer(at)).collect();
        let ids = ids.ok_or_else(|| encode::error("ERR Invalid client ID"))?;
        peers = ids
            .into_iter()
            .filter_map(|id| session.worker.peers.get(id))
            .collect();
    } else {
        filter(&mut peers, session, request)?;
    }
    let model = upstream
        .backend
        .own
        .call(Slot::None, &Batch::command(["CLIENT", "INFO"]))
        .await;
    let model = reply::string(&checked(model)?);
    let lines: String = peers.iter().map(|peer| describe(peer, &model)).collect();
    Ok(session.protocol().verbatim(&lines))
}

pub(super) async fn kill(session: &mut Session, upstream: &Upstream, request: &Request) -> Outcome {
    let by_address = request.count() == 3;
    // Redis checks the filters. One more, for an address that nobody has, makes them harmless.
    let filters = request.args_from(2).filter(|_| !by_address);
    let harmless = request.args_from(0).take(2).chain(filters);
    let harmless = harmless.chain([&b"ADDR"[..], b"nowhere"]);
    checked(upstream.ask(Batch::command(harmless)).await)?;
    let mut peers = session.worker.peers.all();
    if by_address {
        peers.retain(|peer| peer.address.to_string().as_bytes() == request.arg(2));
    } else {
        filter(&mut peers, session, request)?;
        let includes_self = (2..request.count())
            .step_by(2)
            .any(|at| request.is(at, "skipme"));
        peers.retain(|peer| includes_self || peer.id != session.peer.id);
    }
    for peer in &peers {
        if peer.id == session.peer.id {
            session.closing = true;
        } else {
            peer.kill();
        }
    }
    match peers.len() {
        0 if by_address => Err(encode::error("ERR No such client")),
        _ if by_address => Ok(encode::OK),
        killed => Ok(encode::integer(killed)),
    }
}

/// Applies the pairs of filter and value from the third argument on.
fn filter(peers: &mut Vec<Arc<Peer>>, session: &Session, request: &Request) -> Result<(), Bytes> {
    if !request.count().is_multiple_of(2) {
        return Err(syntax_error());
    }
    for at in (2..request.count()).step_by(2) {
        let value = request.arg(at + 1);
        let positive = |name: &str| {
            let number = request.integer(at + 1).filter(|&number| number > 0);
            number
                .map(i64::cast_unsigned)
                .ok_or_else(|| encode::error(format_args!("ERR {name} should be greater than 0")))
        };
        match (
            &*request.arg(at).to_ascii_lowercase(),
            &*value.to_ascii_lowercase(),
        ) {
            (b"id", _) => {
                let id = positive("client-id")?;
                peers.retain(|peer| peer.id == id);
            }
            (b"maxage", _) => {
                let age = positive("maxage")?;
                peers.retain(|peer| peer.connected.elapsed().as_secs() >= age);
            }
            (b"type", b"normal") => peers.retain(|peer| !peer.details().is_subscribed()),
            (b"type", b"pubsub") => peers.retain(|peer| peer.details().is_subscribed()),
            (b"type", b"master" | b"primary" | b"slave" | b"replica") => peers.clear(),
            (b"type", _) => {
                let name = String::from_utf8_lossy(value);
                return Err(encode::error(format_args!(
                    "ERR Unknown client type '{name}'"
                )));
            }
            (b"addr", _) => peers.retain(|peer| peer.address.to_string().as_bytes() == value),
            (b"laddr", _) => {
                peers.retain(|peer| peer.local_address.to_string().as_bytes() == value)
            }
            (b"user", _) => peers.retain(|peer| peer.details().user == value),
            (b"name", _) => peers.retain(|peer| peer.details().name == value),
            (b"skipme", b"yes") => peers.retain(|peer| peer.id != session.peer.id),
            (b"skipme", b"no") => {}
            _ => return Err(syntax_error()),
        }
    }
    Ok(())
}

/// Redis does the unblocking, so that an element that is popped at that moment is not lost.
pub(super) async fn unblock(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    let Some(id) = request.integer(2) else {
        return Err(upstream.ask(request).await);
    };
    let blocked_on = session
        .worker
        .peers
        .get(id)
        .and_then(|peer| peer.details().blocked_on.clone());
    let (address, id) = match blocked_on {
        Some((address, id)) => (address, id.to_string()),
        None => (
            upstream.route.link(Slot::None).address.clone(),
            NOBODY.into(),
        ),
    };
    let args = [b"CLIENT", &b"UNBLOCK"[..], id.as_bytes()]
        .into_iter()
        .chain(request.args_from(3));
    Ok(upstream
        .pool
        .link(&address)
        .call(&Batch::command(args))
        .await)
}

/// `model` is a line from the backend, so that the fields are the ones that its version has.
fn describe(peer: &Peer, model: &str) -> String {
    let details = peer.details().clone();
    let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
    let (last_command, last_active) = details
        .last_command
        .clone()
        .unwrap_or(("NULL".into(), peer.connected));
    let fields = model
        .split_whitespace()
        .filter_map(|field| field.split_once('='))
        .map(|(name, theirs)| {
            let value = match name {
                "id" => peer.id.to_string(),
                "addr" => peer.address.to_string(),
                "laddr" => peer.local_address.to_string(),
                "name" => text(&details.name),
                "age" => peer.connected.elapsed().as_secs().to_string(),
                "idle" => last_active.elapsed().as_secs().to_string(),
                "flags" => flags(&details),
                "db" => details.database.to_string(),
                "sub" => details.subscriptions[0].to_string(),
                "psub" => details.subscriptions[1].to_string(),
                "ssub" => details.subscriptions[2].to_string(),
                "multi" => details
                    .queued
                    .map_or("-1".into(), |queued| queued.to_string()),
                "cmd" => last_command.to_string(),
                "user" => text(&details.user),
                "redir" => details.tracking.map_or("-1".into(), |id| id.to_string()),
                "resp" => (details.protocol as u8).to_string(),
                "lib-name" => text(&details.library_name),
                "lib-ver" => text(&details.library_version),
                // Buffer sizes and counters, which are the backend connection's.
                _ if theirs.parse::<i64>().is_ok() => "0".into(),
                _ => theirs.into(),
            };
            format!("{name}={value}")
        });
    fields.collect::<Vec<_>>().join(" ") + "\n"
}

fn flags(details: &Details) -> String {
    let all = [
        ('O', details.monitoring),
        ('P', details.is_subscribed()),
        ('x', details.queued.is_some()),
        ('b', details.blocked_on.is_some()),
        ('t', details.tracking.is_some()),
        ('e', details.no_evict),
        ('T', details.no_touch),
    ];
    let flags: String = all
        .iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(flag, _)| flag)
        .collect();
    if flags.is_empty() { "N".into() } else { flags }
}
