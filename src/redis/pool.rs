//! One worker's connections for one identity.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::watch;

use super::discovery::View;
use super::link::{Link, Listener, Profile, Tracking};
use super::{Address, Identity, Redis, Topology};
use crate::command::{Nodes, Slot};
use crate::resp::Batch;

/// Connections kept for the next borrower. A busy blocking client takes its own back at once.
const SPARE_LINKS: usize = 32;

pub struct Pool {
    pub(super) redis: Redis,
    pub(super) profile: Rc<Profile>,
    view: RefCell<watch::Receiver<View>>,
    route: RefCell<Option<Rc<Route>>>,
    shared: RefCell<HashMap<Address, Rc<Link>>>,
    spare: RefCell<Vec<Link>>,
    /// The last slot whose redirects never ended, and when that was found.
    pub(super) stuck: Cell<Option<(Slot, Instant)>>,
}

/// A topology with the shared link to each of its primaries. It never changes: a client that keeps
/// one sends each key's commands down one connection, and so in order.
pub struct Route {
    pub topology: Arc<Topology>,
    pub links: Vec<Rc<Link>>,
    first_down: Arc<AtomicUsize>,
}

impl Route {
    #[inline]
    pub fn is_cluster(&self) -> bool {
        self.topology.layout.is_cluster()
    }

    /// Commands without a slot all go to the first primary that is up.
    #[inline(always)]
    pub fn link(&self, slot: Slot) -> &Link {
        match slot {
            Slot::One(slot) => &self.links[self.topology.layout.owner(slot)],
            _ => self.first_up(),
        }
    }

    fn first_up(&self) -> &Link {
        let mut links = self
            .links
            .iter()
            .skip(self.first_down.load(Ordering::Relaxed));
        links
            .find(|link| !link.is_failing())
            .unwrap_or(&self.links[0])
    }
}

impl Pool {
    pub(super) fn new(redis: &Redis, identity: Identity) -> Self {
        Self::with_profile(redis, Profile::new(redis.transport.clone(), identity))
    }

    /// A pool for one client, whose reads Redis tracks and reports on to `listener`.
    pub fn tracked(
        redis: &Redis,
        identity: Identity,
        tracking: Tracking,
        listener: Listener,
    ) -> Self {
        let mut profile = Profile::new(redis.transport.clone(), identity);
        (profile.tracking, profile.listener) = (Some(tracking), Some(listener));
        Self::with_profile(redis, profile)
    }

    fn with_profile(redis: &Redis, profile: Profile) -> Self {
        let mut view = redis.view.clone();
        view.mark_changed();
        Self {
            redis: redis.clone(),
            profile: profile.into(),
            view: view.into(),
            route: RefCell::default(),
            shared: RefCell::default(),
            spare: RefCell::default(),
            stuck: Cell::default(),
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.profile.identity
    }

    /// The current route, or the error reply that says why there is none yet.
    pub fn route(&self) -> Result<Rc<Route>, Bytes> {
        let mut view = self.view.borrow_mut();
        if let (Some(route), Ok(false)) = (&*self.route.borrow(), view.has_changed()) {
            return Ok(route.clone());
        }
        let topology = view.borrow_and_update().clone()?;
        let layout = &topology.layout;
        self.shared
            .borrow_mut()
            .retain(|address, _| layout.primaries.contains(address));
        self.spare
            .borrow_mut()
            .retain(|link| layout.primaries.contains(&link.address));
        let links = layout
            .primaries
            .iter()
            .map(|address| self.link(address))
            .collect();
        let route = Rc::new(Route {
            topology,
            links,
            first_down: self.redis.transport.first_down.clone(),
        });
        self.route.replace(Some(route.clone()));
        Ok(route)
    }

    pub fn link(&self, address: &Address) -> Rc<Link> {
        let mut shared = self.shared.borrow_mut();
        let new = || Link::new(address.clone(), self.profile.clone()).into();
        shared.entry(address.clone()).or_insert_with(new).clone()
    }

    /// Each node's reply, primaries first; never empty.
    pub async fn broadcast(&self, nodes: Nodes, batch: &Batch) -> Vec<Bytes> {
        let route = match self.route() {
            Ok(route) => route,
            Err(error) => return vec![error],
        };
        let layout = &route.topology.layout;
        let replicas = layout.replicas.iter().filter(|_| nodes == Nodes::All);
        let addresses = layout.primaries.iter().chain(replicas);
        join_all(addresses.map(|address| self.link(address).call(batch))).await
    }

    /// A connection that nobody else uses meanwhile.
    pub fn borrow(self: &Rc<Self>, address: &Address) -> Loan {
        let mut spare = self.spare.borrow_mut();
        match spare.iter().rposition(|link| link.address == *address) {
            Some(at) => Loan {
                link: spare.remove(at),
                pool: self.clone(),
            },
            None => self.borrow_new(address),
        }
    }

    /// Like [`Self::borrow`], but never one that logged in under earlier rules.
    pub fn borrow_new(self: &Rc<Self>, address: &Address) -> Loan {
        Loan {
            link: Link::new(address.clone(), self.profile.clone()),
            pool: self.clone(),
        }
    }

    /// A connection for a stream of frames that nobody asks for, such as MONITOR's.
    pub fn listening_link(&self, address: &Address, listener: Listener) -> Link {
        let profile = Profile {
            listener: Some(listener),
            tracking: None,
            ..(*self.profile).clone()
        };
        Link::new(address.clone(), profile.into())
    }
}

/// Dropping it closes the connection, which is the safe end when its state is in doubt.
pub struct Loan {
    link: Link,
    pool: Rc<Pool>,
}

impl Loan {
    pub fn identity(&self) -> &Identity {
        self.pool.identity()
    }

    /// The connection must be as it was found: no request in flight and no state left on it.
    pub fn give_back(self) {
        self.link.release();
        let mut spare = self.pool.spare.borrow_mut();
        if spare.len() == SPARE_LINKS {
            spare.remove(0);
        }
        spare.push(self.link);
    }
}

impl Deref for Loan {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}
