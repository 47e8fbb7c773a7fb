//! What Redis would remember about a connection, which Levee remembers in its place.

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;

use super::Worker;
use super::commands::{Subscriptions, Tracker, Written};
use super::peer::Peer;
use super::transaction::{Transaction, Watch};
use crate::redis::{Identity, Link, Pool};
use crate::resp::Protocol;

/// Whether the client may run commands.
#[derive(Default)]
pub(super) enum Gate {
    /// Redis must be asked whether it wants a login.
    #[default]
    Unchecked,
    /// Until the client logs in, commands get this reply.
    Closed(Bytes),
    /// Redis gave this fault instead of an answer. Nothing is sent, but the database may answer reads.
    Unanswered(Bytes),
    Open,
}

impl Gate {
    /// The reply to a command, unless the client may run commands.
    #[inline]
    pub fn refusal(&self) -> Option<&Bytes> {
        match self {
            Self::Closed(reply) | Self::Unanswered(reply) => Some(reply),
            Self::Unchecked | Self::Open => None,
        }
    }
}

/// Set by CLIENT REPLY.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Replies {
    #[default]
    On,
    SkipNext,
    Off,
}

pub(super) struct Session {
    pub worker: Rc<Worker>,
    pub peer: Arc<Peer>,
    /// The links for this client's identity.
    pub pool: Rc<Pool>,
    pub state: State,
    /// Close once the replies so far have been sent.
    pub closing: bool,
}

/// What RESET forgets, besides the identity.
#[derive(Default)]
pub(super) struct State {
    pub gate: Gate,
    pub transaction: Option<Box<Transaction>>,
    pub watch: Option<Box<Watch>>,
    pub subscriptions: Option<Box<Subscriptions>>,
    pub tracker: Option<Rc<Tracker>>,
    /// Its lines are passed on for as long as the token lives.
    pub monitor: Option<(Link, Rc<()>)>,
    pub replies: Replies,
    /// The CLIENT CACHING answer that goes with the next command.
    pub caching: Option<bool>,
    pub written: Written,
}

impl Session {
    pub fn new(worker: Rc<Worker>, peer: Arc<Peer>) -> Self {
        let pool = worker.backend.pool(&Identity::default());
        let mut session = Self {
            worker,
            peer,
            pool: pool.clone(),
            state: State::default(),
            closing: false,
        };
        session.adopt(pool);
        session
    }

    pub fn identity(&self) -> &Identity {
        self.pool.identity()
    }

    pub fn protocol(&self) -> Protocol {
        self.identity().protocol
    }

    /// Takes on the identity of `pool`, which Redis has accepted.
    pub fn adopt(&mut self, pool: Rc<Pool>) {
        let identity = pool.identity();
        let mut details = self.peer.details();
        details.user = identity.user();
        details.protocol = identity.protocol;
        details.database = identity.database;
        details.no_touch = identity.no_touch;
        drop(details);
        self.pool = match &self.state.tracker {
            Some(tracker) => tracker.switch_to(identity),
            None => self.worker.backend.keep(pool),
        };
    }

    /// Whether the next command's reply is to be dropped.
    #[inline]
    pub fn take_silence(&mut self) -> bool {
        let replies = self.state.replies;
        if replies == Replies::SkipNext {
            self.state.replies = Replies::On;
        }
        replies != Replies::On
    }

    /// Whether Redis must see this client's reads, for WATCH or tracking.
    #[inline]
    pub fn needs_reads_seen(&self) -> bool {
        self.state.watch.is_some() || self.state.tracker.is_some()
    }

    /// Whether a GET would simply be run and answered.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        let state = &self.state;
        matches!(state.gate, Gate::Open)
            && state.replies == Replies::On
            && state.transaction.is_none()
            && state.subscriptions.is_none()
    }

    /// In RESP2, a subscriber may do little but subscribe.
    #[inline]
    pub fn is_only_subscriber(&self) -> bool {
        self.state.subscriptions.is_some() && self.protocol() == Protocol::Resp2
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.worker.peers.remove(&self.peer);
    }
}
