//! `levee run`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{ArgGroup, Args};

use super::common::block_on;
use crate::config::Config;
use crate::{log, server};

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct Options {
    /// The configuration file
    #[arg(long, value_name = "FILE", group = "source")]
    config: Option<PathBuf>,
    /// Run as a plain proxy for this Redis, such as redis://127.0.0.1:6379
    // A string, because clap would print a value that it failed to parse, password and all.
    #[arg(long, value_name = "URL", group = "source")]
    redis: Option<String>,
    /// Where to listen, in place of the file's setting or 127.0.0.1:6380
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Worker threads, in place of the file's setting or the number of cores
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
}

pub fn run(options: Options) -> Result<()> {
    let file = options.config.clone();
    let mut config = match options.config {
        Some(path) => Config::load(&path)?,
        None => Config::for_redis(
            options
                .redis
                .unwrap_or_default()
                .parse()
                .map_err(|cause| anyhow!("--redis is {cause}"))?,
        ),
    };
    config.listen = options.listen.unwrap_or(config.listen);
    config.workers = options.workers.unwrap_or(config.workers);
    log::start(&config.log);

    block_on(server::run(config, file))
}
