//! Interleaved rounds, and their tables in Markdown.

use std::fs;

use anyhow::{Context, Result};

use crate::Bench;
use crate::meter::Sample;

pub struct Contender<'a> {
    pub name: String,
    round: Box<dyn Fn() -> Result<Sample> + 'a>,
}

impl<'a> Contender<'a> {
    pub fn new(name: impl Into<String>, round: impl Fn() -> Result<Sample> + 'a) -> Self {
        Self {
            name: name.into(),
            round: Box::new(round),
        }
    }
}

/// A heading, the decimals shown, and the figure.
type Column = (&'static str, usize, fn(&Sample) -> Option<f64>);

const COLUMNS: [Column; 8] = [
    ("CPU µs/request", 2, |sample| Some(sample.cpu)),
    ("requests/s", 0, |sample| Some(sample.per_second)),
    ("p50 µs", 0, |sample| Some(sample.p50)),
    ("p99 µs", 0, |sample| Some(sample.p99)),
    ("memory MiB", 1, |sample| Some(sample.resident_mib)),
    ("wake-ups/request", 3, |sample| Some(sample.wake_ups)),
    ("system calls/request", 3, |sample| sample.system_calls),
    ("DB CPU µs/key", 2, |sample| sample.database_cpu),
];

/// Against the first contender.
const RATIOS: [Column; 4] = [
    ("CPU ratio", 2, |sample| Some(sample.cpu)),
    ("rate ratio", 2, |sample| Some(sample.per_second)),
    ("p99 ratio", 2, |sample| Some(sample.p99)),
    ("DB ratio", 3, |sample| sample.database_cpu),
];

pub fn preamble(bench: &Bench) -> Result<()> {
    let Bench { options, cores, .. } = bench;
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(": "));
    println!(
        "{}; the proxy on core {}, all else on {:?}; {}.",
        model.map_or("Unknown CPU", |(_, model)| model),
        cores.proxy,
        cores.others,
        bench.cluster.nodes()[0].version()?
    );
    println!(
        "{} connections, {}-byte values. Median of {} rounds of {:?}, ± half their range.",
        options.connections, options.value_size, options.rounds, options.seconds
    );
    if cfg!(debug_assertions) {
        println!("This build is not optimized: its figures mean nothing.");
    }
    Ok(())
}

/// Lets the contenders take turns, so that a change in the machine's load meets them all.
pub fn compare(bench: &Bench, title: &str, contenders: &[Contender]) -> Result<()> {
    println!("\n### {title}\n");
    let mut samples = Vec::from_iter(contenders.iter().map(|_| Vec::new()));
    for round in 0..=bench.options.rounds.get() {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            let sample = (contender.round)().with_context(|| contender.name.clone())?;
            samples.extend((round > 0).then_some(sample));
        }
    }

    let names = contenders.iter().map(|contender| contender.name.clone());
    let mut table = vec![column("", names)];
    let figures = |figure: fn(&Sample) -> Option<f64>| {
        let of_one = |samples: &Vec<Sample>| samples.iter().map(figure).collect();
        samples.iter().map(of_one).collect::<Option<Vec<Vec<_>>>>()
    };
    for (heading, decimals, figure) in COLUMNS {
        let Some(figures) = figures(figure) else {
            continue;
        };
        let cells = figures.iter().map(|rounds| summary(rounds, decimals));
        table.push(column(heading, cells));
    }
    for (heading, decimals, figure) in RATIOS {
        let Some(figures) = figures(figure) else {
            continue;
        };
        // Round by round, so that a change in the machine's speed cancels out.
        let ratio = |rounds: &Vec<f64>| {
            let ratios = rounds.iter().zip(&figures[0]).map(|(it, first)| it / first);
            format!("{:.decimals$}×", median(&Vec::from_iter(ratios)))
        };
        table.push(column(heading, figures.iter().map(ratio)));
    }
    print(&table);
    Ok(())
}

/// A table of one row. `round` gives a figure for each heading, which comes with its decimals.
pub fn figures<const N: usize>(
    bench: &Bench,
    title: &str,
    columns: [(&str, usize); N],
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<()> {
    println!("\n### {title}\n");
    round()?;
    let rounds = (0..bench.options.rounds.get()).map(|_| round());
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let table = columns.iter().enumerate().map(|(at, (heading, decimals))| {
        let figures = Vec::from_iter(rounds.iter().map(|round| round[at]));
        column(heading, [summary(&figures, *decimals)].into_iter())
    });
    print(&Vec::from_iter(table));
    Ok(())
}

fn print(table: &[Vec<String>]) {
    for row in 0..table[0].len() {
        let cells = Vec::from_iter(table.iter().map(|column| column[row].as_str()));
        println!("| {} |", cells.join(" | "));
    }
}

fn column(heading: &str, cells: impl Iterator<Item = String>) -> Vec<String> {
    let cells = Vec::from_iter([heading.into()].into_iter().chain(cells));
    let widths = cells.iter().map(|cell| cell.chars().count());
    let width = widths.max().unwrap_or_default();
    let mut cells = Vec::from_iter(cells.iter().map(|cell| format!("{cell:width$}")));
    cells.insert(1, "-".repeat(width));
    cells
}

fn summary(rounds: &[f64], decimals: usize) -> String {
    let low = rounds.iter().copied().fold(f64::MAX, f64::min);
    let high = rounds.iter().copied().fold(f64::MIN, f64::max);
    let median = median(rounds);
    let spread = (high - low) / 2.0 / median.max(f64::EPSILON) * 100.0;
    format!("{median:.decimals$} ±{spread:.0}%")
}

fn median(rounds: &[f64]) -> f64 {
    let mut sorted = rounds.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
