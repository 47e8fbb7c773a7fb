//! Which loads may wait. The others are refused at once.

use std::ops::Range;

use tokio::time::Instant;

use super::{Load, Priority, State};

const FULL: &str = "too many loads are waiting for the database (mysql.max_queued)";
const TOO_LATE: &str = "more loads are waiting than can get a turn within mysql.queue_timeout; \
    the database is slow, or mysql.max_connections or mysql.max_queries_per_second is reached";
pub(super) const OPEN: &str = "the circuit breaker is open";

impl State {
    pub(super) fn admit(&mut self, load: Load, now: Instant) {
        let (mapping, priority) = (load.key.mapping.index(), load.priority);
        let refusal = self.database.refusal(now);
        if let Some(cause) = refusal.or_else(|| self.tenants[mapping].breaker.refusal(now)) {
            return load.refuse(format_args!("{OPEN}: {cause}"));
        }
        if self.lane(mapping, priority).loads.len() >= self.room(mapping, priority, now) {
            return load.refuse(TOO_LATE);
        }
        if self.queued >= self.limits.capacity && !self.push_out_for(mapping, priority) {
            return load.refuse(FULL);
        }
        self.database.admit(now);
        self.tenants[mapping].breaker.admit(now);
        self.queued += 1;
        self.lane(mapping, priority).entrance(now).push_back(load);
    }

    /// Refuses the loads of a lane that have turned out to be too far back.
    pub(super) fn shed(&mut self, mapping: usize, priority: Priority, now: Instant) {
        let room = self.room(mapping, priority, now);
        self.queued -= self.lane(mapping, priority).refuse_beyond(room, TOO_LATE);
    }

    /// Refuses the waiting loads of `mappings`.
    pub(super) fn turn_away(&mut self, mappings: Range<usize>, cause: &str) {
        for lane in (self.tenants[mappings].iter_mut()).flat_map(|it| &mut it.lanes) {
            self.queued -= lane.refuse_beyond(0, cause);
        }
    }

    /// How many of a lane's loads can be served in time.
    fn room(&mut self, mapping: usize, priority: Priority, now: Instant) -> usize {
        let lane = &mut self.tenants[mapping].lanes[priority as usize];
        if lane.loads.is_empty() {
            return 1;
        }
        let queries = lane.forecast.room(&self.limits, now);
        queries.saturating_mul(self.batch_size(mapping, priority))
    }

    /// Frees a place in a full queue by refusing the newest load of the longest lane: of
    /// background work if there is any, or else of a lane that holds more than the asker's.
    fn push_out_for(&mut self, mapping: usize, priority: Priority) -> bool {
        let own = self.lane(mapping, priority).loads.len();
        let victims: &[_] = match priority {
            Priority::Reader => &[(Priority::Background, 0), (Priority::Reader, own + 1)],
            Priority::Background => &[(Priority::Background, own + 1)],
        };
        victims.iter().any(|&(priority, spared)| {
            let lanes = (self.tenants.iter_mut()).map(|it| &mut it.lanes[priority as usize]);
            let longest = lanes.max_by_key(|lane| lane.loads.len());
            longest.is_some_and(|lane| {
                let refused = lane.refuse_beyond(spared.max(lane.loads.len().max(1) - 1), FULL);
                self.queued -= refused;
                refused > 0
            })
        })
    }
}
