//! The main thread's end of the [`Console`](crate::admin::Console).

use std::rc::Rc;

use anyhow::{Context, Result};
use tokio::signal::unix::Signal;
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use super::Server;
use crate::admin::{Order, Status, Subject};

impl Server {
    /// Each order gets a task, so that a long sweep holds up nothing else.
    pub(super) async fn take_orders(
        self: Rc<Self>,
        mut orders: mpsc::Receiver<Order>,
        mut hangups: Signal,
    ) {
        loop {
            let server = self.clone();
            tokio::select! {
                Some(order) = orders.recv() => spawn_local(async move { server.obey(order).await }),
                _ = hangups.recv() => spawn_local(async move { drop(server.reload().await) }),
            };
        }
    }

    async fn obey(&self, order: Order) {
        let worded = |fault| format!("{fault:#}");
        match order {
            Order::Status(answer) => drop(answer.send(Ok(self.status().await))),
            Order::Reload(answer) => drop(answer.send(self.reload().await.map_err(worded))),
            Order::Sweep(name, answer) => {
                drop(answer.send(self.sweep(&name).await.map_err(worded)))
            }
        }
    }

    async fn status(&self) -> Status {
        let caching = self.caching();
        let subject = Subject {
            phase: self.phase(),
            started: self.started,
            redis: &self.backend.own,
            mappings: &caching.mappings,
            loader: caching.loader.as_ref(),
            follows_binlog: caching.follows_binlog,
            hot_keys: &caching.hot_keys,
        };
        subject.status().await
    }

    async fn sweep(&self, name: &str) -> Result<()> {
        let caching = self.caching();
        let mapping = caching.mappings.named(name.as_bytes());
        let mapping = mapping.context("the mapping has just been removed")?;
        caching.sweep(std::slice::from_ref(mapping)).await
    }
}
