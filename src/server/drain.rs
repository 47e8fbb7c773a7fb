//! Stopping without losing a reply, or leaving other proxies to wait for a lease.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::Server;
use crate::admin::Phase;

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// The end of `drain_timeout`, or half of it, is kept for giving up loads and leases.
const TIDYING: Duration = Duration::from_secs(1);

impl Server {
    /// Call it once nothing is accepted any more. Returns within `drain_timeout`.
    pub(super) async fn drain(&self) {
        let patience = self.current.borrow().0.drain_timeout;
        let deadline = Instant::now() + patience;
        self.console.phase.send_replace(Phase::Draining);
        tracing::info!(clients = self.clients(), "draining");
        let _ = timeout_at(deadline - TIDYING.min(patience / 2), self.settle()).await;
        let tidy = async {
            let _no_reload = self.reloading.lock().await;
            let caching = self.caching();
            // In this order, so that a refused load releases its lease and fails nobody else.
            caching.cache.iter().for_each(|cache| cache.retire());
            (caching.loader.iter()).for_each(|loader| loader.close("Levee is shutting down"));
            caching.retire().await;
            self.settle().await;
        };
        match timeout_at(deadline, tidy).await {
            Ok(()) => tracing::info!("stopped"),
            Err(_) => tracing::warn!(clients = self.clients(), "stopped at drain_timeout"),
        }
    }

    /// Until no client is left, and no load: one outlives its readers.
    async fn settle(&self) {
        loop {
            // Each time, for those that were still shaking hands.
            self.peers.drain();
            sleep(LOOK_EVERY).await;
            let is_loading = self.caching().cache.iter().any(|it| it.is_loading());
            if self.clients() == 0 && !is_loading {
                return;
            }
        }
    }

    fn clients(&self) -> usize {
        self.workers.iter().map(|worker| worker.clients()).sum()
    }
}
