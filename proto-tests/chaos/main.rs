//! A checked workload under faults. Run it with `scripts/chaos`; `docs/testing.md` explains it.

mod catalog;
mod faults;
mod ledger;
mod rate;
mod recovery;
mod referee;
mod stage;
mod workload;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use fastrand::Rng;

use catalog::Catalog;
use faults::Fault;
use referee::Referee;
use stage::Stage;

const CLIENTS_PER_PROXY: usize = 2;

#[derive(Parser)]
#[command(
    bin_name = "scripts/chaos",
    about = "Checks Levee's promises under faults"
)]
struct Options {
    /// How long to begin new rounds. A round has each fault once, and the first always runs
    #[arg(long, default_value = "5m", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Fixes the faults' order, targets and lengths, and each client's commands [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// The faults to use [default: all]
    #[arg(long, value_delimiter = ',')]
    faults: Vec<Fault>,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let mut random = Rng::with_seed(seed);
    let mut stage = Stage::start()?;
    println!("Seed {seed}, on {}", stage.versions()?);
    let (referee, catalog) = (Referee::new(), Catalog::default());
    let (addresses, schema) = (stage.addresses(), stage.schema.clone());

    let outcome = thread::scope(|scope| {
        let (referee, catalog) = (&referee, &catalog);
        let _ending = referee.end_on_drop();
        for (id, proxy) in addresses.repeat(CLIENTS_PER_PROXY).into_iter().enumerate() {
            let client = workload::Visitor::new(id, proxy, random.fork(), referee, catalog);
            scope.spawn(|| client.run());
        }
        let changes = random.fork();
        scope.spawn(|| catalog.keep_changing(&schema, changes, referee));
        run_rounds(&options, &mut stage, &mut random, referee, catalog)
    });

    let passed = referee.print_verdict();
    if !passed || outcome.is_err() {
        stage.print_logs();
    }
    outcome?;
    Ok(ExitCode::from(u8::from(!passed)))
}

fn run_rounds(
    options: &Options,
    stage: &mut Stage,
    random: &mut Rng,
    referee: &Referee,
    catalog: &Catalog,
) -> Result<()> {
    let mut round = match &options.faults[..] {
        [] => Fault::value_variants().to_vec(),
        chosen => chosen.to_vec(),
    };
    recovery::await_start(stage, referee);
    catalog.check_once_quiet(stage, referee)?;
    println!(
        "{:<18}{:>8}{:>14}{:>11}",
        "fault", "errors", "service back", "queries/s"
    );
    let started = Instant::now();
    loop {
        random.shuffle(&mut round);
        for &fault in &round {
            let name = fault.name();
            let errors_before = referee.errors();
            referee.announce(&name);
            let back = fault.inflict(stage, &mut random.fork(), referee);
            let back = back.with_context(|| format!("during {name}"))?;
            catalog.check_once_quiet(stage, referee)?;
            let rate = rate::check(stage, referee)?;
            let errors = referee.errors() - errors_before;
            println!(
                "{name:<18}{errors:>8}{:>12.2} s{rate:>11}",
                back.as_secs_f64()
            );
        }
        if started.elapsed() >= options.duration {
            return Ok(());
        }
    }
}
