//! Fetches the local cache's copies, and evicts them when Redis says so.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::cache::Cache;
use crate::cache::local::{Copy, LocalCache, Pulse};
use crate::command::Slot;
use crate::mapping::Resolution;
use crate::redis::{Address, Event, Identity, Link, Pool, Redis};
use crate::resp::{Batch, Protocol, encode, reply};

/// A node that has not answered for this long may have lost its slots, or its way to reach us.
const TRUST: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_millis(250);
/// Between rounds of fetches. With the queue's bound, it caps the extra reads that Redis gets.
const FETCH_PAUSE: Duration = Duration::from_millis(20);

struct Copier {
    cache: Rc<Cache>,
    local: Arc<LocalCache>,
    pool: Pool,
    pulses: RefCell<HashMap<Address, Arc<Pulse>>>,
}

pub(super) async fn run(cache: Rc<Cache>, local: Arc<LocalCache>, redis: Redis) {
    let identity = Identity {
        protocol: Protocol::Resp3,
        ..cache.redis.identity().clone()
    };
    let tracking = ["CLIENT", "TRACKING", "ON"].map(Bytes::from).into();
    let listener = Rc::new({
        let local = local.clone();
        move |event| invalidate(&local, event)
    });
    let pool = Pool::tracked(&redis, identity, tracking, listener);
    let copier = Copier {
        cache,
        local,
        pool,
        pulses: RefCell::default(),
    };
    let follow_topology = async {
        loop {
            redis.topology_changed().await;
            copier.pulses.borrow_mut().clear();
            copier.local.clear();
        }
    };
    tokio::join!(copier.fetch_wanted(), copier.keep_pulse(), follow_topology);
}

fn invalidate(local: &LocalCache, event: Event) {
    let keys = match event {
        Event::Push(push) => reply::elements(&push)
            .nth(1)
            .filter(|keys| !reply::is_null(keys)),
        Event::Lost => None,
    };
    match keys {
        Some(keys) => reply::elements(&keys)
            .for_each(|key| local.evict(reply::text(&key).unwrap_or_default())),
        None => local.clear(),
    }
}

impl Copier {
    fn pulse(&self, link: &Link) -> Arc<Pulse> {
        let mut pulses = self.pulses.borrow_mut();
        pulses
            .entry(link.address.clone())
            .or_insert_with(|| Pulse::new().into())
            .clone()
    }

    async fn keep_pulse(&self) {
        loop {
            for link in self.pool.route().iter().flat_map(|route| &route.links) {
                let (pulse, sent, hello) = (self.pulse(link), Instant::now(), link.hello());
                tokio::task::spawn_local(async move {
                    if !reply::is_error(&hello.await) {
                        pulse.trust_until(sent + TRUST);
                    }
                });
            }
            sleep(HEARTBEAT).await;
        }
    }

    async fn fetch_wanted(&self) {
        loop {
            let keys = self.cache.shared.to_copy.take().await;
            let wants_copy = |key: &Bytes| match self.cache.mappings().resolve(key) {
                Resolution::Mapped(key) => key.mapping.keeping().local_cache,
                _ => false,
            };
            let fetches = keys
                .into_iter()
                .filter(wants_copy)
                .map(|key| self.fetch(key));
            // A frozen node's fetches are dropped, so that it does not hold up the others' next round.
            timeout(TRUST, join_all(fetches)).await.ok();
            sleep(FETCH_PAUSE).await;
        }
    }

    /// Only a value that Redis holds is copied: it says nothing when an absent key is deleted.
    async fn fetch(&self, key: Bytes) -> Option<()> {
        let (route, sent) = (self.pool.route().ok()?, Instant::now());
        if self.local.copies().get(&key, sent).is_some() {
            return None;
        }
        let link = route.link(Slot::of(&key));
        let node = self.pulse(link);
        self.local.reserve(&key);
        let reads = [&b"GET"[..], b"PTTL"].map(|name| encode::strings([name, &key]));
        let mut replies = reply::each(link.call(&Batch::join(reads)).await);
        let (value, left) = (replies.next()?, reply::integer(&replies.next()?));
        let expires = match left.filter(|_| value[0] == b'$' && !reply::is_null(&value)) {
            Some(-1) => None,
            // Redis rounds to whole milliseconds.
            Some(left @ 1..) => Some(sent + Duration::from_millis(left as u64 - 1)),
            _ => {
                self.local.evict(&key);
                return None;
            }
        };
        node.trust_until(sent + TRUST);
        self.local.fill(
            &key,
            Copy {
                reply: Bytes::copy_from_slice(&value),
                expires,
                node,
            },
        );
        Some(())
    }
}
