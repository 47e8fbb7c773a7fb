//! What other clients, on any worker, can see of a client and do to it.

use std::mem;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::task::Context;
use std::time::Instant;

use bytes::Bytes;
use dashmap::DashMap;
use futures_util::task::AtomicWaker;
use parking_lot::{Mutex, MutexGuard};

use crate::redis::Address;
use crate::resp::Protocol;

/// In place of the bytes of a client that is on its way out.
const EVICTED: usize = usize::MAX;

/// Every client of this process.
#[derive(Default)]
pub struct Peers {
    by_id: DashMap<u64, Arc<Peer>>,
    last_id: AtomicU64,
    /// The sum of the clients' `buffered`.
    buffered: AtomicUsize,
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
            buffered: AtomicUsize::new(0),
        });
        self.by_id.insert(peer.id, peer.clone());
        peer
    }

    pub(super) fn remove(&self, peer: &Peer) {
        self.by_id.remove(&peer.id);
        self.write_off(peer);
    }

    /// Records what `peer` holds now, and closes the largest holders while all hold over `limit`.
    pub(super) fn account(&self, peer: &Peer, bytes: usize, limit: usize) {
        let update = |old| (old != EVICTED).then_some(bytes);
        let Ok(old) = peer
            .buffered
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, update)
        else {
            return;
        };
        self.buffered
            .fetch_add(bytes.wrapping_sub(old), Ordering::Relaxed);
        while bytes > old
            && self.buffered.load(Ordering::Relaxed).cast_signed() > limit.cast_signed()
        {
            let held = |peer: &Peer| {
                Some(peer.buffered.load(Ordering::Relaxed)).filter(|&held| held != EVICTED)
            };
            let holders = self
                .by_id
                .iter()
                .filter_map(|peer| Some((held(&peer)?, peer.clone())));
            let Some((held @ 1.., largest)) = holders.max_by_key(|(held, _)| *held) else {
                return;
            };
            tracing::warn!(client = %largest.address, held, "closed the client that held the most of clients.max_buffered");
            self.write_off(&largest);
            largest.kill();
        }
    }

    fn write_off(&self, peer: &Peer) {
        let held = peer.buffered.swap(EVICTED, Ordering::Relaxed);
        if held != EVICTED {
            self.buffered.fetch_sub(held, Ordering::Relaxed);
        }
    }

    pub(super) fn get(&self, id: i64) -> Option<Arc<Peer>> {
        Some(self.by_id.get(&u64::try_from(id).ok()?)?.clone())
    }

    pub(super) fn count(&self) -> usize {
        self.by_id.len()
    }

    /// Has every client closed once it has the replies to what it has sent.
    pub fn drain(&self) {
        for peer in self.all() {
            peer.notify(|notices| notices.draining = true);
        }
    }

    /// Has idle clients move to the new config too, so that they don't keep the old one in memory.
    pub fn announce_reload(&self) {
        for peer in self.all() {
            peer.notify(|notices| notices.reloaded = true);
        }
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
    /// Its requests' and replies' bytes, or [`EVICTED`].
    buffered: AtomicUsize,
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
    pub draining: bool,
    pub reloaded: bool,
}

impl Peer {
    pub fn details(&self) -> MutexGuard<'_, Details> {
        self.details.lock()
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
        change(&mut self.notices.lock());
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
        Some(mem::take(&mut self.notices.lock()))
    }

    pub fn take_pushes(&self) -> Vec<Bytes> {
        mem::take(&mut self.notices.lock().pushes)
    }
}
