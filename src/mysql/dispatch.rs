//! Giving waiting loads to free connections, within the limits.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::connection::Connection;
use super::queue::{Limits, Queue};
use super::{Settings, batch};

/// A connection is closed after this long unused, before a firewall can forget it in silence.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// Every size of batch for 28 mappings, and far from the server's limit of 16,382 in all.
const STATEMENTS_KEPT: usize = 256;

pub struct Dispatcher {
    pub settings: Arc<Settings>,
    pub queue: Queue,
    /// The lock serves its waiters in order, so the parts of a split batch overtake nobody.
    rate: tokio::sync::Mutex<DefaultDirectRateLimiter>,
    /// With the time since when, the most recent last: a quiet proxy then needs just one.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Dispatcher {
    pub fn new(settings: Arc<Settings>, mappings: usize) -> Self {
        let limits = Limits::new(&settings, mappings);
        let [rate, burst] =
            [limits.rate, limits.burst].map(|it| NonZeroU32::new(it).unwrap_or(NonZeroU32::MIN));
        Self {
            queue: Queue::new(mappings, limits),
            rate: RateLimiter::direct(Quota::per_second(rate).allow_burst(burst)).into(),
            idle: Mutex::default(),
            settings,
        }
    }

    /// A batch is taken only when it can be sent, so it holds every miss that came meanwhile.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        loop {
            while tasks.try_join_next().is_some() {}
            let waited = timeout(LONGEST_IDLE / 4, self.queue.filled()).await;
            let is_stale = |(_, since): &mut (_, Instant)| since.elapsed() > LONGEST_IDLE;
            for (mut connection, _) in self.idle.lock().extract_if(.., is_stale) {
                tasks.spawn(async move { connection.close().await });
            }
            if waited.is_err() {
                continue;
            }
            self.pace().await;
            let Some((turn, loads)) = self.queue.take() else {
                continue;
            };
            let this = self.clone();
            tasks.spawn(async move {
                let idle = this.idle.lock().pop();
                let fresh = || Connection::new(this.settings.clone(), STATEMENTS_KEPT);
                let mut connection = idle.map_or_else(fresh, |(connection, _)| connection);
                batch::run(&this, &mut connection, turn, loads).await;
                if connection.is_open() {
                    this.idle.lock().push((connection, Instant::now()));
                }
                this.queue.finish(turn);
            });
        }
    }

    /// Waits until the rate allows one more query.
    pub async fn pace(&self) {
        let rate = self.rate.lock().await;
        while let Err(refusal) = rate.check() {
            sleep(refusal.wait_time_from(rate.clock().now())).await;
        }
    }
}
