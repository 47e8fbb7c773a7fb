//! The loads that wait for a connection: a lane for each mapping, served in turn.

use std::collections::VecDeque;
use std::sync::Mutex;

use bytes::Bytes;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::{LoadError, lock};
use crate::mapping::{MAX_BATCH, MappedKey};

pub type Outcome = Result<Option<Bytes>, LoadError>;

pub struct Load {
    pub key: MappedKey,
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
    filled: Notify,
}

struct State {
    lanes: Vec<Lane>,
    /// The lanes that have loads, in the order of their turns.
    turns: VecDeque<usize>,
    len: usize,
}

struct Lane {
    loads: VecDeque<Load>,
    /// Below [`MAX_BATCH`] after a batch that was too slow or too large.
    batch_size: usize,
}

impl Queue {
    pub fn new(mappings: usize, capacity: usize) -> Self {
        let lane = |_| Lane {
            loads: VecDeque::new(),
            batch_size: MAX_BATCH,
        };
        Self {
            state: Mutex::new(State {
                lanes: (0..mappings).map(lane).collect(),
                turns: VecDeque::new(),
                len: 0,
            }),
            capacity,
            filled: Notify::new(),
        }
    }

    pub fn push(&self, load: Load) {
        let mut state = lock(&self.state);
        if state.len >= self.capacity {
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
        let lane = load.key.mapping.index();
        if state.lanes[lane].loads.is_empty() {
            state.turns.push_back(lane);
            self.filled.notify_one();
        }
        state.len += 1;
        &mut state.lanes[lane].loads
    }

    /// Waits until there is a load. For one caller at a time.
    pub async fn filled(&self) {
        while lock(&self.state).len == 0 {
            self.filled.notified().await;
        }
    }

    /// Takes one query's worth of loads from the lane whose turn it is. There may be none.
    pub fn take(&self) -> Vec<Load> {
        let Some(lane) = lock(&self.state).turns.front().copied() else {
            return Vec::new();
        };
        self.refuse_expired(lane);
        self.remove(lane, true, |lane| {
            let plan = lane.loads.front().and_then(|it| it.key.mapping.plan());
            let room = plan.map_or(1, |plan| plan.max_keys());
            lane.loads.len().min(room).min(lane.batch_size)
        })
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
        if ends_turn || lane.loads.is_empty() {
            state.turns.retain(|&other| other != index);
        }
        if ends_turn && !lane.loads.is_empty() {
            state.turns.push_back(index);
        }
        loads
    }

    /// Changes how many keys go into one query of a lane.
    pub fn resize_batches(&self, lane: usize, resize: impl Fn(usize) -> usize) {
        let size = &mut lock(&self.state).lanes[lane].batch_size;
        *size = resize(*size).clamp(1, MAX_BATCH);
    }
}
