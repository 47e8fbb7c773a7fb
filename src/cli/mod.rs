//! The `levee` command.

mod check;
mod common;
mod demo;
mod explain;
mod init;
mod run;
mod sources;
mod verify;
mod warm;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::log;

const FIRST_STEPS: &str = "\
First steps:
  levee init --mysql mysql://app:password@127.0.0.1/shop --redis redis://127.0.0.1 products
  levee check
  levee run --config levee.toml
  redis-cli -p 6380 GET products:1";

#[derive(Parser)]
#[command(name = "levee", version, about, after_help = FIRST_STEPS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a first config, with a mapping for each table that you name
    #[command(after_help = "\
Examples:
  levee init --mysql mysql://app:password@db/shop --redis redis://cache products users
  levee init --mysql '${DATABASE_URL}' --redis redis://cache orders:customer_id")]
    Init(init::Options),
    /// Report every problem with a config, Redis and the database, each with its fix
    #[command(after_help = "It changes nothing, and exits with 1 if it finds a problem.")]
    Check(check::Options),
    /// Run the proxy
    Run(run::Options),
    /// Show a key's mapping, SQL, node and state, without loading it
    Explain(explain::Options),
    /// Load the rows of mappings into Redis ahead of their readers
    #[command(after_help = "It is safe beside live traffic, and leaves cached keys as they are.")]
    Warm(warm::Options),
    /// Compare cached values with the database, and fail if any differs
    Verify(verify::Options),
    /// Start Redis, a database and the proxy in temporary folders, and show what Levee does
    Demo(demo::Options),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(levee completions bash)")]
    Completions { shell: Shell },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command {
        Command::Demo(_) => log::start(&log::Settings::default()),
        Command::Warm(_) | Command::Verify(_) => log::start(&log::Settings {
            level: log::Level::Warn,
            ..log::Settings::default()
        }),
        // `run` logs as its config says. The others' output tells of every fault.
        _ => {}
    }
    let result = match cli.command {
        Command::Init(options) => init::run(options),
        Command::Check(options) => check::run(options),
        Command::Run(options) => run::run(options),
        Command::Verify(options) => verify::run(options),
        Command::Explain(options) => explain::run(options),
        Command::Warm(options) => warm::run(options),
        Command::Demo(options) => demo::run(options),
        Command::Completions { shell } => print_completions(shell),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn print_completions(shell: Shell) -> Result<()> {
    // The generator panics if its output is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "levee", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
