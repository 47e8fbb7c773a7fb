//! What other clients, on any worker, can see of a client and do to it.

use std::mem;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Context;
use std::time::Instant;

use bytes::Bytes;
use dashmap::DashMap;
use futures_util::task::AtomicWaker;

use crate::redis::Address;
use crate::resp::Protocol;

/// Every client of this process.
#[derive(Default)]
pub struct Peers {
    by_id: DashMap<u64, Arc<Peer>>,
    last_id: AtomicU64,
}

impl Peers {
    pub(super) fn add(&self, address: SocketAddr, local_address: SocketAddr) -> Arc<Peer> {
        let peer = Arc::new(Peer {
            id: self.last_id.fetch_add(1, Ordering::Relaxed) + 1,
            address,
            local_address,
            connected: Instant::now(),
            details: Mutex::default(),
            notices: Mutex::default(),
            has_notices: AtomicBool::new(false),
            waker: AtomicWaker::new(),
        });
        self.by_id.insert(peer.id, peer.clone());
        peer
    }

    pub(super) fn remove(&self, peer: &Peer) {
        self.by_id.remove(&peer.id);
    }

    pub(super) fn get(&self, id: i64) -> Option<Arc<Peer>> {
        Some(self.by_id.get(&u64::try_from(id).ok()?)?.clone())
    }

    pub(super) fn count(&self) -> usize {
        self.by_id.len()
    }

    /// Oldest first.
    pub(super) fn all(&self) -> Vec<Arc<Peer>> {
        let mut peers: Vec<_> = self.by_id.iter().map(|peer| peer.clone()).collect();
        peers.sort_by_key(|peer| peer.id);
        peers
    }
}

pub(super) struct Peer {
    pub id: u64,
    pub address: SocketAddr,
    pub local_address: SocketAddr,
    pub connected: Instant,
    details: Mutex<Details>,
    notices: Mutex<Notices>,
    has_notices: AtomicBool,
    waker: AtomicWaker,
}

#[derive(Clone, Default)]
pub(super) struct Details {
    pub name: Bytes,
    pub library_name: Bytes,
    pub library_version: Bytes,
    pub user: Bytes,
    pub protocol: Protocol,
    pub database: u32,
    /// By kind of channel.
    pub subscriptions: [usize; 3],
    /// The number of commands queued, inside MULTI.
    pub queued: Option<usize>,
    /// Inside CLIENT TRACKING, the id that invalidations go to, or 0 for its own.
    pub tracking: Option<u64>,
    pub no_evict: bool,
    pub no_touch: bool,
    pub monitoring: bool,
    /// The node, and the id there, of the connection that runs its blocking command.
    pub blocked_on: Option<(Address, i64)>,
    pub last_command: Option<(Arc<str>, Instant)>,
}

impl Details {
    pub fn is_subscribed(&self) -> bool {
        self.subscriptions != [0; 3]
    }
}

#[derive(Default)]
pub(super) struct Notices {
    /// Finished frames that no command asked for.
    pub pushes: Vec<Bytes>,
    pub killed: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Peer {
    pub fn details(&self) -> MutexGuard<'_, Details> {
        lock(&self.details)
    }

    pub fn is_remote(&self) -> bool {
        !self.address.ip().to_canonical().is_loopback()
    }

    pub fn push(&self, frame: Bytes) {
        self.notify(|notices| notices.pushes.push(frame));
    }

    pub fn kill(&self) {
        self.notify(|notices| notices.killed = true);
    }

    fn notify(&self, change: impl FnOnce(&mut Notices)) {
        change(&mut lock(&self.notices));
        self.has_notices.store(true, Ordering::SeqCst);
        self.waker.wake();
    }

    #[inline]
    pub fn take_notices(&self, cx: &mut Context<'_>) -> Option<Notices> {
        self.waker.register(cx.waker());
        if !self.has_notices.load(Ordering::SeqCst) {
            return None;
        }
        self.has_notices.store(false, Ordering::SeqCst);
        Some(mem::take(&mut lock(&self.notices)))
    }

    pub fn take_pushes(&self) -> Vec<Bytes> {
        mem::take(&mut lock(&self.notices).pushes)
    }
}
