//! One unanswered command.

use bytes::Bytes;

use super::Sequel;
use crate::client::read_through::Footprint;
use crate::command::{Slot, Split};
use crate::metrics::MappingMetrics;
use crate::resp::Batch;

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

/// What becomes of the finished reply.
pub(in crate::client) enum Emit {
    Whole,
    Part,
    LastPart(Box<Split>),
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

/// As in [`Footprint`].
pub(super) struct Writes {
    pub fenced: Vec<Bytes>,
    pub written: Vec<Bytes>,
}

pub(in crate::client) struct Entry {
    pub(super) batch: Batch,
    pub(super) reply: Bytes,
    pub(super) slot: Slot,
    /// Boxed, because few entries have any and small entries stay in the CPU's cache.
    pub(super) writes: Option<Box<Writes>>,
    pub(super) strict: bool,
    /// The counts of the mapping whose null marker it looks for.
    pub(super) peeked: Option<&'static MappingMetrics>,
    pub(super) sequel: Sequel,
    pub(super) hold: Hold,
    pub(super) stage: Stage,
    pub(super) manner: Manner,
    /// The last of the commands that arrived together, whose replies leave together.
    pub(super) ends_round: bool,
    pub emit: Emit,
    /// How many parts of the same split command come before and after it. None shares its slot.
    pub siblings: (u16, u16),
}

impl Entry {
    #[inline]
    pub fn new(batch: Batch, footprint: Footprint, sequel: Sequel) -> Self {
        let hold = match sequel {
            Sequel::Load => Hold::Load,
            Sequel::LoadAndRepeat | Sequel::LoadAndBuild => Hold::Exclusive,
            _ if footprint.mapped => Hold::Mapped,
            _ => Hold::None,
        };
        let has_writes = !footprint.fenced.is_empty() || !footprint.written.is_empty();
        Self {
            batch,
            reply: Bytes::new(),
            slot: footprint.slot,
            stage: if footprint.fenced.is_empty() {
                Stage::Ready
            } else {
                Stage::Unfenced
            },
            writes: has_writes.then(|| {
                Box::new(Writes {
                    fenced: footprint.fenced,
                    written: footprint.written,
                })
            }),
            strict: footprint.strict,
            sequel,
            hold,
            manner: Manner::default(),
            ends_round: false,
            emit: Emit::Whole,
            peeked: None,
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
    pub(super) fn failure(&self, error: &Bytes) -> Bytes {
        error.repeat(self.batch.replies as usize).into()
    }
}
