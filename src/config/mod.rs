//! The config file: TOML with `${ENV}`, checked as a whole, with errors that point at a line.

mod document;
mod env;
mod error;
mod sections;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use crate::mapping::Mappings;
use crate::redis::RedisUrl;
use crate::{cache, client, mysql, redis};
use document::Document;
use sections::Sections;

pub use error::ConfigError;

#[derive(Clone, Debug)]
pub struct Config {
    pub listen: SocketAddr,
    pub workers: NonZeroUsize,
    pub redis: redis::Settings,
    pub clients: client::Settings,
    pub cache: cache::Settings,
    pub mysql: Option<mysql::Settings>,
    pub mappings: Arc<Mappings>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let text = std::fs::read_to_string(path)
            .map_err(|cause| ConfigError::new(path, None, format!("cannot read it: {cause}")))?;
        Self::parse(&text, path, &|name| std::env::var(name).ok())
    }

    /// Reads `text` as if it were the file at `path`, with `env` as the environment.
    pub fn parse(
        text: &str,
        path: &Path,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let folder = path.parent().unwrap_or(Path::new(""));
        Document::parse(text, env)
            .and_then(|document| {
                document
                    .deserialize::<Sections>()?
                    .into_config(&document, folder)
            })
            .map_err(|problem| problem.in_file(path, text))
    }

    /// A plain proxy, with every other setting at its default.
    pub fn for_redis(url: RedisUrl) -> Self {
        Self {
            listen: sections::default_listen(),
            workers: sections::default_workers(),
            redis: url.into(),
            clients: client::Settings::default(),
            cache: cache::Settings::default(),
            mysql: None,
            mappings: Arc::default(),
        }
    }
}
