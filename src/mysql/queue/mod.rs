//! The loads that wait for a connection.
//!
//! Each mapping has a [`lane`] for readers and one for background work. [`admission`] decides
//! which loads may wait, and [`turns`] whose go next. Both take the time as an argument.

mod admission;
mod forecast;
mod lane;
mod limits;
mod turns;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

pub use lane::{Load, Outcome, Priority};
pub use limits::Limits;
pub use turns::{Turn, Verdict};

use self::lane::Lane;
use super::breaker::{Breaker, BreakerState};
use crate::mapping::MAX_BATCH;

/// What the loader is doing at one moment.
#[derive(Clone, Debug)]
pub struct Health {
    pub connections_in_use: usize,
    pub max_connections: usize,
    /// Keys that wait for a query.
    pub queued: usize,
    /// The breaker that opens for all mappings, when no connection can be made.
    pub database: BreakerState,
    /// Each mapping's own breaker, by the mapping's index.
    pub mappings: Vec<BreakerState>,
}

impl Health {
    /// The state of the breaker that holds back the most.
    pub fn breaker(&self) -> BreakerState {
        (self.mappings.iter().copied()).fold(self.database, Ord::max)
    }
}

pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    limits: Limits,
    /// By the mapping's index.
    tenants: Vec<Tenant>,
    database: Breaker,
    /// The loads in all lanes, and the batches of all mappings.
    queued: usize,
    running: usize,
    turns_given: u64,
}

/// One mapping's part of the queue.
struct Tenant {
    /// By [`Priority`].
    lanes: [Lane; 2],
    breaker: Breaker,
    /// Below [`MAX_BATCH`] after a batch that was too slow or too large.
    batch_size: usize,
    running: usize,
    last_turn: u64,
}

impl Queue {
    pub fn new(mappings: usize, limits: Limits) -> Self {
        let now = Instant::now();
        let tenant = |_| Tenant {
            lanes: [Lane::new(now), Lane::new(now)],
            breaker: Breaker::new(limits.timeout, now),
            batch_size: MAX_BATCH,
            running: 0,
            last_turn: 0,
        };
        Self {
            state: Mutex::new(State {
                tenants: (0..mappings).map(tenant).collect(),
                database: Breaker::new(limits.timeout, now),
                queued: 0,
                running: 0,
                turns_given: 0,
                limits,
            }),
            changed: Notify::new(),
        }
    }

    fn change(&self, change: impl FnOnce(&mut State, Instant)) {
        change(&mut self.state.lock(), Instant::now());
        self.announce();
    }

    /// Queues `load`, or refuses it. Returns whether it is the first in its lane, which goes
    /// unnoticed until [`Self::announce`].
    #[must_use]
    pub fn push(&self, load: Load) -> bool {
        let (mapping, priority) = (load.key.mapping.index(), load.priority);
        let mut state = self.state.lock();
        state.admit(load, Instant::now());
        state.lane(mapping, priority).loads.len() == 1
    }

    pub fn announce(&self) {
        self.changed.notify_one();
    }

    /// Returns loads that were taken but not tried to the front of their lane.
    pub fn put_back(&self, loads: Vec<Load>) {
        self.change(|state, now| {
            state.queued += loads.len();
            for load in loads.into_iter().rev() {
                let lane = state.lane(load.key.mapping.index(), load.priority);
                lane.entrance(now).push_front(load);
            }
        });
    }

    pub fn refuse_expired(&self, mapping: usize, priority: Priority) {
        self.change(|state, now| state.queued -= state.lane(mapping, priority).refuse_expired(now));
    }

    pub fn refuse_all(&self, cause: &str) {
        self.change(|state, _| state.turn_away(0..state.tenants.len(), cause));
    }

    /// Waits until a lane may have its turn. For one caller at a time.
    pub async fn filled(&self) {
        while self.state.lock().next(Instant::now()).is_none() {
            self.changed.notified().await;
        }
    }

    /// Takes one query's worth of loads, perhaps none. They hold a connection until
    /// [`Self::finish`].
    pub fn take(&self) -> Option<(Turn, Vec<Load>)> {
        self.state.lock().take(Instant::now())
    }

    /// Tells the breakers how a turn went.
    pub fn report(&self, turn: Turn, verdict: Verdict) {
        self.change(|state, now| state.report(turn, verdict, now));
    }

    pub fn finish(&self, turn: Turn) {
        self.change(|state, _| state.finish(turn));
    }

    /// Changes how many keys go into one query of a mapping.
    pub fn resize_batches(&self, mapping: usize, resize: impl Fn(usize) -> usize) {
        let size = &mut self.state.lock().tenants[mapping].batch_size;
        *size = resize(*size).clamp(1, MAX_BATCH);
    }

    pub fn health(&self) -> Health {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        Health {
            connections_in_use: state.running,
            max_connections: state.limits.connections,
            queued: state.queued,
            database: state.database.state(now),
            mappings: (state.tenants.iter_mut())
                .map(|tenant| tenant.breaker.state(now))
                .collect(),
        }
    }
}

impl State {
    fn lane(&mut self, mapping: usize, priority: Priority) -> &mut Lane {
        &mut self.tenants[mapping].lanes[priority as usize]
    }

    /// How many keys go into the next query of a lane, at most.
    fn batch_size(&mut self, mapping: usize, priority: Priority) -> usize {
        (self.lane(mapping, priority).max_keys()).min(self.tenants[mapping].batch_size)
    }
}
