//! The `levee` command.

mod demo;
mod run;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::log;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the proxy
    Run(run::Options),
    /// Compare cached values with the database, and fail if any differs
    Verify(verify::Options),
    /// Start Redis, a database and the proxy in temporary folders, and show what Levee does
    Demo(demo::Options),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    // `run` logs as its config says.
    if !matches!(cli.command, Command::Run(_)) {
        log::start(&log::Settings::default());
    }
    let result = match cli.command {
        Command::Run(options) => run::run(options),
        Command::Verify(options) => verify::run(options),
        Command::Demo(options) => demo::run(options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
