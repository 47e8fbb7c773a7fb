//! MOVED, ASK and TRYAGAIN: replies that mean "not run, send it again".

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::{Address, Link, Pool};
use crate::command::Slot;
use crate::metrics;
use crate::resp::{Batch, encode, reply};

/// A settled Cluster needs a MOVED and an ASK at most. Further hops mean that nodes disagree.
const HOPS_WITHOUT_PAUSE: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, PartialEq)]
pub enum Redirect {
    Moved(Address),
    Ask(Address),
    TryAgain,
}

impl Redirect {
    /// The first redirect among the replies to a batch for `slot`.
    pub fn find(replies: &Bytes, slot: Slot) -> Option<Self> {
        let Slot::One(slot) = slot else { return None };
        let mut errors = reply::each(replies.clone()).filter(|reply| reply::is_error(reply));
        errors.find_map(|error| {
            let text = reply::string(&error);
            match *text.split(' ').collect::<Vec<_>>() {
                ["MOVED", named, to] if named.parse() == Ok(slot) => {
                    Address::parse(to).map(Self::Moved)
                }
                ["ASK", named, to] if named.parse() == Ok(slot) => {
                    Address::parse(to).map(Self::Ask)
                }
                // The whole start, since a script that ran may return a TRYAGAIN of its own.
                ["TRYAGAIN", "Multiple", "keys", "request", ..] => Some(Self::TryAgain),
                _ => None,
            }
        })
    }

    /// Stands in for a redirect that can't be followed, which would show a backend's address.
    pub fn gave_up() -> Bytes {
        encode::error("TRYAGAIN the slot is moving; the command was not run")
    }
}

/// Where to send a batch next.
pub struct Hop {
    pub address: Address,
    asking: bool,
}

impl Hop {
    pub fn call(&self, link: &Link, batch: &Batch) -> impl Future<Output = Bytes> + use<> {
        if self.asking {
            drop(link.call(&Batch::command(["ASKING"])));
        }
        link.call(batch)
    }
}

impl Pool {
    /// Runs `batch` on the shared connection to whichever node has `slot`.
    pub async fn call(&self, slot: Slot, batch: &Batch) -> Bytes {
        let first = self.first_try(slot, batch).await;
        self.resume(slot, batch, first).await
    }

    /// Like [`Self::call`], given the replies from the first try.
    pub async fn resume(&self, slot: Slot, batch: &Batch, replies: Bytes) -> Bytes {
        self.follow(slot, replies, true, async |hop| {
            hop.call(&self.link(&hop.address), batch).await
        })
        .await
    }

    /// Like [`Self::call`], but a TRYAGAIN is returned rather than waited out.
    pub(super) async fn call_unless_moving(&self, slot: u16, batch: &Batch) -> Bytes {
        let slot = Slot::One(slot);
        let first = self.first_try(slot, batch).await;
        self.follow(slot, first, false, async |hop| {
            hop.call(&self.link(&hop.address), batch).await
        })
        .await
    }

    /// Like [`Self::call`], but `send` chooses the connection to each node.
    pub async fn call_through(&self, slot: Slot, mut send: impl AsyncFnMut(Hop) -> Bytes) -> Bytes {
        let address = match self.route() {
            Ok(route) => route.link(slot).address.clone(),
            Err(error) => return error,
        };
        let first = send(Hop {
            address,
            asking: false,
        })
        .await;
        self.follow(slot, first, true, send).await
    }

    async fn first_try(&self, slot: Slot, batch: &Batch) -> Bytes {
        match self.route().map(|route| route.link(slot).call(batch)) {
            Ok(replies) => replies.await,
            Err(error) => error.repeat(batch.replies as usize).into(),
        }
    }

    async fn follow(
        &self,
        slot: Slot,
        mut replies: Bytes,
        wait_out_migration: bool,
        mut send: impl AsyncFnMut(Hop) -> Bytes,
    ) -> Bytes {
        let mut since = None;
        let mut hops = 0;
        while let Some(redirect) = Redirect::find(&replies, slot) {
            let Some(route) = self.route().ok().filter(|route| route.is_cluster()) else {
                break;
            };
            if redirect == Redirect::TryAgain && !wait_out_migration {
                break;
            }
            if since.get_or_insert_with(Instant::now).elapsed() > self.redis.timeout() {
                return Redirect::gave_up()
                    .repeat(reply::each(replies).count())
                    .into();
            }
            let (address, asking) = match &redirect {
                Redirect::Moved(named) => (route.topology.layout.member(named), false),
                Redirect::Ask(named) => (route.topology.layout.member(named), true),
                Redirect::TryAgain => (Some(&route.link(slot).address), false),
            };
            if address.is_none() || matches!(redirect, Redirect::Moved(_)) {
                self.redis.doubt_topology();
            }
            if hops >= HOPS_WITHOUT_PAUSE || address.is_none() || redirect == Redirect::TryAgain {
                sleep(Duration::from_millis(hops.into()).min(LONGEST_PAUSE)).await;
            }
            hops += 1;
            if let Some(address) = address.cloned() {
                metrics::REDIRECTS.add(1);
                let sent = Instant::now();
                replies = send(Hop { address, asking }).await;
                // A blocking command's wait is no time spent on redirects.
                since = since.map(|since| since + sent.elapsed());
            }
        }
        replies
    }
}
