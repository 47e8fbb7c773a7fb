//! A subscriber's connection to one node.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::Notify;

use super::{Names, Sink};
use crate::command::Channels;
use crate::redis::{Address, Event, Link, Pool};
use crate::resp::{Batch, encode, reply};

/// How the channels of keyspace events start.
const EVENT_CHANNELS: [&[u8]; 3] = [b"__keyspace@", b"__keyevent@", b"__subkey"];

pub(super) fn could_match_events(kind: Channels, name: &[u8]) -> bool {
    let wildcard = name.iter().position(|byte| b"*?[\\".contains(byte));
    match (kind, wildcard) {
        (Channels::Sharded, _) => false,
        (Channels::Pattern, Some(at)) => {
            let fixed = &name[..at];
            is_event_channel(fixed) || EVENT_CHANNELS.iter().any(|start| start.starts_with(fixed))
        }
        _ => is_event_channel(name),
    }
}

fn is_event_channel(channel: &[u8]) -> bool {
    EVENT_CHANNELS
        .iter()
        .any(|start| channel.starts_with(start))
}

pub(super) struct Node {
    link: Link,
    subscribed: Names,
    signals: Rc<Signals>,
}

/// Shared with the link's listener.
#[derive(Default)]
struct Signals {
    is_home: Cell<bool>,
    /// Sharded channels that Redis has unsubscribed, as it does when their slot leaves.
    unsubscribed: RefCell<Vec<Bytes>>,
}

impl Node {
    pub fn new(pool: &Pool, address: &Address, sink: &Sink, trouble: &Rc<Notify>) -> Self {
        let signals = Rc::<Signals>::default();
        let (shared, sink, trouble) = (Rc::downgrade(&signals), sink.clone(), trouble.clone());
        let listener = move |event| match (event, shared.upgrade()) {
            (_, None) => {}
            (Event::Lost, _) => trouble.notify_one(),
            (Event::Push(push), Some(signals)) => signals.sort(push, &sink, &trouble),
        };
        let link = pool.listening_link(address, Rc::new(listener));
        link.pin();
        Self {
            link,
            subscribed: Names::default(),
            signals,
        }
    }

    pub async fn log_in(&self, auth: &Batch) -> bool {
        self.link.call(auth).await == encode::OK
    }

    pub fn set_home(&self, is_home: bool) {
        self.signals.is_home.set(is_home);
    }

    pub fn has(&self, kind: Channels, name: &Bytes) -> bool {
        self.subscribed[kind as usize].contains(name)
    }

    pub fn request(
        &self,
        kind: Channels,
        subscribe: bool,
        names: &[Bytes],
    ) -> impl Future<Output = Bytes> + use<> {
        let verb = Bytes::from(kind.verb(subscribe));
        self.link
            .call_for_pushes(encode::strings([&verb].into_iter().chain(names)))
    }

    pub fn record(&mut self, kind: Channels, subscribed: bool, names: Vec<Bytes>) {
        let set = &mut self.subscribed[kind as usize];
        for name in names {
            if subscribed {
                set.insert(name);
            } else {
                set.remove(&name);
            }
        }
    }

    /// Takes note of what Redis did by itself. Returns whether the connection still stands.
    pub fn catch_up(&mut self) -> bool {
        self.record(Channels::Sharded, false, self.signals.unsubscribed.take());
        !self.link.is_broken()
    }
}

impl Signals {
    fn sort(&self, push: Bytes, sink: &Sink, trouble: &Notify) {
        let mut parts = reply::elements(&push);
        let Some(kind) = parts.next() else { return };
        let mut name = |skip| {
            parts
                .nth(skip)
                .and_then(|part| reply::text(&part).map(Bytes::copy_from_slice))
        };
        let wanted = match reply::text(&kind) {
            Some(b"smessage") => true,
            // Other nodes repeat the home node's plain messages.
            Some(b"message") => {
                self.is_home.get() || name(0).is_some_and(|at| is_event_channel(&at))
            }
            Some(b"pmessage") => {
                self.is_home.get() || name(1).is_some_and(|at| is_event_channel(&at))
            }
            Some(b"sunsubscribe") => {
                self.unsubscribed.borrow_mut().extend(name(0));
                trouble.notify_one();
                false
            }
            _ => false,
        };
        if wanted {
            sink(Some(push));
        }
    }
}
