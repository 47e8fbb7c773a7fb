//! What several commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tokio::task::LocalSet;

pub const DEFAULT_CONFIG: &str = "levee.toml";

#[derive(Args)]
pub struct ConfigFile {
    /// The configuration file
    #[arg(long = "config", value_name = "FILE", default_value = DEFAULT_CONFIG)]
    pub path: PathBuf,
}

/// Runs `work` on this thread, where it may spawn local tasks.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    LocalSet::new().block_on(&runtime, work)
}

/// `1 key`, `2 keys`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
