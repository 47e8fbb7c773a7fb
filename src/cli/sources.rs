//! Redis and the database, for the commands that do one job and exit.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use crate::cache::{Cache, Freshness, Shared};
use crate::config::Config;
use crate::mysql::Loader;
use crate::redis::{Backend, Pool, Redis};
use crate::{binlog, server};

pub struct Sources<'c> {
    config: &'c Config,
    redis: Redis,
    loader: Option<Loader>,
    /// As Levee's own user.
    pub pool: Rc<Pool>,
}

impl<'c> Sources<'c> {
    /// Connects as the proxy does, but neither follows the binlog nor does other background work.
    pub async fn connect(config: &'c Config) -> Result<Self> {
        let loader = server::start_loader(config);
        let (redis, loader) = tokio::try_join!(Redis::start(&config.redis), loader)?;
        Ok(Self {
            pool: Backend::new(redis.clone()).own.clone(),
            config,
            redis,
            loader,
        })
    }

    /// `None` if no mapping has `sql`.
    pub fn binlog(&self) -> Option<binlog::Parts> {
        let Config {
            binlog,
            mysql,
            mappings,
            ..
        } = self.config;
        let (mysql, loader) = mysql.as_ref().zip(self.loader.as_ref())?;
        Some(binlog::Parts::new(
            binlog,
            mysql,
            mappings,
            loader,
            &self.redis,
        ))
    }

    pub fn cache(&self, freshness: Option<Arc<Freshness>>) -> Cache {
        let (settings, mappings) = (self.config.cache.clone(), self.config.mappings.clone());
        let shared = Shared::new(settings, mappings, self.loader.clone(), freshness);
        Cache::new(shared.into(), self.pool.clone())
    }
}
