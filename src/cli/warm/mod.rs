//! `levee warm`: loads a mapping's rows into Redis before anyone asks for them.

mod job;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::num::{NonZeroU32, NonZeroU64};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde_json::json;

use self::job::{Job, Tally};
use super::common::{ConfigFile, block_on};
use super::sources::Sources;
use crate::config::Config;
use crate::mapping::{Mapping, Mappings};
use crate::resp::reply;
use crate::text::readable;

#[derive(Args)]
pub struct Options {
    /// Key patterns as the config spells them, such as 'product:<id>' [default: all that can be warmed]
    #[arg(value_name = "MAPPING")]
    mappings: Vec<String>,
    #[command(flatten)]
    config: ConfigFile,
    /// Stop each mapping after this many keys, taken in the order of the primary key
    #[arg(long, value_name = "KEYS")]
    limit: Option<NonZeroU64>,
    /// The most keys to load in a second, on top of the config's limits
    #[arg(long, value_name = "KEYS")]
    rate: Option<NonZeroU32>,
    /// Print one line of JSON for each mapping
    #[arg(long)]
    json: bool,
}

pub fn run(options: Options) -> Result<()> {
    let config = Config::load(&options.config.path)?;
    let chosen = choose(&config.mappings, &options.mappings)?;
    block_on(warm(&config, &chosen, &options))
}

async fn warm(config: &Config, chosen: &[Arc<Mapping>], options: &Options) -> Result<()> {
    let sources = Sources::connect(config).await?;
    let route = sources.pool.route();
    route.map_err(|error| anyhow!("cannot reach Redis: {}", reply::string(&error)))?;
    let (binlog, mysql) = sources
        .binlog()
        .zip(config.mysql.as_ref())
        .context(NOTHING)?;
    let freshness = mysql.follows_binlog().then(|| binlog.watch_checkpoints());
    let cache = Rc::new(sources.cache(freshness));
    let mut is_complete = true;
    for mapping in chosen {
        let job = Job::new(&cache, mysql, mapping, options.rate);
        let tally = job
            .run(options.limit.map_or(u64::MAX, NonZeroU64::get))
            .await;
        is_complete &= tally.error.is_none();
        print(mapping.name(), &tally, options.json)?;
    }
    ensure!(is_complete, "some keys were not warmed");
    Ok(())
}

const NOTHING: &str = "the config has no mapping that can be warmed";

fn choose(mappings: &Mappings, names: &[String]) -> Result<Vec<Arc<Mapping>>> {
    let mut chosen = Vec::new();
    for name in BTreeSet::from_iter(names) {
        let found = mappings.named(name.as_bytes());
        let mapping = found.with_context(|| {
            let known = Vec::from_iter(mappings.all().iter().map(|it| it.name()));
            format!(
                "no mapping with sql has the pattern {name}; the config has [{}]",
                known.join(", ")
            )
        })?;
        warmable(mapping).map_err(|cause| anyhow!("{name} cannot be warmed: {cause}"))?;
        chosen.push(mapping.clone());
    }
    for mapping in mappings.all().iter().filter(|_| names.is_empty()) {
        match warmable(mapping) {
            Ok(()) => chosen.push(mapping.clone()),
            Err(cause) => eprintln!("skipping {}: {cause}", mapping.name()),
        }
    }
    ensure!(!chosen.is_empty(), NOTHING);
    Ok(chosen)
}

fn warmable(mapping: &Mapping) -> Result<(), String> {
    match mapping.keeping().max_keys {
        Some(_) => Err("with max_keys, it keeps only the keys that are read".into()),
        None if mapping.parameter_names().is_empty() => Ok(()),
        None => mapping.check_enumerable(),
    }
}

fn print(mapping: &str, tally: &Tally, as_json: bool) -> io::Result<()> {
    let Tally {
        keys,
        stored,
        failed,
        error,
    } = tally;
    let kept = keys.saturating_sub(stored + failed);
    let out = &mut io::stdout();
    if as_json {
        let line = json!({
            "mapping": mapping, "keys": keys, "stored": stored, "kept": kept, "failed": failed,
            "error": error,
        });
        return writeln!(out, "{line}");
    }
    writeln!(
        out,
        "{mapping}: {stored} stored, {kept} left as they were, {failed} failed"
    )?;
    error
        .iter()
        .try_for_each(|error| writeln!(out, "  {}", readable(error.as_bytes())))
}
