//! One unanswered command.

use super::Sequel;
use crate::client::read_through::{Footprint, Writes};
use crate::command::{Slot, Split};
use crate::resp::{Batch, Frame};

/// The circumstances in which a command arrived.
#[derive(Clone, Copy, Default)]
pub(in crate::client) struct Manner {
    /// CLIENT REPLY: the reply is dropped.
    pub silent: bool,
    /// CLIENT CACHING.
    pub caching: Option<bool>,
    /// It must not reach Redis, which has not said whether this client needs a login.
    pub offline: bool,
}

/// A link keeps its commands in order. This says which commands need more than that, because one
/// of them may be followed by further work on the same key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hold {
    None,
    /// Touches a mapped key, so it waits for earlier loads.
    Mapped,
    /// May turn into a load. Loads of a key need no order among themselves.
    Load,
    /// May be sent again, so nothing else in its slot is under way beside it.
    Exclusive,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Its side keys have yet to be dropped.
    Unfenced,
    Fencing,
    /// A strict read that waits at the barrier.
    Barred,
    Ready,
    Sent,
    /// Redis did not run it, and `reply` says why. It waits for its turn to be sent again.
    Bounced,
    /// It missed, and its side key is being read.
    Peeking,
    /// A task is redirecting or loading it.
    Working,
    Done,
}

pub(in crate::client) struct Entry {
    pub(super) batch: Batch,
    pub(super) reply: Frame,
    pub(super) slot: Slot,
    pub(super) writes: Option<Box<Writes>>,
    pub(super) strict: bool,
    /// While it peeks, the index of the key's mapping.
    pub(super) peeked: u32,
    pub(super) sequel: Sequel,
    pub(super) hold: Hold,
    pub(super) stage: Stage,
    pub(super) manner: Manner,
    /// The last of the commands that arrived together, whose replies leave together.
    pub(super) ends_round: bool,
    /// On the last part of a split command.
    pub split: Option<Box<Split>>,
    /// How many parts of the same split command come before and after it. None shares its slot.
    pub siblings: (u16, u16),
}

impl Entry {
    #[inline(always)]
    pub fn new(batch: Batch, footprint: Footprint, sequel: Sequel) -> Self {
        let hold = match sequel {
            Sequel::Load => Hold::Load,
            Sequel::LoadAndRepeat | Sequel::LoadAndBuild => Hold::Exclusive,
            _ if footprint.mapped => Hold::Mapped,
            _ => Hold::None,
        };
        Self {
            batch,
            reply: Frame::default(),
            slot: footprint.slot,
            stage: if footprint.fenced().is_empty() {
                Stage::Ready
            } else {
                Stage::Unfenced
            },
            writes: footprint.writes,
            strict: footprint.strict,
            sequel,
            hold,
            manner: Manner::default(),
            ends_round: false,
            split: None,
            peeked: 0,
            siblings: (0, 0),
        }
    }

    pub(super) fn must_wait_for(&self, earlier: &Self) -> bool {
        let holds = matches!(
            (earlier.hold, self.hold),
            (Hold::Exclusive, _) | (_, Hold::Exclusive) | (Hold::Load, Hold::Mapped)
        );
        holds && earlier.stage != Stage::Done && self.slot.overlaps(earlier.slot)
    }

    /// `error` once for each reply that the client expects.
    pub(super) fn failure(&self, error: &[u8]) -> Frame {
        error.repeat(self.batch.replies as usize).into()
    }
}
