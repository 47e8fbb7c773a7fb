//! The last minutes, second by second, so that the status page opens with its charts filled.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::metrics::{self, Distribution, WorkerMetrics};

const STEP: Duration = Duration::from_secs(1);
const STEPS_KEPT: usize = 300;

pub(super) type History = VecDeque<Step>;

/// Counts are per second, and times in seconds.
#[derive(Clone, Serialize)]
pub(super) struct Step {
    requests: f64,
    /// Of mapped keys.
    reads: f64,
    /// Those that a value, a null marker or a Bloom filter answered.
    answered: f64,
    queries: f64,
    failed: f64,
    refused: f64,
    p50: Option<f64>,
    p99: Option<f64>,
    lag: f64,
}

struct Reading {
    at: Instant,
    counts: [u64; 6],
    times: Distribution,
}

impl Reading {
    fn now() -> Self {
        let at_once = metrics::HITS.get() + metrics::BLOOM_REJECTIONS.get();
        Self {
            at: Instant::now(),
            counts: [
                WorkerMetrics::requests(),
                at_once + metrics::MISSES.get(),
                at_once + metrics::NULL_HITS.get(),
                metrics::QUERIES.get(),
                metrics::FAILED_LOADS.get(),
                metrics::REFUSED_LOADS.get(),
            ],
            times: WorkerMetrics::request_times(),
        }
    }

    fn since(&self, earlier: &Self) -> Step {
        let seconds = (self.at - earlier.at).as_secs_f64();
        let rate = |at: usize| ((self.counts[at] - earlier.counts[at]) as f64 / seconds).round();
        let [requests, reads, answered, queries, failed, refused] = std::array::from_fn(rate);
        let times = self.times.since(&earlier.times);
        Step {
            requests,
            reads,
            answered,
            queries,
            failed,
            refused,
            p50: times.quantile(0.5),
            p99: times.quantile(0.99),
            lag: metrics::BINLOG_LAG.get() as f64 / 1e3,
        }
    }
}

pub(super) async fn keep(history: watch::Sender<History>) {
    let mut earlier = Reading::now();
    loop {
        sleep(STEP).await;
        let reading = Reading::now();
        history.send_modify(|steps| {
            steps.drain(..steps.len().saturating_sub(STEPS_KEPT - 1));
            steps.push_back(reading.since(&earlier));
        });
        earlier = reading;
    }
}
