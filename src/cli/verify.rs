//! `levee verify`.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::common::{ConfigFile, block_on};
use super::sources::Sources;
use crate::binlog::verify::{self, Fate, Finding};
use crate::config::Config;
use crate::text::readable_key;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    config: ConfigFile,
    /// How many cached keys to draw at random
    #[arg(long, value_name = "N", default_value = "1000")]
    sample: NonZeroUsize,
    /// Compare every cached key
    #[arg(long, conflicts_with = "sample")]
    all: bool,
    /// Delete the values that differ, so that they are loaded again
    #[arg(long)]
    repair: bool,
}

pub fn run(options: Options) -> Result<()> {
    let config = Config::load(&options.config.path)?;
    block_on(compare(&config, &options))
}

async fn compare(config: &Config, options: &Options) -> Result<()> {
    let parts = Sources::connect(config).await?.binlog();
    let parts =
        parts.context("the config has no mapping with sql, so there is nothing to compare")?;
    let options = verify::Options {
        sample: (!options.all).then_some(options.sample.get()),
        repair: options.repair,
    };
    let (mut differing, mut deleted) = (0, 0);
    let summary = verify::run(parts, options, |Finding { key, fate }| {
        differing += usize::from(!matches!(fate, Fate::Unloadable(_)));
        deleted += usize::from(fate == Fate::Deleted);
        let note = match &fate {
            Fate::Left => "differs",
            Fate::Deleted => "differs; deleted",
            Fate::Foreign => {
                "differs; it has no expiry, so Levee did not write it and will not delete it"
            }
            Fate::Unloadable(cause) => &format!("cannot be loaded: {cause}"),
        };
        writeln!(io::stdout(), "{} {note}", readable_key(&key)).ok();
    });
    let summary = summary.await?;
    if summary.unsynced {
        eprintln!(
            "warning: no proxy with these mappings caught up with the database, so some differences may be passing ones"
        );
    }
    let compared = summary.compared;
    writeln!(
        io::stdout(),
        "compared: {compared}, differing: {differing}, deleted: {deleted}"
    )?;
    ensure!(
        differing == deleted,
        "Redis holds values that differ from their rows"
    );
    ensure!(summary.unloadable == 0, "some rows could not be loaded");
    Ok(())
}
