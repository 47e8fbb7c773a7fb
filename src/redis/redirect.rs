//! MOVED, ASK and TRYAGAIN: replies that mean "not run, send it again".

use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::time::sleep;

use super::{Address, Link, Pool};
use crate::command::Slot;
use crate::metrics;
use crate::resp::{Batch, encode, reply};

/// A settled Cluster needs a MOVED and an ASK at most. Further hops mean that nodes disagree.
const HOPS_WITHOUT_PAUSE: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// A client's commands in a slot go one at a time. After one gives up, the rest must not each wait too.
const STUCK_FOR: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub enum Redirect {
    Moved(Address),
    Ask(Address),
    TryAgain,
}

impl Redirect {
    /// The first redirect among the replies to a batch for `slot`.
    pub fn find(replies: &[u8], slot: Slot) -> Option<Self> {
        let Slot::One(slot) = slot else { return None };
        let mut errors = reply::series(replies).filter(|reply| reply::is_error(reply));
        errors.find_map(|error| {
            let text = reply::string(error);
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
    pub fn call(&self, slot: Slot, batch: &Batch) -> impl Future<Output = Bytes> {
        self.call_shared(slot, batch, true)
    }

    /// Like [`Self::call`], but a TRYAGAIN is returned rather than waited out.
    pub(super) fn call_unless_moving(
        &self,
        slot: u16,
        batch: &Batch,
    ) -> impl Future<Output = Bytes> {
        self.call_shared(Slot::One(slot), batch, false)
    }

    async fn call_shared(&self, slot: Slot, batch: &Batch, wait_out_migration: bool) -> Bytes {
        let first = match self.route().map(|route| route.link(slot).call(batch)) {
            Ok(replies) => replies.await,
            Err(error) => return error.repeat(batch.replies as usize).into(),
        };
        if batch.replies == 1 && !reply::is_error(&first) {
            return first;
        }
        // Boxed, or every load's future would carry the size of this rare one.
        let send = async |hop: Hop| hop.call(&self.link(&hop.address), batch).await;
        Box::pin(self.follow(slot, first, wait_out_migration, send)).await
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

    async fn follow(
        &self,
        slot: Slot,
        mut replies: Bytes,
        wait_out_migration: bool,
        mut send: impl AsyncFnMut(Hop) -> Bytes,
    ) -> Bytes {
        let (mut hops, mut paused, mut was_asking) = (0, Duration::ZERO, false);
        while let Some(redirect) = Redirect::find(&replies, slot) {
            let Some(route) = self.route().ok().filter(|route| route.is_cluster()) else {
                break;
            };
            if redirect == Redirect::TryAgain && !wait_out_migration {
                break;
            }
            let is_stuck =
                |(stuck, since): (Slot, Instant)| stuck == slot && since.elapsed() < STUCK_FOR;
            let is_overdue = paused > self.redis.timeout();
            if is_overdue {
                self.stuck.set(Some((slot, Instant::now())));
            }
            if is_overdue || (!paused.is_zero() && self.stuck.get().is_some_and(is_stuck)) {
                let error = Redirect::gave_up();
                return error.repeat(reply::each(replies).count()).into();
            }
            let layout = &route.topology.layout;
            let (target, asking) = match &redirect {
                Redirect::Moved(named) => (layout.member(named), false),
                Redirect::Ask(named) if !was_asking => (layout.member(named), true),
                _ => (None, false),
            };
            was_asking = asking && target.is_some();
            if !was_asking && redirect != Redirect::TryAgain {
                self.redis.doubt_topology();
            }
            // An ASK is followed at once or not at all. Followed late, it could create the key on
            // a node that by then imports the slot from somewhere else.
            if target.is_none() || (!was_asking && hops >= HOPS_WITHOUT_PAUSE) {
                let pause = Duration::from_millis(u64::from(hops) + 1).min(LONGEST_PAUSE);
                sleep(pause).await;
                paused += pause;
            }
            hops += 1;
            metrics::REDIRECTS.add(1);
            let address = target.unwrap_or(&route.link(slot).address).clone();
            replies = send(Hop {
                address,
                asking: was_asking,
            })
            .await;
        }
        replies
    }
}
