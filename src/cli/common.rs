//! What several commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

pub const DEFAULT_CONFIG: &str = "levee.toml";

#[derive(Args)]
pub struct ConfigFile {
    /// The configuration file
    #[arg(long = "config", value_name = "FILE", default_value = DEFAULT_CONFIG)]
    pub path: PathBuf,
}

/// Runs `work` on this thread, where it may spawn local tasks.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = crate::runtime::local()?;
    let result = runtime.block_on(work);
    // A lookup of a name may be under way, and can't be cancelled.
    runtime.shutdown_background();
    result
}

/// `1 key`, `2 keys`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
