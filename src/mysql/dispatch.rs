//! Giving waiting loads to free connections, within the limits.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::queue::{Limits, Queue};
use super::{Pacer, Settings, batch};

/// A connection is closed after this long unused, before a firewall can forget it in silence.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// Every size of batch for 28 mappings, and far from the server's limit of 16,382 in all.
const STATEMENTS_KEPT: usize = 256;

pub struct Dispatcher {
    pub settings: Arc<Settings>,
    pub queue: Queue,
    pub pacer: Pacer,
    /// With the time since when, the most recent last: a quiet proxy then needs just one.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Dispatcher {
    pub fn new(settings: Arc<Settings>, mappings: usize) -> Self {
        let limits = Limits::new(&settings, mappings);
        Self {
            queue: Queue::new(mappings, limits),
            pacer: Pacer::new(settings.max_queries_per_second),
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
            self.pacer.wait().await;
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
}
