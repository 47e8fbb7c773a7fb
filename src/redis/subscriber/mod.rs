//! One client's subscriptions, kept in place through failovers and resharding.
//!
//! A Cluster passes plain messages to every node, so one "home" node serves them. A sharded channel
//! lives with its slot. Keyspace events stay on the node where they happen, so whatever could match
//! one is subscribed on every primary.

mod node;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use self::node::{Node, could_match_events};
use super::{Address, FAULT_CODE, Identity, Pool, Redirect, Redis, Route};
use crate::command::{Channels, Slot};
use crate::resp::{Batch, Protocol, reply};

const RETRY_PAUSE: Duration = Duration::from_millis(50);
const KINDS: [Channels; 3] = [Channels::Plain, Channels::Pattern, Channels::Sharded];

/// Names, by [`Channels`] kind.
type Names = [BTreeSet<Bytes>; 3];
/// Gets each message as a RESP3 push, or `None` when Redis has withdrawn the user's access.
type Sink = Rc<dyn Fn(Option<Bytes>)>;

pub struct Subscriber {
    state: Rc<Mutex<State>>,
    repairs: JoinHandle<()>,
    /// The links hold it weakly, so the messages stop the moment that this is dropped.
    _sink: Sink,
}

struct State {
    pool: Pool,
    sink: Sink,
    trouble: Rc<Notify>,
    wanted: Names,
    nodes: HashMap<Address, Node>,
    home: Option<Address>,
}

impl Subscriber {
    pub fn new(redis: &Redis, identity: &Identity, sink: impl Fn(Option<Bytes>) + 'static) -> Self {
        // Only RESP3 tells messages from replies.
        let identity = Identity {
            protocol: Protocol::Resp3,
            ..identity.clone()
        };
        let trouble = Rc::<Notify>::default();
        let sink: Sink = Rc::new(sink);
        let weak_sink = Rc::downgrade(&sink);
        let state = Rc::new(Mutex::new(State {
            pool: Pool::new(redis, identity),
            sink: Rc::new(move |message| {
                if let Some(sink) = weak_sink.upgrade() {
                    sink(message);
                }
            }),
            trouble: trouble.clone(),
            wanted: Names::default(),
            nodes: HashMap::new(),
            home: None,
        }));
        let repairs = tokio::task::spawn_local(repair(state.clone(), redis.clone(), trouble));
        Self {
            state,
            repairs,
            _sink: sink,
        }
    }

    /// Makes later subscriptions as the user in `identity`. As in Redis, the present ones stay.
    pub async fn log_in_as(&self, identity: &Identity) {
        let mut state = self.state.lock().await;
        let old = state.pool.identity().clone();
        let new = Identity {
            credentials: identity.credentials.clone(),
            ..old.clone()
        };
        if new != old {
            let auth = Batch::join(new.commands_from(&old));
            state.pool = Pool::new(&state.pool.redis, new);
            for (address, node) in std::mem::take(&mut state.nodes) {
                if node.log_in(&auth).await {
                    state.nodes.insert(address, node);
                } else {
                    state.trouble.notify_one();
                }
            }
        }
    }

    /// Subscribes to all of `names`, none of which is subscribed yet, or to none.
    pub async fn add(&self, kind: Channels, names: &[Bytes]) -> Result<(), Bytes> {
        let mut state = self.state.lock().await;
        state.wanted[kind as usize].extend(names.iter().cloned());
        let deadline = Instant::now() + state.pool.redis.timeout();
        let mut homes_left = state.pool.route().map_or(0, |route| route.links.len());
        let error = loop {
            let Err(error) = state.apply(kind, names).await else {
                return Ok(());
            };
            let slot = names.first().map_or(Slot::None, |name| Slot::of(name));
            let redirected = Redirect::find(&error, slot).is_some();
            let has_other_home = homes_left > 1 && reply::has_code(&error, FAULT_CODE);
            homes_left -= usize::from(has_other_home);
            if redirected && Instant::now() > deadline {
                break Redirect::gave_up();
            } else if !redirected && !has_other_home {
                break error;
            }
            state.pool.redis.doubt_topology();
            sleep(RETRY_PAUSE).await;
        };
        state.remove(kind, names).await;
        Err(error)
    }

    /// When it returns, the sink has had every message that Redis sent before it knew.
    pub async fn remove(&self, kind: Channels, names: &[Bytes]) {
        self.state.lock().await.remove(kind, names).await;
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.repairs.abort();
    }
}

async fn repair(state: Rc<Mutex<State>>, redis: Redis, trouble: Rc<Notify>) {
    let mut topology_changed = Box::pin(redis.topology_changed());
    loop {
        tokio::select! {
            () = trouble.notified() => {}
            () = &mut topology_changed => topology_changed.set(redis.topology_changed()),
        }
        if state.lock().await.apply_all().await.is_err() {
            redis.doubt_topology();
            trouble.notify_one();
        }
        sleep(RETRY_PAUSE).await;
    }
}

impl State {
    async fn remove(&mut self, kind: Channels, names: &[Bytes]) {
        for name in names {
            self.wanted[kind as usize].remove(name);
        }
        // Only subscribing can fail, and a node that is lost has no subscriptions left.
        self.apply(kind, names).await.ok();
    }

    async fn apply_all(&mut self) -> Result<(), Bytes> {
        let mut result = Ok(());
        for kind in KINDS {
            let names: Vec<_> = self.wanted[kind as usize].iter().cloned().collect();
            result = result.and(self.apply(kind, &names).await);
        }
        let is_refusal = |error: &Bytes| {
            ["NOPERM", "WRONGPASS", "NOAUTH"]
                .iter()
                .any(|code| reply::has_code(error, code))
        };
        if result.as_ref().is_err_and(is_refusal) {
            (self.sink)(None);
        }
        result
    }

    /// Makes Redis's subscriptions to `names` match the wanted ones.
    async fn apply(&mut self, kind: Channels, names: &[Bytes]) -> Result<(), Bytes> {
        let route = self.pool.route()?;
        self.forget_what_is_gone(&route);
        let home = self
            .home
            .get_or_insert_with(|| route.link(Slot::None).address.clone())
            .clone();

        let mut changes: HashMap<(&Address, bool, Slot), Vec<Bytes>> = HashMap::new();
        for name in names {
            let slot = if kind == Channels::Sharded {
                Slot::of(name)
            } else {
                Slot::None
            };
            let main = if kind == Channels::Sharded {
                &route.link(slot).address
            } else {
                &home
            };
            let everywhere = could_match_events(kind, name);
            for address in &route.topology.layout.primaries {
                let want =
                    self.wanted[kind as usize].contains(name) && (everywhere || address == main);
                if want
                    != self
                        .nodes
                        .get(address)
                        .is_some_and(|node| node.has(kind, name))
                {
                    changes
                        .entry((address, want, slot))
                        .or_default()
                        .push(name.clone());
                }
            }
        }
        let calls: Vec<_> = changes
            .iter()
            .map(|(&(address, want, _), names)| {
                let new = || Node::new(&self.pool, address, &self.sink, &self.trouble);
                let node = self.nodes.entry(address.clone()).or_insert_with(new);
                node.set_home(*address == home);
                node.request(kind, want, names)
            })
            .collect();

        let mut result = Ok(());
        for (((address, want, _), names), outcome) in changes.into_iter().zip(join_all(calls).await)
        {
            let node = self.nodes.get_mut(address).expect("inserted above");
            if want && reply::is_error(&outcome) {
                let error = reply::each(outcome).next().unwrap_or_default();
                let unreachable = reply::has_code(&error, FAULT_CODE);
                if unreachable && *address == home {
                    self.home = route
                        .topology
                        .layout
                        .primaries
                        .iter()
                        .cycle()
                        .skip_while(|at| **at != home)
                        .nth(1)
                        .cloned();
                }
                if unreachable && kind != Channels::Sharded && *address != home {
                    // That node's events can wait until it is back.
                    self.trouble.notify_one();
                } else {
                    result = Err(error);
                }
            } else {
                node.record(kind, want, names);
            }
        }
        result
    }

    fn forget_what_is_gone(&mut self, route: &Route) {
        let primaries = &route.topology.layout.primaries;
        self.home.take_if(|home| !primaries.contains(home));
        self.nodes
            .retain(|address, node| primaries.contains(address) && node.catch_up());
        for (address, node) in &self.nodes {
            node.set_home(self.home.as_ref() == Some(address));
        }
    }
}
