//! `levee check`: every problem that a config would meet, each with its fix.

mod database;
mod keyspace;
mod redis;
mod report;

use std::io;

use anyhow::{Result, bail};
use clap::Args;

use self::report::{Level, Report};
use super::common::{ConfigFile, block_on, counted};
use crate::config::{Config, Reading};
use crate::mapping::{Mappings, Overlap};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    config: ConfigFile,
    /// Check the file alone, and connect to nothing
    #[arg(long)]
    offline: bool,
    /// Fail for warnings too
    #[arg(long)]
    strict: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(options: Options) -> Result<()> {
    let Reading { usable, mistakes } = Reading::of_file(&options.config.path);
    let report = &mut Report::default();
    for mistake in &mistakes {
        report.problem("config", mistake);
    }
    match usable {
        Some(config) => {
            if mistakes.is_empty() {
                report.ok("config", summary(&config));
            }
            check_tls_files(&config, report);
            if !options.offline {
                block_on(async {
                    // The database goes first, since its column types decide which keys are mapped.
                    database::check(&config, report).await;
                    redis::check(&config, report).await;
                    Ok(())
                })?;
            }
            check_overlaps(&config.mappings, report);
        }
        None if options.offline => {}
        None => report.warning("config", "the servers are checked once [redis] can be read"),
    }

    let (problems, warnings) = (report.count(Level::Problem), report.count(Level::Warning));
    let passed = problems == 0 && !(options.strict && warnings > 0);
    report.print(&mut io::stdout(), options.json, passed)?;
    if !passed {
        bail!("the check failed");
    }
    Ok(())
}

fn summary(config: &Config) -> String {
    let mappings = &config.mappings;
    let mappings = counted(mappings.all().len() + mappings.guards().len(), "mapping");
    format!("{mappings}, listening on {}", config.listen)
}

fn check_tls_files(config: &Config, report: &mut Report) {
    let (redis, mysql) = (&config.redis, config.mysql.as_ref());
    let errors = [
        config.clients.acceptor().err(),
        // Files beside a plain URL are a mistake in the file, and reported as one.
        redis.connector().err().filter(|_| redis.url.tls),
        mysql.and_then(|it| it.url.check_files().err()),
    ];
    for error in errors.into_iter().flatten() {
        report.problem(
            "config",
            format!("{error:#}; name a PEM file that Levee's user can read"),
        );
    }
}

fn check_overlaps(mappings: &Mappings, report: &mut Report) {
    for overlap in mappings.overlaps() {
        let Overlap {
            key,
            winner,
            loser,
            is_certain,
        } = overlap;
        let (level, doubt) = match is_certain {
            true => (Level::Problem, ""),
            false => (
                Level::Warning,
                ", unless the types of their columns keep them apart",
            ),
        };
        let message = format!(
            "it overlaps {winner}, which gets keys like {key}{doubt}; change one pattern's fixed \
             text, or narrow a parameter with a rule such as params.NAME.pattern = \"[a-z]+\""
        );
        report.add(level, &loser, message);
    }
}
