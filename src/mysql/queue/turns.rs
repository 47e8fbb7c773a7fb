//! Whose loads get the next connection, and what is learned from each turn.

use tokio::time::Instant;

use super::admission::OPEN;
use super::{Load, Priority, State, Tenant};
use crate::metrics::BREAKER_OPENINGS;
use crate::mysql::breaker::Failure;

/// One lane's use of a connection.
#[derive(Clone, Copy)]
pub struct Turn {
    mapping: usize,
    priority: Priority,
    pub started: Instant,
}

/// What a turn showed about the database.
pub enum Verdict {
    /// A connection was made. Another verdict may follow.
    Connected,
    /// The query was answered in good time, if only with an error about some key.
    Answered,
    /// This counts against the turn's mapping alone.
    Failed(Failure),
    Unreachable(Failure),
}

impl Tenant {
    fn is_waiting(&self, priority: Priority) -> bool {
        !self.lanes[priority as usize].loads.is_empty()
    }
}

impl State {
    /// Mappings take turns, which shares the rate. Those that hold their part of the connections
    /// or more come after the others, which shares the connections.
    pub(super) fn next(&mut self, now: Instant) -> Option<(usize, Priority)> {
        let (limits, running) = (&self.limits, self.running);
        let waiting = |priority| (self.tenants.iter().filter(|it| it.is_waiting(priority))).count();
        let (priority, connections) = match waiting(Priority::Reader) {
            0 => (Priority::Background, limits.connections.div_ceil(2)),
            _ => (Priority::Reader, limits.connections),
        };
        let part = limits.share.div_ceil(waiting(priority).max(1));
        if running >= self.database.allowance(connections, now) {
            return None;
        }
        let candidates = (self.tenants.iter_mut().enumerate()).filter_map(|(mapping, tenant)| {
            let may_go = tenant.is_waiting(priority)
                && (tenant.running == 0 || running < limits.share)
                && tenant.running < tenant.breaker.allowance(connections, now);
            may_go.then_some((tenant.running >= part, tenant.last_turn, mapping))
        });
        candidates.min().map(|(.., mapping)| (mapping, priority))
    }

    pub(super) fn take(&mut self, now: Instant) -> Option<(Turn, Vec<Load>)> {
        let (mapping, priority) = self.next(now)?;
        self.turns_given += 1;
        self.running += 1;
        self.tenants[mapping].running += 1;
        self.tenants[mapping].last_turn = self.turns_given;
        let size = self.batch_size(mapping, priority);
        let lane = self.lane(mapping, priority);
        lane.forecast.count_turn();
        let expired = lane.refuse_expired(now);
        let loads: Vec<_> = lane.loads.drain(..size.min(lane.loads.len())).collect();
        self.queued -= expired + loads.len();
        let turn = Turn {
            mapping,
            priority,
            started: now,
        };
        Some((turn, loads))
    }

    pub(super) fn finish(&mut self, turn: Turn) {
        self.running -= 1;
        self.tenants[turn.mapping].running -= 1;
    }

    pub(super) fn report(&mut self, turn: Turn, verdict: Verdict, now: Instant) {
        let (mapping, sent) = (turn.mapping, turn.started);
        let own = &mut self.tenants[mapping].breaker;
        let (breaker, failure, affected) = match verdict {
            Verdict::Connected => return self.database.succeed(sent, now),
            Verdict::Answered => {
                own.succeed(sent, now);
                self.database.succeed(sent, now);
                let lane = self.lane(mapping, turn.priority);
                lane.forecast.sample(now - sent, now);
                return self.shed(mapping, turn.priority, now);
            }
            Verdict::Failed(failure) => (own, failure, mapping..mapping + 1),
            Verdict::Unreachable(failure) => (&mut self.database, failure, 0..self.tenants.len()),
        };
        let cause = failure.cause.clone();
        if breaker.fail(failure, sent, now) {
            BREAKER_OPENINGS.add(1);
            self.turn_away(affected, &format!("{OPEN}: {cause}"));
        }
    }
}
