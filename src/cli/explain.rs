//! `levee explain`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use clap::Args;
use serde_json::{Map, Value};

use super::common::{ConfigFile, block_on};
use super::sources::Sources;
use crate::cache::Explanation;
use crate::config::Config;
use crate::resp::reply;
use crate::text::readable;

#[derive(Args)]
pub struct Options {
    /// The key, such as product:1
    key: OsString,
    #[command(flatten)]
    config: ConfigFile,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(options: Options) -> Result<()> {
    let config = Config::load(&options.config.path)?;
    let key = Bytes::from(options.key.into_vec());
    let mut explanation = Explanation::default();
    let outcome = block_on(async {
        let sources = Sources::connect(&config).await?;
        let cache = sources.cache(None);
        Ok(explanation.gather(&key, Some(&cache), &sources.pool).await)
    })?;

    let out = &mut io::stdout();
    if options.json {
        let facts = explanation
            .0
            .into_iter()
            .map(|(name, it)| (name.into(), it));
        writeln!(out, "{}", Value::from(Map::from_iter(facts)))?;
    } else {
        for (name, value) in &explanation.0 {
            let (name, text) = match (*name, value.as_u64().map(Duration::from_millis)) {
                ("ttl_ms", Some(left)) => {
                    ("expires in", humantime::format_duration(left).to_string())
                }
                ("ttl_ms", None) => ("expires", "never".into()),
                _ => (*name, plain(value)),
            };
            let name = name.replace('_', " ");
            writeln!(out, "{name:16}{}", readable(text.as_bytes()))?;
        }
    }
    outcome.map_err(|error| anyhow!("cannot read the key's state: {}", reply::string(&error)))
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        Value::Object(parameters) if parameters.is_empty() => "none".into(),
        Value::Object(parameters) => {
            let pairs = (parameters.iter()).map(|(name, it)| format!("{name} = {}", plain(it)));
            Vec::from_iter(pairs).join(", ")
        }
        other => other.to_string(),
    }
}
