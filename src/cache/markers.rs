//! Looking for a null marker directly, which costs a fraction of a flight.
//!
//! For a cold key the look is wasted, so a worker makes it only while markers are common.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::lease::NULL_MARKER;
use super::{Cache, side_key};
use crate::command::Slot;
use crate::mapping::Mapping;
use crate::metrics::{MISSES, NULL_HITS};
use crate::redis::Mailbox;
use crate::resp::{encode, reply};

/// A marker found pays for this many looks in vain.
const LOOKS_PER_FIND: u32 = 4;
const MOST_SAVED_LOOKS: u32 = 256;

thread_local! {
    /// A side key and its GET. Allocating them would cost as much as the rest of a look.
    static SCRATCH: RefCell<(Vec<u8>, Vec<u8>)> = RefCell::default();
}

/// How many more looks may be in vain.
#[derive(Default)]
pub(super) struct Credit(Cell<u32>);

impl Credit {
    pub fn earn(&self) {
        self.0
            .update(|looks| MOST_SAVED_LOOKS.min(looks + LOOKS_PER_FIND));
    }
}

impl Cache {
    #[inline]
    pub fn expects_markers(&self) -> bool {
        self.marker_credit.0.get() > 0
    }

    /// Asks for `key`'s side key, and returns its mapping. `None` if nothing was asked.
    pub fn peek(
        &self,
        key: &[u8],
        slot: Slot,
        mailbox: &Rc<Mailbox>,
        ticket: u64,
    ) -> Option<&Mapping> {
        let (Some(mapping), Slot::One(number)) = (self.mappings().owner(key), slot) else {
            return None;
        };
        let route = self
            .redis
            .route()
            .ok()
            .filter(|_| self.may_store(mapping))?;
        SCRATCH.with_borrow_mut(|(name, command)| {
            name.clear();
            command.clear();
            side_key::put(name, key, number);
            encode::put_strings(command, &[b"GET", &name[..]]);
            route.link(slot).send_copy(command, mailbox, ticket);
        });
        Some(mapping)
    }

    /// Takes the reply to [`Self::peek`]. Anything but a marker, a redirect too, calls for a flight.
    pub fn found_marker(&self, mapping: usize, side_key: &[u8]) -> bool {
        let found = side_key[0] == b'$' && reply::text(side_key) == Some(NULL_MARKER);
        if found {
            self.marker_credit.earn();
            let metrics = self.mappings().all()[mapping].metrics;
            metrics.add(&MISSES, 1);
            metrics.add(&NULL_HITS, 1);
        } else {
            self.marker_credit.0.update(|looks| looks.saturating_sub(1));
        }
        found
    }
}
