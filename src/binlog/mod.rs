//! Following the database: changed rows become deleted keys.
//!
//! One elected [`follower`] reads the [`feed`], deletes the keys, advances each primary's
//! [`checkpoint`]s and appends to the [`stream`]. Every proxy reads that stream, for its [`bloom`]
//! filters and its [`barrier`]. None of this runs on a worker's thread.

mod barrier;
mod bloom;
mod checkpoint;
mod context;
pub mod feed;
mod follower;
mod keyspace;
mod monitor;
mod settings;
mod stream;
mod sweep;
pub mod verify;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

pub use self::settings::Settings;

use self::context::Context;
use self::feed::{FeedError, preflight};
use crate::cache::freshness::{Barrier, Freshness};
use crate::mapping::{Mapping, Mappings};
use crate::metrics::{BINLOG_LAG, BLOOM_BYTES, BLOOM_FILTERS};
use crate::mysql::{self, Loader};
use crate::redis::Redis;

/// How long the start waits for checkpoints, without which no row is stored. It outlasts the lease
/// of a follower that has died.
const CHECKPOINT_WAIT: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// What following the database works with.
#[derive(Clone)]
pub struct Parts {
    settings: Settings,
    mysql: mysql::Settings,
    mappings: Arc<Mappings>,
    loader: Loader,
    redis: Redis,
    pub freshness: Arc<Freshness>,
    /// Each thread holds a receiver until it ends.
    stopping: watch::Sender<bool>,
}

impl Parts {
    pub fn new(
        settings: &Settings,
        mysql: &mysql::Settings,
        mappings: &Arc<Mappings>,
        loader: &Loader,
        redis: &Redis,
    ) -> Self {
        let barrier = Barrier::new(settings.barrier_timeout, settings.sync_timeout);
        Self {
            settings: settings.clone(),
            mysql: mysql.clone(),
            mappings: mappings.clone(),
            loader: loader.clone(),
            redis: redis.clone(),
            freshness: Freshness::new(mappings, barrier).into(),
            stopping: watch::Sender::default(),
        }
    }

    /// For a process that stores rows and leaves following to the proxies. Call it on a
    /// local runtime.
    pub fn watch_checkpoints(&self) -> Arc<Freshness> {
        spawn_local(monitor::watch_checkpoints(Context::new(self.clone())));
        self.freshness.clone()
    }

    /// Follows the database from now on. Fails only for what waiting cannot mend.
    pub async fn start(&self) -> Result<()> {
        let is_up = match preflight::check(&self.mysql, &self.mappings).await {
            Err(FeedError::Setup(fix)) => bail!(fix),
            outcome => outcome.is_ok(),
        };
        let (position, heard) = watch::channel(None);
        if self.mappings.all().iter().any(|mapping| mapping.bloom()) {
            let (parts, heard) = (self.clone(), heard.clone());
            self.on_own_thread("bloom", async move || {
                parts.until_stopped(bloom::run(parts.clone(), heard)).await;
            })?;
        }
        let parts = self.clone();
        self.on_own_thread("binlog", async move || {
            let context = Context::new(parts);
            spawn_local(stream::read(context.clone(), position));
            spawn_local(monitor::measure_lag(context.clone(), heard.clone()));
            if context
                .until_stopped(follower::drop_void_checkpoints(&context))
                .await
                .is_none()
            {
                return;
            }
            spawn_local(barrier::run(context.clone(), heard));
            spawn_local(monitor::watch_checkpoints(context.clone()));
            follower::run(context).await;
        })?;
        if is_up && self.redis.is_known() {
            timeout(CHECKPOINT_WAIT, self.checkpoints()).await.ok();
        }
        Ok(())
    }

    /// Ends following. The checkpoints are saved after every change, so it only remains to resign,
    /// which lets another proxy take over at once.
    pub async fn stop(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
        // Whoever follows next in this process sets them again.
        for gauge in [&BINLOG_LAG, &BLOOM_FILTERS, &BLOOM_BYTES] {
            gauge.set(0);
        }
    }

    /// Deletes all the keys of `mappings` now, whether the binlog is followed or not.
    pub async fn sweep(&self, mappings: &[Arc<Mapping>]) -> Result<()> {
        sweep::sweep(&Context::new(self.clone()), mappings).await
    }

    async fn checkpoints(&self) {
        while !self
            .mappings
            .all()
            .iter()
            .all(|it| self.freshness.may_store(it))
        {
            sleep(LOOK_EVERY).await;
        }
    }

    async fn until_stopped(&self, work: impl Future<Output = ()>) -> Option<()> {
        let mut stopping = self.stopping.subscribe();
        tokio::select! {
            () = work => Some(()),
            _ = stopping.wait_for(|&stopping| stopping) => None,
        }
    }

    fn on_own_thread(&self, name: &str, work: impl AsyncFnOnce() + Send + 'static) -> Result<()> {
        let running = self.stopping.subscribe();
        crate::runtime::spawn_thread(name.into(), async move || {
            work().await;
            running
        })
    }
}
