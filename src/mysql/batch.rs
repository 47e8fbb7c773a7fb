//! Seeing a batch of loads through, whatever goes wrong.

use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use tokio::time::{Instant, sleep, timeout_at};

use super::LoadError;
use super::breaker::Failure;
use super::connection::Connection;
use super::dispatch::Dispatcher;
use super::error::{Fault, one_line};
use super::fetch::fetch;
use super::queue::{Load, Turn, Verdict};
use crate::mapping::{Mapping, Plan, Value};

/// How long a connection that could not be opened stays unused, so that attempts stay few.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// Answers each of `loads`, which are of one mapping, or puts it back in the queue.
pub async fn run(
    dispatcher: &Dispatcher,
    connection: &mut Connection,
    turn: Turn,
    loads: Vec<Load>,
) {
    let Some(mapping) = loads.first().map(|load| load.key.mapping.clone()) else {
        return;
    };
    let Some(plan) = mapping.plan() else { return };
    let (settings, queue) = (&dispatcher.settings, &dispatcher.queue);
    let (size, limit) = (loads.len(), settings.timeout);
    let keys: Vec<_> = (loads.iter().map(|it| FxBuildHasher.hash_one(&it.key.key))).collect();
    let mut batch = Batch {
        dispatcher,
        mapping: &mapping,
        plan: &plan,
        turn,
        deadline: turn.started + limit,
        unanswered: loads,
    };
    let outcome = timeout_at(batch.deadline, batch.answer_all(connection)).await;
    let took = turn.started.elapsed();
    mapping.metrics.load_time.observe_time(took);
    let Err(fault) = outcome.unwrap_or(Err(Fault::Timeout(limit))) else {
        if took < limit / 2 {
            batch.resize(|current| current.max(2 * size));
        }
        let verdict = match settings.slow_query.filter(|&slow| took >= slow) {
            Some(slow) => Verdict::Failed(failure(&Fault::Slow(slow), &keys)),
            None => Verdict::Answered,
        };
        return queue.report(turn, verdict);
    };
    let never_connected = match fault {
        Fault::Timeout(_) => !connection.is_open(),
        _ => matches!(fault, Fault::Connect(_)),
    };
    if fault.is_timeout() && !never_connected && size > 1 {
        // There is no time left to find a slow key now. Smaller batches will single it out.
        batch.resize(|current| current.min(size / 4));
    }
    if fault.is_connection_limit() {
        // The connections that are open can still serve these.
        log(&mapping, &fault);
        queue.put_back(batch.unanswered);
    } else {
        // The breaker hears first, so that a reader's retry finds it open.
        let verdict = if never_connected {
            Verdict::Unreachable(failure(&fault, &[]))
        } else if fault.is_timeout() || fault.is_lost_connection() {
            Verdict::Failed(failure(&fault, &keys))
        } else {
            Verdict::Failed(failure(&fault, &[]))
        };
        queue.report(turn, verdict);
        batch.fail(0, &fault);
    }
    match fault {
        Fault::Connect(_) => sleep(RECONNECT_PAUSE).await,
        Fault::Timeout(_) => connection.close().await,
        _ => {}
    }
}

fn log(mapping: &Mapping, fault: &Fault) {
    tracing::warn!("{}", one_line(mapping, &fault.to_string()));
}

fn failure(fault: &Fault, suspects: &[u64]) -> Failure {
    Failure {
        cause: fault.to_string().into(),
        suspects: suspects.iter().copied().collect(),
    }
}

struct Batch<'b> {
    dispatcher: &'b Dispatcher,
    mapping: &'b Mapping,
    plan: &'b Plan,
    turn: Turn,
    deadline: Instant,
    unanswered: Vec<Load>,
}

impl Batch<'_> {
    /// Halves a query whose fault may be one key's, until that key fails alone. An error is
    /// common to all the loads that are still unanswered.
    async fn answer_all(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        // Where each part of `unanswered` begins. The last part is next.
        let mut parts: Vec<_> = (0..self.unanswered.len())
            .step_by(self.plan.max_keys())
            .collect();
        while let Some(start) = parts.pop() {
            let count = self.unanswered.len() - start;
            match self.query(connection, start).await {
                Ok(values) => self.answer(start, values),
                Err(fault) if !fault.may_be_one_keys() => return Err(fault),
                Err(fault) if count == 1 => self.fail(start, &fault),
                Err(fault) => {
                    if matches!(fault, Fault::TooLarge(_)) {
                        self.resize(|current| current.min(count / 2));
                    }
                    parts.extend([start, start + count / 2]);
                }
            }
            if !parts.is_empty() {
                self.dispatcher.pacer.wait().await;
            }
        }
        Ok(())
    }

    async fn query(&self, connection: &mut Connection, start: usize) -> Result<Vec<Value>, Fault> {
        let max_size = self.dispatcher.settings.max_value_size;
        loop {
            let was_open = connection.is_open();
            let wire = &mut connection.session().await?.wire;
            if !was_open {
                self.dispatcher.queue.report(self.turn, Verdict::Connected);
            }
            match fetch(wire, self.plan, &self.unanswered[start..], max_size).await {
                Err(fault) if connection.recover(&fault, was_open) => {}
                // MySQL's timeout can cut a function short, such as SLEEP, and report no error.
                Ok(_) if Instant::now() >= self.deadline => {
                    return Err(Fault::Timeout(self.dispatcher.settings.timeout));
                }
                outcome => return outcome,
            }
        }
    }

    fn answer(&mut self, start: usize, values: Vec<Value>) {
        let outcomes = values.into_iter().map(|value| {
            value.finish().map_err(|cause| {
                let fault = Fault::Mapping(cause);
                log(self.mapping, &fault);
                LoadError::failed(self.mapping, fault)
            })
        });
        Load::answer_all(self.unanswered.drain(start..).zip(outcomes).collect());
    }

    fn fail(&mut self, start: usize, fault: &Fault) {
        log(self.mapping, fault);
        let error = LoadError::failed(self.mapping, fault);
        for load in self.unanswered.drain(start..) {
            load.answer(Err(error.clone()));
        }
    }

    fn resize(&self, resize: impl Fn(usize) -> usize) {
        (self.dispatcher.queue).resize_batches(self.mapping.index(), resize);
    }
}
