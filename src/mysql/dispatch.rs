//! Giving waiting loads to free connections, within the limits.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::connection::Connection;
use super::error::{Fault, one_line};
use super::queue::Queue;
use super::{Settings, batch, lock};
use crate::mapping::Mapping;

/// A connection is closed after this long unused, before a firewall can forget it in silence.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// Every size of batch for 28 mappings, and far from the server's limit of 16,382 in all.
const STATEMENTS_KEPT: usize = 256;
const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Dispatcher {
    pub settings: Arc<Settings>,
    pub queue: Queue,
    rate: DefaultDirectRateLimiter,
    /// With the time since when, the most recent last: a quiet proxy then needs just one.
    idle: Mutex<Vec<(Connection, Instant)>>,
    /// When each mapping's faults may next be logged.
    quiet_until: Mutex<Vec<Instant>>,
}

impl Dispatcher {
    pub fn new(settings: Arc<Settings>, mappings: usize) -> Self {
        let rate = settings.max_queries_per_second;
        // A tenth of a second's worth may go at once, so no second holds much more than the rate.
        let burst = NonZeroU32::new(rate.get() / 10).unwrap_or(NonZeroU32::MIN);
        let rate = rate.min(const { NonZeroU32::new(1_000_000_000).unwrap() });
        Self {
            queue: Queue::new(
                mappings,
                settings.max_queued.get() as usize,
                settings.max_connections.get().into(),
            ),
            rate: RateLimiter::direct(Quota::per_second(rate).allow_burst(burst)),
            idle: Mutex::default(),
            quiet_until: Mutex::new(vec![Instant::now(); mappings]),
            settings,
        }
    }

    /// A batch is taken only when it can be sent, so it holds every miss that came meanwhile.
    pub async fn run(self: Arc<Self>) {
        let connections = Arc::new(Semaphore::new(self.settings.max_connections.get().into()));
        let mut tasks = JoinSet::new();
        while let Ok(permit) = connections.clone().acquire_owned().await {
            while tasks.try_join_next().is_some() {}
            let waited = timeout(LONGEST_IDLE / 4, self.queue.filled()).await;
            let is_stale = |(_, since): &mut (_, Instant)| since.elapsed() > LONGEST_IDLE;
            for (mut connection, _) in lock(&self.idle).extract_if(.., is_stale) {
                tasks.spawn(async move { connection.close().await });
            }
            if waited.is_err() {
                continue;
            }
            self.pace().await;
            let Some((lane, loads)) = self.queue.take() else {
                continue;
            };
            let this = self.clone();
            tasks.spawn(async move {
                let idle = lock(&this.idle).pop();
                let fresh = || Connection::new(this.settings.clone(), STATEMENTS_KEPT);
                let mut connection = idle.map_or_else(fresh, |(connection, _)| connection);
                batch::run(&this, &mut connection, loads).await;
                if connection.is_open() {
                    lock(&this.idle).push((connection, Instant::now()));
                }
                this.queue.finish(lane);
                drop(permit);
            });
        }
    }

    /// Waits until the rate allows one more query.
    pub async fn pace(&self) {
        while let Err(refusal) = self.rate.check() {
            sleep(refusal.wait_time_from(self.rate.clock().now())).await;
        }
    }

    pub fn log(&self, mapping: &Mapping, fault: &Fault) {
        let now = Instant::now();
        let quiet_until = &mut lock(&self.quiet_until)[mapping.index()];
        if now >= *quiet_until {
            *quiet_until = now + LOG_INTERVAL;
            tracing::warn!("{}", one_line(mapping, &fault.to_string()));
        }
    }
}
