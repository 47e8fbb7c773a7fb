//! CLIENT TRACKING. Redis tracks per connection, so a tracking client gets a pool of its own.
//!
//! An invalidation too many is harmless. So whenever Redis may have lost track, such as after a
//! reconnect or a change of topology, the client is told to drop everything.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use bytes::Bytes;
use tokio::task::JoinHandle;

use super::{Outcome, checked, keyspace, syntax_error};
use crate::client::peer::{Peer, Peers};
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::{CommandTable, Merge, Nodes, Slot};
use crate::redis::{Event, Identity, Pool, Redis, Tracking};
use crate::resp::{Batch, Protocol, Request, encode, reply};

pub(in crate::client) struct Tracker {
    redis: Redis,
    peers: Arc<Peers>,
    owner: Arc<Peer>,
    redirect: Option<i64>,
    command: Tracking,
    pool: RefCell<Weak<Pool>>,
    watcher: JoinHandle<()>,
}

impl Tracker {
    fn new(session: &Session, command: Tracking, redirect: Option<i64>) -> Rc<Self> {
        Rc::new_cyclic(|tracker| Self {
            redis: session.worker.backend.redis.clone(),
            peers: session.worker.peers.clone(),
            owner: session.peer.clone(),
            redirect,
            command,
            pool: RefCell::default(),
            watcher: tokio::task::spawn_local(follow_topology(tracker.clone())),
        })
    }

    /// Makes the pool for `identity`. What was read through an earlier one is no longer tracked.
    pub fn switch_to(self: &Rc<Self>, identity: &Identity) -> Rc<Pool> {
        let tracker = Rc::downgrade(self);
        let listener = move |event| match (tracker.upgrade(), event) {
            (Some(tracker), Event::Push(push)) => tracker.relay(&push),
            (Some(tracker), Event::Lost) => tracker.invalidate(None),
            (None, _) => {}
        };
        let pool = Rc::new(Pool::tracked(
            &self.redis,
            identity.clone(),
            self.command.clone(),
            Rc::new(listener),
        ));
        if self.pool.replace(Rc::downgrade(&pool)).strong_count() > 0 {
            self.invalidate(None);
        }
        // Connects: with BCAST, a client hears of keys that it never read.
        pool.route().ok();
        pool
    }

    fn relay(&self, push: &Bytes) {
        let mut parts = reply::elements(push);
        match (parts.next().as_deref().and_then(reply::text), parts.next()) {
            (Some(b"invalidate"), Some(keys)) if !reply::is_null(&keys) => {
                self.invalidate(Some(keyspace::visible(&keys)))
            }
            (Some(b"invalidate"), _) => self.invalidate(None),
            _ => {}
        }
    }

    /// For keys that `batch` read in a way that Redis does not track.
    pub fn invalidate_keys_of(&self, commands: &CommandTable, batch: &Batch) {
        for request in batch.requests() {
            if let Some(command) = commands.find(&request).filter(|command| !command.writes) {
                self.invalidate(Some(encode::strings(
                    command.keys(&request).map(|key| request.arg(key.index)),
                )));
            }
        }
    }

    /// `keys` is an array; `None` stands for all.
    fn invalidate(&self, keys: Option<Bytes>) {
        if keys
            .as_ref()
            .is_some_and(|keys| reply::elements(keys).next().is_none())
        {
            return;
        }
        let target = self
            .redirect
            .map_or(Some(self.owner.clone()), |id| self.peers.get(id));
        let Some(target) = target else {
            if self.owner.details().protocol == Protocol::Resp3 {
                let id = encode::integer(self.redirect.unwrap_or_default());
                self.owner
                    .push(Protocol::Resp3.push(&[encode::bulk("tracking-redir-broken"), id]));
            }
            return;
        };
        let details = target.details();
        let (protocol, is_subscribed) = (details.protocol, details.is_subscribed());
        drop(details);
        let keys = keys.unwrap_or_else(|| protocol.null());
        if protocol == Protocol::Resp3 {
            target.push(protocol.push(&[encode::bulk("invalidate"), keys]));
        } else if is_subscribed && self.redirect.is_some() {
            target.push(protocol.push(&[
                encode::bulk("message"),
                encode::bulk("__redis__:invalidate"),
                keys,
            ]));
        }
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.watcher.abort();
    }
}

async fn follow_topology(tracker: Weak<Tracker>) {
    while let Some(changed) = tracker
        .upgrade()
        .map(|tracker| tracker.redis.topology_changed())
    {
        changed.await;
        if let Some(tracker) = tracker.upgrade() {
            tracker.pool.borrow().upgrade().map(|pool| pool.route());
            tracker.invalidate(None);
        }
    }
}

pub(super) async fn switch(
    session: &mut Session,
    upstream: &Upstream,
    request: &Request,
) -> Outcome {
    let (command, redirect) = without_redirect(session, request)?;
    let shared = session.worker.backend.pool(session.identity());
    if request.is(2, "off") {
        checked(shared.call(Slot::None, &Batch::command(command)).await)?;
        session.state.tracker = None;
        session.peer.details().tracking = None;
        session.adopt(shared);
        return Ok(encode::OK);
    }
    let mut command = command;
    if let Some(old) = &session.state.tracker {
        // Redis checks the new options against the old, and keeps the old prefixes.
        let again = Batch::command(&command);
        let loan = upstream
            .pool
            .borrow(&upstream.route.link(Slot::None).address);
        checked(loan.call(&again).await)?;
        let prefixes = old
            .command
            .windows(2)
            .filter(|pair| pair[0].eq_ignore_ascii_case(b"PREFIX"));
        let kept: Vec<_> = prefixes
            .filter(|pair| !command.windows(2).any(|new| new == *pair))
            .flatten()
            .cloned()
            .collect();
        command.extend(kept);
        if command == old.command && redirect == old.redirect {
            return Ok(encode::OK);
        }
    }
    let tracker = Tracker::new(session, command, redirect);
    let pool = tracker.switch_to(session.identity());
    checked(
        Merge::AnySuccess.apply(
            &pool
                .broadcast(Nodes::Primaries, &Batch::command(["HELLO"]))
                .await,
        ),
    )?;
    if let Some(old) = session.state.tracker.replace(tracker) {
        old.invalidate(None);
    }
    session.peer.details().tracking = Some(redirect.unwrap_or_default().cast_unsigned());
    session.pool = pool;
    Ok(encode::OK)
}

/// REDIRECT names one of Levee's clients, so Levee follows it itself.
fn without_redirect(
    session: &Session,
    request: &Request,
) -> Result<(Tracking, Option<i64>), Bytes> {
    let (mut command, mut redirect, mut at) = (Vec::new(), None, 0);
    while at < request.count() {
        let has_value = at > 2 && at + 1 < request.count();
        if has_value && request.is(at, "REDIRECT") {
            if redirect.is_some() {
                return Err(encode::error(
                    "ERR A client can only redirect to a single other client",
                ));
            }
            let id = request
                .integer(at + 1)
                .ok_or_else(|| encode::error("ERR value is not an integer or out of range"))?;
            let missing = || encode::error("ERR The client ID you want redirect to does not exist");
            redirect = session
                .worker
                .peers
                .get(id)
                .map(|_| Some(id))
                .ok_or_else(missing)?;
            at += 2;
        } else {
            let width = if has_value && request.is(at, "PREFIX") {
                2
            } else {
                1
            };
            command.extend((at..at + width).map(|index| request.owned_arg(index)));
            at += width;
        }
    }
    // Without a value, either would swallow the REDIRECT that a RESP2 link appends.
    let last = request.count() - 1;
    if (request.is(last, "REDIRECT") || request.is(last, "PREFIX"))
        && !request.is(last - 1, "PREFIX")
    {
        return Err(syntax_error());
    }
    Ok((command, redirect))
}

pub(in crate::client) fn caching_command(yes: bool) -> Batch {
    Batch::command(["CLIENT", "CACHING", if yes { "YES" } else { "NO" }])
}

/// The next command may go to another node, so the answer is sent again along with it.
pub(super) async fn caching(
    session: &mut Session,
    upstream: &Upstream,
    request: &Request,
) -> Outcome {
    let replies = upstream
        .ask(Batch::join([
            &request.frame()[..],
            &encode::strings(["HELLO"]),
        ]))
        .await;
    let reply = checked(reply::each(replies).next().unwrap_or_default())?;
    session.state.caching = Some(request.is(2, "yes"));
    Ok(reply)
}

/// CLIENT GETREDIR and TRACKINGINFO.
pub(super) async fn describe(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    let theirs = checked(upstream.ask(request).await)?;
    let redirect = session
        .peer
        .details()
        .tracking
        .map_or(encode::integer(-1), encode::integer);
    if request.is(1, "getredir") {
        return Ok(redirect);
    }
    let fields = reply::pairs(&theirs).map(|(key, value)| match reply::string(&key) {
        key if key == "redirect" => (key, redirect.clone()),
        key => (key, value),
    });
    Ok(session.protocol().map(fields))
}
