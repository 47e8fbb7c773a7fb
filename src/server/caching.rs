//! Everything that one config's mappings set going: the loader, the cache and the follower.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::task::JoinSet;

use crate::binlog;
use crate::cache::hot::HotKeys;
use crate::cache::{self, Shared};
use crate::config::Config;
use crate::mapping::{Mapping, Mappings};
use crate::mysql::Loader;
use crate::redis::Redis;

pub(super) struct Caching {
    pub mappings: Arc<Mappings>,
    pub hot_keys: Arc<HotKeys>,
    /// `None` without mappings.
    pub cache: Option<Arc<Shared>>,
    /// These two are `None` unless a mapping has `sql`.
    pub loader: Option<Loader>,
    binlog: Option<binlog::Parts>,
    pub follows_binlog: bool,
    upkeep: RefCell<JoinSet<()>>,
}

/// `None` if no mapping has `sql`.
pub async fn start_loader(config: &Config) -> Result<Option<Loader>> {
    let is_needed = !config.mappings.is_empty();
    let Some(mysql) = config.mysql.as_ref().filter(|_| is_needed) else {
        return Ok(None);
    };
    let loader = Loader::start(mysql, config.mappings.clone())?;
    loader.ready().await?;
    Ok(Some(loader))
}

impl Caching {
    /// If it fails, it leaves nothing running.
    pub async fn start(
        config: &Config,
        redis: &Redis,
        loader: Option<Loader>,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let mappings = config.mappings.clone();
        let (mut binlog, mut freshness) = (None, None);
        if let (Some(loader), Some(mysql)) = (&loader, &config.mysql) {
            let parts = binlog::Parts::new(&config.binlog, mysql, &mappings, loader, redis);
            if mysql.follows_binlog() {
                parts.start().await?;
                freshness = Some(parts.freshness.clone());
            }
            binlog = Some(parts);
        }
        let follows_binlog = freshness.is_some();
        let mut upkeep = JoinSet::new();
        let cache = (loader.is_some() || !mappings.guards().is_empty()).then(|| {
            let settings = config.cache.clone();
            let shared = Shared::new(settings, mappings.clone(), loader.clone(), freshness);
            let shared = Arc::new(shared.after(previous.and_then(|it| it.cache.as_deref())));
            upkeep.spawn_local(cache::upkeep::run(shared.clone(), redis.clone()));
            shared
        });
        Ok(Self {
            hot_keys: (cache.as_ref().map(|it| it.hot_keys().clone())).unwrap_or_default(),
            upkeep: upkeep.into(),
            mappings,
            cache,
            loader,
            binlog,
            follows_binlog,
        })
    }

    /// Stores nothing more, and leaves following the binlog to others. Loads still get their rows.
    pub async fn retire(&self) {
        self.cache.iter().for_each(|cache| cache.retire());
        self.upkeep.take().abort_all();
        if let Some(binlog) = &self.binlog {
            binlog.stop().await;
        }
    }

    /// Deletes every key of `mappings`, and cancels their loads in all proxies.
    pub async fn sweep(&self, mappings: &[Arc<Mapping>]) -> Result<()> {
        let binlog = self.binlog.as_ref().context("no mapping has sql")?;
        binlog.sweep(mappings).await
    }
}
