//! A circuit breaker: it stops loads while they fail, and lets them back step by step.
//!
//! It has no clock and does no I/O. Closed, it passes everything. Open, it passes one load now and
//! then as a probe. Recovering, it allows a growing share of the connections.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::time::Instant;

/// It opens when failures lead successes by this many, so scattered ones never add up.
const FAILURES_TO_OPEN: usize = 5;
/// From a failure to the next probe: little for the database, and a small part of the 2 s within
/// which service is to be back.
const PROBE_PAUSE: Duration = Duration::from_millis(250);
/// With nobody asking, nothing is probed. A failure this old is no reason to refuse a load.
const EVIDENCE_LIFE: Duration = Duration::from_secs(1);
/// Each step of a recovery adds this fraction of the connections.
const STEPS: usize = 8;
/// A step takes a success and at least this long, so a recovery takes about a second or more.
const SHORTEST_STEP: Duration = Duration::from_millis(150);
/// A recovery with too few loads to finish it ends this long after its last news.
const LONGEST_STEP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BreakerState {
    Closed,
    Recovering,
    Open,
}

impl BreakerState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Recovering => "recovering",
            Self::Open => "open",
        }
    }
}

pub struct Failure {
    pub cause: Arc<str>,
    /// Hashes of the query's keys, if one of them could be to blame.
    pub suspects: FxHashSet<u64>,
}

pub struct Breaker {
    /// The longest that a query runs.
    timeout: Duration,
    phase: Phase,
    /// When it last opened or began to recover. A query sent before then is old news.
    changed: Instant,
    /// How far failures lead successes.
    lead: usize,
    /// The suspects of the latest failures that counted.
    suspects: VecDeque<FxHashSet<u64>>,
}

enum Phase {
    Closed,
    Open {
        cause: Arc<str>,
        next_probe: Instant,
        until: Instant,
    },
    Recovering {
        step: usize,
        since: Instant,
    },
}

impl Breaker {
    pub fn new(timeout: Duration, now: Instant) -> Self {
        Self {
            timeout,
            phase: Phase::Closed,
            changed: now,
            lead: 0,
            suspects: VecDeque::new(),
        }
    }

    pub fn state(&mut self, now: Instant) -> BreakerState {
        match self.phase(now) {
            Phase::Closed => BreakerState::Closed,
            Phase::Open { .. } => BreakerState::Open,
            Phase::Recovering { .. } => BreakerState::Recovering,
        }
    }

    /// Why a load may not be tried now.
    pub fn refusal(&mut self, now: Instant) -> Option<Arc<str>> {
        match self.phase(now) {
            Phase::Open {
                cause, next_probe, ..
            } if now < *next_probe => Some(cause.clone()),
            _ => None,
        }
    }

    /// Notes a load that was not refused. While the breaker is open, that is a probe.
    pub fn admit(&mut self, now: Instant) {
        let timeout = self.timeout;
        if let Phase::Open {
            next_probe, until, ..
        } = self.phase(now)
        {
            // A probe that hangs, on a slow key or a lost packet, must not hold up the next.
            *next_probe = now + EVIDENCE_LIFE.min(timeout / 2);
            *until = now + timeout + EVIDENCE_LIFE;
        }
    }

    /// How many of `connections` may be in use.
    pub fn allowance(&mut self, connections: usize, now: Instant) -> usize {
        match self.phase(now) {
            Phase::Recovering { step, .. } => (connections * *step).div_ceil(STEPS),
            _ => connections,
        }
    }

    /// Notes the success of a query that was `sent`.
    pub fn succeed(&mut self, sent: Instant, now: Instant) {
        self.phase(now);
        if sent < self.changed {
            return;
        }
        match self.phase {
            Phase::Open { .. } => self.recover(now),
            Phase::Recovering { step, since } if now >= since + SHORTEST_STEP => {
                self.phase = match step + 1 {
                    STEPS => Phase::Closed,
                    step => Phase::Recovering { step, since: now },
                };
            }
            _ => {}
        }
        self.lead = self.lead.saturating_sub(1);
        if self.lead == 0 {
            self.suspects.clear();
        }
    }

    /// Notes the failure of a query that was `sent`. True if that opens the breaker.
    pub fn fail(&mut self, failure: Failure, sent: Instant, now: Instant) -> bool {
        let was_open = self.state(now) == BreakerState::Open;
        if sent < self.changed {
            return false;
        }
        if !was_open {
            // However often one key fails, it counts once.
            if !(self.suspects.iter()).all(|earlier| earlier.is_disjoint(&failure.suspects)) {
                return false;
            }
            self.suspects.truncate(FAILURES_TO_OPEN - 1);
            self.suspects.push_front(failure.suspects);
            self.lead += 1;
            if self.lead < FAILURES_TO_OPEN {
                return false;
            }
            self.changed = now;
        }
        self.phase = Phase::Open {
            cause: failure.cause,
            next_probe: now + PROBE_PAUSE,
            until: now + EVIDENCE_LIFE,
        };
        !was_open
    }

    /// The phase, after the changes that time alone brings.
    fn phase(&mut self, now: Instant) -> &mut Phase {
        if let Phase::Open { until, .. } = self.phase
            && now >= until
        {
            self.recover(until);
        }
        if let Phase::Recovering { since, .. } = self.phase
            && now >= since + LONGEST_STEP + self.timeout
        {
            self.phase = Phase::Closed;
        }
        &mut self.phase
    }

    /// Until successes have made up for it, one more failure opens the breaker again.
    fn recover(&mut self, since: Instant) {
        self.phase = Phase::Recovering { step: 1, since };
        self.changed = since;
        self.lead = FAILURES_TO_OPEN - 1;
    }
}
