//! Seeing a batch of loads through, whatever goes wrong.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::LoadError;
use super::connection::Connection;
use super::dispatch::Dispatcher;
use super::error::Fault;
use super::fetch::fetch;
use super::queue::Load;
use crate::mapping::{Mapping, Plan, Value};

/// How long a connection that could not be opened stays unused, so that attempts stay few.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// Answers each of `loads`, which are of one mapping, or puts it back in the queue.
pub async fn run(dispatcher: &Dispatcher, connection: &mut Connection, loads: Vec<Load>) {
    let Some(mapping) = loads.first().map(|load| load.key.mapping.clone()) else {
        return;
    };
    let Some(plan) = mapping.plan() else { return };
    let (size, started, limit) = (loads.len(), Instant::now(), dispatcher.settings.timeout);
    let mut batch = Batch {
        dispatcher,
        mapping: &mapping,
        plan: &plan,
        deadline: started + limit,
        unanswered: loads,
    };
    let outcome = timeout_at(batch.deadline, batch.answer_all(connection)).await;
    let Err(fault) = outcome.unwrap_or(Err(Fault::Timeout(limit))) else {
        if started.elapsed() < limit / 2 {
            batch.resize(|current| current.max(2 * size));
        }
        return;
    };
    if fault.is_timeout() && size > 1 {
        // There is no time left to find a slow key now. Smaller batches will single it out.
        batch.resize(|current| current.min(size / 4));
    }
    if fault.is_connection_limit() {
        // The connections that are open can still serve these.
        dispatcher.log(&mapping, &fault);
        dispatcher.queue.put_back(batch.unanswered);
    } else {
        batch.fail(0, &fault);
    }
    match fault {
        Fault::Connect(_) => sleep(RECONNECT_PAUSE).await,
        Fault::Timeout(_) => connection.close().await,
        _ => {}
    }
}

struct Batch<'b> {
    dispatcher: &'b Dispatcher,
    mapping: &'b Mapping,
    plan: &'b Plan,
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
                self.dispatcher.pace().await;
            }
        }
        Ok(())
    }

    async fn query(&self, connection: &mut Connection, start: usize) -> Result<Vec<Value>, Fault> {
        let max_size = self.dispatcher.settings.max_value_size;
        loop {
            let was_open = connection.is_open();
            let wire = &mut connection.session().await?.wire;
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
        for (load, value) in self.unanswered.drain(start..).zip(values) {
            load.answer(value.finish().map_err(|cause| {
                let fault = Fault::Mapping(cause);
                self.dispatcher.log(self.mapping, &fault);
                LoadError::failed(self.mapping, fault)
            }));
        }
    }

    fn fail(&mut self, start: usize, fault: &Fault) {
        self.dispatcher.log(self.mapping, fault);
        let error = LoadError::failed(self.mapping, fault);
        for load in self.unanswered.drain(start..) {
            load.answer(Err(error.clone()));
        }
    }

    fn resize(&self, resize: impl Fn(usize) -> usize) {
        (self.dispatcher.queue).resize_batches(self.mapping.index(), resize);
    }
}
