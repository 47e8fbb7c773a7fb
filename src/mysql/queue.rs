//! The loads that wait for a connection: a lane for each mapping, served in turn.

use std::collections::VecDeque;
use std::sync::Mutex;

use bytes::Bytes;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::{LoadError, lock};
use crate::mapping::{MAX_BATCH, MappedKey};

pub type Outcome = Result<Option<Bytes>, LoadError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Reader,
    Background,
}

pub struct Load {
    pub key: MappedKey,
    pub priority: Priority,
    /// When it is refused, if it is still in the queue.
    pub expires: Instant,
    pub reply: oneshot::Sender<Outcome>,
}

impl Load {
    pub fn answer(self, outcome: Outcome) {
        // The caller may have gone.
        let _ = self.reply.send(outcome);
    }
}

pub struct Queue {
    state: Mutex<State>,
    capacity: usize,
    /// The most batches of one lane that may run at once.
    share: usize,
    /// Background work starts only while fewer batches than this are running.
    background_share: usize,
    mappings: usize,
    filled: Notify,
}

struct State {
    /// The readers' lanes, then the background's.
    lanes: Vec<Lane>,
    /// The lanes that have loads, in the order of their turns.
    turns: VecDeque<usize>,
    len: usize,
}

struct Lane {
    loads: VecDeque<Load>,
    /// Below [`MAX_BATCH`] after a batch that was too slow or too large.
    batch_size: usize,
    running: usize,
}

impl Queue {
    pub fn new(mappings: usize, capacity: usize, connections: usize) -> Self {
        // A mapping whose table is locked must leave connections for the others.
        let reserved = if mappings > 1 {
            connections.div_ceil(4)
        } else {
            0
        };
        let lane = |_| Lane {
            loads: VecDeque::new(),
            batch_size: MAX_BATCH,
            running: 0,
        };
        Self {
            state: Mutex::new(State {
                lanes: (0..2 * mappings).map(lane).collect(),
                turns: VecDeque::new(),
                len: 0,
            }),
            capacity,
            share: (connections - reserved).max(1),
            background_share: connections.div_ceil(2),
            mappings,
            filled: Notify::new(),
        }
    }

    pub fn lane_of(&self, load: &Load) -> usize {
        load.key.mapping.index() + load.priority as usize * self.mappings
    }

    pub fn push(&self, load: Load) {
        let mut state = lock(&self.state);
        let capacity = match load.priority {
            Priority::Reader => self.capacity,
            Priority::Background => self.capacity.div_ceil(2),
        };
        if state.len >= capacity {
            drop(state);
            let cause = "too many loads are waiting for the database (mysql.max_queued)";
            let refusal = LoadError::refused(&load.key.mapping, cause);
            return load.answer(Err(refusal));
        }
        self.admit(&mut state, &load).push_back(load);
    }

    /// Returns loads that were taken but not tried to the front of their lane.
    pub fn put_back(&self, loads: Vec<Load>) {
        let mut state = lock(&self.state);
        for load in loads.into_iter().rev() {
            self.admit(&mut state, &load).push_front(load);
        }
    }

    fn admit<'s>(&self, state: &'s mut State, load: &Load) -> &'s mut VecDeque<Load> {
        let lane = self.lane_of(load);
        if state.lanes[lane].loads.is_empty() {
            state.turns.push_back(lane);
            self.filled.notify_one();
        }
        state.len += 1;
        &mut state.lanes[lane].loads
    }

    /// Waits until a lane may have its turn. For one caller at a time.
    pub async fn filled(&self) {
        while self.next_lane().is_none() {
            self.filled.notified().await;
        }
    }

    fn next_lane(&self) -> Option<usize> {
        let state = lock(&self.state);
        let mut readers = (state.turns.iter().copied()).filter(|&lane| lane < self.mappings);
        if readers.clone().next().is_some() {
            return readers.find(|&lane| state.lanes[lane].running < self.share);
        }
        let running: usize = state.lanes.iter().map(|lane| lane.running).sum();
        (state.turns.front().copied()).filter(|_| running < self.background_share)
    }

    /// Takes one query's worth of loads, perhaps none, from the lane whose turn it is. They count
    /// toward its share until [`Self::finish`].
    pub fn take(&self) -> Option<(usize, Vec<Load>)> {
        let lane = self.next_lane()?;
        lock(&self.state).lanes[lane].running += 1;
        self.refuse_expired(lane);
        let loads = self.remove(lane, true, |lane| {
            let plan = lane.loads.front().and_then(|it| it.key.mapping.plan());
            let room = plan.map_or(1, |plan| plan.max_keys());
            lane.loads.len().min(room).min(lane.batch_size)
        });
        Some((lane, loads))
    }

    pub fn finish(&self, lane: usize) {
        lock(&self.state).lanes[lane].running -= 1;
        self.filled.notify_one();
    }

    pub fn refuse_expired(&self, lane: usize) {
        let now = Instant::now();
        let count = |lane: &Lane| lane.loads.iter().take_while(|it| it.expires <= now).count();
        let mut refusal = None;
        for load in self.remove(lane, false, count) {
            let cause = "no turn at the database within mysql.queue_timeout; it is slow, or \
                mysql.max_connections or mysql.max_queries_per_second is reached";
            let mapping = &load.key.mapping;
            let refusal = refusal.get_or_insert_with(|| LoadError::refused(mapping, cause));
            load.answer(Err(refusal.clone()));
        }
    }

    fn remove(&self, index: usize, ends_turn: bool, count: impl Fn(&Lane) -> usize) -> Vec<Load> {
        let state = &mut *lock(&self.state);
        let lane = &mut state.lanes[index];
        let loads: Vec<_> = lane.loads.drain(..count(lane)).collect();
        state.len -= loads.len();
        if lane.loads.is_empty() {
            // Background work may have been waiting for this.
            self.filled.notify_one();
        }
        if ends_turn || lane.loads.is_empty() {
            state.turns.retain(|&other| other != index);
        }
        if ends_turn && !lane.loads.is_empty() {
            state.turns.push_back(index);
        }
        loads
    }

    /// Changes how many keys go into one query of a mapping.
    pub fn resize_batches(&self, mapping: usize, resize: impl Fn(usize) -> usize) {
        for lane in [mapping, mapping + self.mappings] {
            let size = &mut lock(&self.state).lanes[lane].batch_size;
            *size = resize(*size).clamp(1, MAX_BATCH);
        }
    }
}
