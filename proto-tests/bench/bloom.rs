//! A Bloom filter: what it takes to build, and what it spares the database.

use std::time::{Duration, Instant};

use anyhow::Result;
use levee::sandbox::{Proxy, wait_until};

use crate::following::{Table, counter};
use crate::load::Load;
use crate::meter::resident_mib;
use crate::options::Peer;
use crate::traffic::Exchange;
use crate::{Bench, report};

const PIPELINE: usize = 32;

pub fn measure(bench: &Bench) -> Result<()> {
    let table = Table::start(bench.options.bloom_rows.get())?;
    let title = format!(
        "Starting with a Bloom filter of {} rows from {}",
        table.rows,
        table.database.version()?
    );
    let columns = [("seconds", 2), ("filter MiB", 1), ("process MiB", 1)];
    report::figures(bench, &title, columns, || {
        let began = Instant::now();
        let proxy = with_filter(bench, &table)?;
        let mib = counter(&proxy, "bloom_bytes")? / f64::from(1 << 20);
        Ok([
            began.elapsed().as_secs_f64(),
            mib,
            resident_mib(proxy.pid())?,
        ])
    })?;

    let (proxy, count) = (with_filter(bench, &table)?, bench.options.absent_ids.get());
    let title = format!("{count} random absent ids, pipeline {PIPELINE}");
    let columns = [
        ("requests/s", 0),
        ("row look-ups", 0),
        ("position queries", 0),
        ("position queries/s", 0),
    ];
    report::figures(bench, &title, columns, || {
        let absent = |_| {
            Exchange::get(
                &format!("item:{}", fastrand::usize(table.rows..i32::MAX as usize)),
                None,
            )
        };
        let gets = Vec::from_iter((0..count).map(absent));
        let mut load = Load::on(&Peer::of("Levee", &proxy), &bench.options, PIPELINE);
        load.duration = Duration::MAX;
        let counts = || {
            anyhow::Ok((
                counter(&proxy, "loaded_keys")?,
                counter(&proxy, "position_queries")?,
            ))
        };
        let (before, rate, after) = (counts()?, load.run(gets.iter())?.per_second, counts()?);
        let queries = after.1 - before.1;
        Ok([
            rate,
            after.0 - before.0,
            queries,
            queries * rate / count as f64,
        ])
    })
}

fn with_filter(bench: &Bench, table: &Table) -> Result<Proxy> {
    let proxy = table.levee(bench, &[("item", "bloom = true")])?;
    wait_until("the filter is built", || {
        Ok(counter(&proxy, "bloom_filters")? == 1.0)
    })?;
    Ok(proxy)
}
