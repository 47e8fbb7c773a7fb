//! WAIT and WAITAOF.
//!
//! Redis waits for the last write of the connection that asks, but the client's writes went down
//! shared links, where waiting would hold up everyone. So Levee makes a write of its own behind
//! them, on a borrowed connection, and waits for that.

use bytes::Bytes;
use futures_util::future::join_all;

use super::{Outcome, borrowed, checked};
use crate::cache::side_key;
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::{Merge, SLOT_COUNT, Slot};
use crate::redis::{FAULT_CODE, Hop};
use crate::resp::{Batch, Request, reply};

const SLOTS_PER_BIT: u16 = (SLOT_COUNT / 64) as u16;

/// Roughly which slots a client has written to: a bit for each 64th of them.
#[derive(Clone, Copy, Default)]
pub(in crate::client) struct Written(u64);

impl Written {
    #[inline]
    pub fn note(&mut self, slot: Slot) {
        self.0 |= match slot {
            Slot::One(slot) => 1 << (slot / SLOTS_PER_BIT),
            Slot::None | Slot::Several => u64::MAX,
        };
    }

    fn slots(self) -> impl Iterator<Item = u16> {
        let bits = (0..64).filter(move |bit| self.0 & (1 << bit) != 0);
        bits.flat_map(|bit| bit * SLOTS_PER_BIT..(bit + 1) * SLOTS_PER_BIT)
    }
}

pub(super) async fn wait(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    let for_nothing = [request.arg(0)]
        .into_iter()
        .chain(request.args_from(1).map(|_| &b"0"[..]));
    checked(upstream.ask(Batch::command(for_nothing)).await)?;

    let layout = &upstream.route.topology.layout;
    let mut slot_per_node = vec![None; layout.primaries.len()];
    for slot in session.state.written.slots() {
        slot_per_node[layout.owner(slot)].get_or_insert(slot);
    }
    let mut slots: Vec<u16> = slot_per_node.into_iter().flatten().collect();
    let has_written = !slots.is_empty();
    if !has_written {
        slots.push(0);
    }
    let waits = slots
        .into_iter()
        .map(|slot| wait_on(session, upstream, request, slot, has_written));
    Ok(Merge::Least.apply(&join_all(waits).await))
}

async fn wait_on(
    session: &Session,
    upstream: &Upstream,
    request: &Request,
    slot: u16,
    has_written: bool,
) -> Bytes {
    let own = &upstream.backend.own;
    let mark = Batch::command([
        b"SET",
        &side_key::for_purpose("wait", slot)[..],
        b"",
        b"PX",
        b"1",
    ]);
    let send = async |hop: Hop| {
        // An earlier borrower's write would count too, and a client that has made none waits for none.
        let loan = if has_written {
            own.borrow(&hop.address)
        } else {
            own.borrow_new(&hop.address)
        };
        if has_written {
            loan.pin();
            let marked = hop.call(&loan, &mark).await;
            if reply::is_error(&marked) {
                return marked;
            }
        }
        let reply = borrowed::block(&session.peer, upstream, &loan, || {
            loan.call(&request.into())
        })
        .await;
        if !reply::has_code(&reply, FAULT_CODE) {
            loan.give_back();
        }
        reply
    };
    own.call_through(Slot::One(slot), send).await
}
