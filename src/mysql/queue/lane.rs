//! The loads of one mapping and one priority, in the order of their arrival.

use std::collections::VecDeque;
use std::fmt::Display;

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::forecast::Forecast;
use crate::mapping::MappedKey;
use crate::mysql::LoadError;

const EXPIRED: &str = "no turn at the database within mysql.queue_timeout; it is slow, or \
    mysql.max_connections or mysql.max_queries_per_second is reached";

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
    /// The runtime on which the caller waits.
    pub home: Handle,
}

impl Load {
    pub fn answer(self, outcome: Outcome) {
        // The caller may have gone.
        let _ = self.reply.send(outcome);
    }

    /// Wakes each caller's thread once. Woken for every row, it would also write each fill singly.
    pub fn answer_all(mut answers: Vec<(Self, Outcome)>) {
        while let Some(home) = answers.first().map(|(load, _)| load.home.clone()) {
            let theirs: Vec<_> = answers
                .extract_if(.., |(load, _)| load.home.id() == home.id())
                .collect();
            home.spawn(async {
                theirs
                    .into_iter()
                    .for_each(|(load, outcome)| load.answer(outcome))
            });
        }
    }

    pub fn refuse(self, cause: impl Display) {
        refuse_all([self], cause);
    }
}

pub struct Lane {
    pub loads: VecDeque<Load>,
    pub forecast: Forecast,
}

impl Lane {
    pub fn new(now: Instant) -> Self {
        Self {
            loads: VecDeque::new(),
            forecast: Forecast::new(now),
        }
    }

    /// The loads, for adding one.
    pub fn entrance(&mut self, now: Instant) -> &mut VecDeque<Load> {
        if self.loads.is_empty() {
            self.forecast.begin_backlog(now);
        }
        &mut self.loads
    }

    /// The most keys that one query can ask for.
    pub fn max_keys(&self) -> usize {
        let plan = self.loads.front().and_then(|it| it.key.mapping.plan());
        plan.map_or(1, |plan| plan.max_keys())
    }

    /// Returns how many it refused.
    pub fn refuse_expired(&mut self, now: Instant) -> usize {
        let expired = self.loads.iter().take_while(|it| it.expires <= now).count();
        refuse_all(self.loads.drain(..expired), EXPIRED);
        expired
    }

    /// Keeps the first `kept` loads, and returns how many it refused.
    pub fn refuse_beyond(&mut self, kept: usize, cause: impl Display) -> usize {
        let refused = self.loads.len().saturating_sub(kept);
        refuse_all(self.loads.drain(self.loads.len() - refused..), cause);
        refused
    }
}

/// `loads` are of one mapping.
fn refuse_all(loads: impl IntoIterator<Item = Load>, cause: impl Display) {
    let mut refusal = None;
    for load in loads {
        let refusal = refusal.get_or_insert_with(|| LoadError::refused(&load.key.mapping, &cause));
        load.answer(Err(refusal.clone()));
    }
}
