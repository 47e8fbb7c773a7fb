//! The config file: TOML with `${ENV}`, checked as a whole, with errors that point at a line.

mod document;
mod env;
mod error;
mod places;
mod sections;
#[cfg(test)]
mod tests;
mod written;

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::mapping::Mappings;
use crate::redis::RedisUrl;
use crate::{admin, binlog, cache, client, log, mysql, redis};
use document::Document;
use sections::Sections;

pub use env::expand;
pub use error::{ConfigError, closest};
pub use written::Written;

#[derive(Clone, Debug)]
pub struct Config {
    pub listen: SocketAddr,
    pub workers: NonZeroUsize,
    pub redis: redis::Settings,
    pub clients: client::Settings,
    pub cache: cache::Settings,
    pub log: log::Settings,
    pub drain_timeout: Duration,
    pub admin: Option<admin::Settings>,
    pub written: Written,
    pub mysql: Option<mysql::Settings>,
    pub binlog: binlog::Settings,
    pub mappings: Arc<Mappings>,
}

/// What a file holds, mistakes and all.
pub struct Reading {
    /// Without the settings and mappings that are wrong: fit for further checks, never for serving.
    pub usable: Option<Config>,
    pub mistakes: Vec<String>,
}

impl Reading {
    pub fn of_file(path: &Path) -> Self {
        match std::fs::read_to_string(path) {
            Ok(text) => Self::of_text(&text, path, &|name| std::env::var(name).ok()),
            Err(cause) => {
                let fix = match cause.kind() {
                    ErrorKind::NotFound => "; name it with --config, or write one with levee init",
                    ErrorKind::InvalidData => "; save it as UTF-8",
                    _ => "",
                };
                Self {
                    usable: None,
                    mistakes: vec![format!("{}: cannot read it: {cause}{fix}", path.display())],
                }
            }
        }
    }

    fn of_text(text: &str, path: &Path, env: &dyn Fn(&str) -> Option<String>) -> Self {
        let folder = path.parent().unwrap_or(Path::new(""));
        let (usable, problems) = match Document::parse(text, env) {
            Ok(mut document) => {
                let sections = document.deserialize::<Sections>();
                let config = sections.and_then(|it| it.into_config(&document, folder));
                (config, document.into_problems())
            }
            Err(problems) => (None, problems),
        };
        let mistakes = problems.into_iter().map(|it| it.in_file(path, text));
        Self {
            usable,
            mistakes: mistakes.collect(),
        }
    }

    fn flawless(self) -> Result<Config, ConfigError> {
        let config = self.usable.filter(|_| self.mistakes.is_empty());
        config.ok_or(ConfigError(self.mistakes))
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Reading::of_file(path).flawless()
    }

    /// Reads `text` as if it were the file at `path`, with `env` as the environment.
    pub fn parse(
        text: &str,
        path: &Path,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        Reading::of_text(text, path, env).flawless()
    }

    /// A plain proxy, with every other setting at its default.
    pub fn for_redis(url: RedisUrl) -> Self {
        Self {
            listen: sections::default_listen(),
            workers: sections::default_workers(),
            redis: url.into(),
            clients: client::Settings::default(),
            cache: cache::Settings::default(),
            log: log::Settings::default(),
            drain_timeout: sections::DRAIN_TIMEOUT,
            admin: None,
            written: Written::default(),
            mysql: None,
            binlog: binlog::Settings::default(),
            mappings: Arc::default(),
        }
    }
}
