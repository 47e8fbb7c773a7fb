//! Subscribing. Levee writes the confirmations, since no one node knows a client's whole count.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;

use super::{Outcome, checked};
use crate::cache::side_key;
use crate::client::peer::Peer;
use crate::client::session::Session;
use crate::client::upstream::{CROSSSLOT, Upstream};
use crate::command::{Channels, Command, Local, Role, Slot};
use crate::redis::Subscriber;
use crate::resp::{Protocol, Request, encode, reply};

pub(in crate::client) struct Subscriptions {
    subscriber: Subscriber,
    /// By kind of channel.
    names: [BTreeSet<Bytes>; 3],
}

impl Subscriptions {
    fn new(session: &Session) -> Box<Self> {
        let peer = session.peer.clone();
        let sink = move |message| relay(&peer, message);
        let subscriber = Subscriber::new(&session.worker.backend.redis, session.identity(), sink);
        Box::new(Self {
            subscriber,
            names: Default::default(),
        })
    }

    fn confirmation(
        &self,
        protocol: Protocol,
        kind: Channels,
        subscribe: bool,
        name: Option<&Bytes>,
    ) -> Bytes {
        let [plain, patterns, sharded] = self.counts();
        let count = if kind == Channels::Sharded {
            sharded
        } else {
            plain + patterns
        };
        let name = name.map_or_else(|| protocol.null(), encode::bulk);
        protocol.push(&[
            encode::bulk(kind.verb(subscribe)),
            name,
            encode::integer(count),
        ])
    }

    fn counts(&self) -> [usize; 3] {
        self.names.each_ref().map(BTreeSet::len)
    }

    fn put_back(self: Box<Self>, session: &mut Session) {
        session.peer.details().subscriptions = self.counts();
        session.state.subscriptions = (self.counts() != [0; 3]).then_some(self);
    }
}

fn relay(peer: &Arc<Peer>, message: Option<Bytes>) {
    match message {
        None => peer.kill(),
        Some(message) if is_about_own_key(&message) => {}
        Some(message) if peer.details().protocol == Protocol::Resp2 => {
            peer.push(encode::retyped(b'*', &message))
        }
        Some(message) => peer.push(message),
    }
}

/// A keyspace event names its key at the end of the channel, a key event in the payload.
fn is_about_own_key(message: &Bytes) -> bool {
    let mut parts = reply::elements(message).skip(if message.starts_with(b">4") { 2 } else { 1 });
    let channel = parts.next().unwrap_or_default();
    let channel = reply::text(&channel).unwrap_or_default();
    if channel.starts_with(b"__keyspace@") {
        channel
            .splitn(2, |&byte| byte == b':')
            .nth(1)
            .is_some_and(side_key::is_reserved)
    } else {
        channel.starts_with(b"__keyevent@")
            && parts
                .next()
                .is_some_and(|key| super::keyspace::is_hidden(&key))
    }
}

fn names(request: &Request) -> Vec<Bytes> {
    (1..request.count())
        .map(|index| request.owned_arg(index))
        .collect()
}

pub(super) async fn subscribe(
    session: &mut Session,
    upstream: &Upstream,
    kind: Channels,
    request: &Request,
) -> Outcome {
    let names = names(request);
    if kind == Channels::Sharded
        && upstream.spans_slots(
            names
                .iter()
                .fold(Slot::None, |slot, name| slot.and(Slot::of(name))),
        )
    {
        return Err(CROSSSLOT);
    }
    let mut subscriptions = session
        .state
        .subscriptions
        .take()
        .unwrap_or_else(|| Subscriptions::new(session));
    subscriptions.subscriber.log_in_as(session.identity()).await;
    let new: Vec<_> = names
        .iter()
        .filter(|name| !subscriptions.names[kind as usize].contains(*name))
        .cloned()
        .collect();
    let outcome = subscriptions.subscriber.add(kind, &new).await.map(|()| {
        let confirmations = names.iter().map(|name| {
            subscriptions.names[kind as usize].insert(name.clone());
            subscriptions.confirmation(session.protocol(), kind, true, Some(name))
        });
        confirmations.collect::<Vec<_>>().concat().into()
    });
    subscriptions.put_back(session);
    outcome
}

pub(super) async fn unsubscribe(session: &mut Session, kind: Channels, request: &Request) -> Bytes {
    let mut subscriptions = session
        .state
        .subscriptions
        .take()
        .unwrap_or_else(|| Subscriptions::new(session));
    let mut names = names(request);
    if names.is_empty() {
        names.extend(subscriptions.names[kind as usize].iter().cloned());
    }
    subscriptions.subscriber.remove(kind, &names).await;
    let mut replies = session.peer.take_pushes();
    for name in &names {
        subscriptions.names[kind as usize].remove(name);
        replies.push(subscriptions.confirmation(session.protocol(), kind, false, Some(name)));
    }
    if names.is_empty() {
        replies.push(subscriptions.confirmation(session.protocol(), kind, false, None));
    }
    subscriptions.put_back(session);
    replies.concat().into()
}

/// PING from a RESP2 subscriber.
pub(super) async fn ping(upstream: &Upstream, request: &Request) -> Outcome {
    checked(upstream.ask(request).await)?;
    Ok(encode::strings([
        b"pong",
        request.args_from(1).next().unwrap_or_default(),
    ]))
}

pub(in crate::client) fn refusal_to_subscriber(
    upstream: &Upstream,
    command: &Command,
) -> Option<Bytes> {
    if let Role::Local(
        Local::Subscribe(_) | Local::Unsubscribe(_) | Local::Ping | Local::Quit | Local::Reset,
    ) = command.role
    {
        return None;
    }
    let has_shards = upstream
        .commands()
        .find(&Request::new(["SUNSUBSCRIBE"]))
        .is_some();
    let (name, kinds) = match command.name.split_once('|') {
        _ if has_shards => (&*command.name, "P|S"),
        Some((container, _)) => (container, "P"),
        None => (&*command.name, "P"),
    };
    Some(encode::error(format_args!(
        "ERR Can't execute '{name}': only ({kinds})SUBSCRIBE / ({kinds})UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
    )))
}
