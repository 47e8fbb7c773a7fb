//! Following the binlog: how soon and how fast changes arrive, and what the barrier costs.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use levee::sandbox::{Client, Database, PATIENCE, Proxy, Schema, wait_until};

use crate::Bench;
use crate::mapped::compare_gets;
use crate::options::Peer;
use crate::report;
use crate::traffic::{Exchange, WARM_KEYS};

const WRITES_PER_SECOND: u32 = 1_000;
/// So that a reader which waits for its change leaves the processor to those who bring it.
const PAUSE_BETWEEN_READS: Duration = Duration::from_micros(100);
const ROWS_PER_UPDATE: usize = 1_000;

/// A table whose rows all begin with version 0.
pub struct Table {
    pub schema: Schema,
    pub database: Database,
    pub rows: usize,
}

impl Table {
    pub fn start(rows: usize) -> Result<Self> {
        const ROWS_PER_COPY: usize = 500_000;
        let database = Database::start(&["--general-log=0", "--innodb-buffer-pool-size=512M"])?;
        let schema = database.create_schema("bench")?;
        let mut session = schema.session()?;
        session.run(
            "SET sql_log_bin = 0; CREATE TABLE items (id INT PRIMARY KEY, version INT NOT NULL);
             INSERT INTO items VALUES (0, 0)",
        )?;
        let mut made = 1;
        while made < rows {
            let more = made.min(rows - made).min(ROWS_PER_COPY);
            session.run(&format!(
                "INSERT INTO items SELECT id + {made}, 0 FROM items WHERE id < {more}"
            ))?;
            made += more;
        }
        session.run("ANALYZE TABLE items")?;
        Ok(Self {
            schema,
            database,
            rows,
        })
    }

    /// A Levee on an empty cache, with the mapping `name:<id>` for each name and its settings.
    pub fn levee(&self, bench: &Bench, mappings: &[(&str, &str)]) -> Result<Proxy> {
        bench.empty_cache()?;
        let mut config = format!(
            "[mysql]\nurl = {:?}\ninvalidation = \"binlog\"\n",
            self.schema.url()
        );
        for (name, settings) in mappings {
            config += &format!(
                "[[mapping]]\nkey = \"{name}:<id>\"\nttl = \"1h\"\n{settings}\n\
                 sql = \"SELECT version FROM items WHERE id = :id\"\n"
            );
        }
        let proxy = bench.levee(&config)?;
        sync(&proxy)?;
        Ok(proxy)
    }
}

fn sync(proxy: &Proxy) -> Result<()> {
    let mut client = proxy.client()?;
    wait_until("Levee has caught up", || {
        Ok(!client.call(["LEVEE", "SYNC"])?.is_error())
    })
}

/// One of the figures in `INFO levee`.
pub fn counter(proxy: &Proxy, name: &str) -> Result<f64> {
    let (info, start) = (
        proxy.client()?.run(["INFO", "levee"])?.text(),
        format!("levee_{name}:"),
    );
    let value = info.lines().find_map(|line| line.strip_prefix(&start));
    Ok(value
        .with_context(|| format!("INFO has no {name}"))?
        .parse()?)
}

pub fn measure(bench: &Bench) -> Result<()> {
    let table = Table::start(bench.options.changed_rows.get())?;
    strict_against_eventual(bench, &table)?;
    let version = table.database.version()?;
    let title = format!(
        "From COMMIT's return to a fresh GET, at {WRITES_PER_SECOND} writes/s on {version}"
    );
    let columns = [
        ("writes/s", 0),
        ("p50 ms", 2),
        ("p99 ms", 2),
        ("longest ms", 2),
    ];
    let proxy = table.levee(bench, &[("item", "")])?;
    let mut next = 0;
    report::figures(bench, &title, columns, || {
        freshness(bench, &table, &proxy, &mut next)
    })?;
    let title = format!(
        "Catching up with {} changed rows, {ROWS_PER_UPDATE} to a transaction",
        table.rows
    );
    report::figures(bench, &title, [("rows/s", 0)], || catch_up(&table, &proxy))
}

fn strict_against_eventual(bench: &Bench, table: &Table) -> Result<()> {
    let mappings = [("eventual", ""), ("strict", "consistency = \"strict\"")];
    let proxy = table.levee(bench, &mappings)?;
    let cases = mappings.map(|(name, _)| {
        let get = |id| Exchange::get(&format!("{name}:{id}"), Some(b"0"));
        (
            Peer::of(name, &proxy),
            Vec::from_iter((0..table.rows.min(WARM_KEYS)).map(get)),
        )
    });
    compare_gets(bench, "Strict and eventual GET hits", &cases)?;
    println!(
        "\nStrict reads that went to the database: {}",
        counter(&proxy, "strict_fallbacks")?
    );
    Ok(())
}

/// One thread updates cached rows on a schedule. Another reads their keys until they show it.
fn freshness(
    bench: &Bench,
    table: &Table,
    proxy: &Proxy,
    last_version: &mut usize,
) -> Result<[f64; 4]> {
    let writes = (bench.options.seconds.as_secs_f64() * f64::from(WRITES_PER_SECOND)) as usize;
    let ids = 0..writes.clamp(1, table.rows);
    let mut client = proxy.client()?;
    client.pipeline(ids.clone().map(|id| ["GET".into(), format!("item:{id}")]))?;
    *last_version += 1;
    let version = last_version.to_string();

    let (commits, committed) = mpsc::channel();
    let mut session = table.schema.session()?;
    let began = Instant::now();
    let mut delays = thread::scope(|scope| {
        let reader = scope.spawn(|| delays(&mut client, committed, &version));
        let commits = commits;
        for id in ids.clone() {
            let due = began + Duration::from_secs(id as u64) / WRITES_PER_SECOND;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            session.run(&format!(
                "UPDATE items SET version = {version} WHERE id = {id}"
            ))?;
            commits.send((id, Instant::now())).ok();
        }
        drop(commits);
        reader.join().map_err(|_| anyhow!("the reader failed"))?
    })?;
    let rate = ids.len() as f64 / began.elapsed().as_secs_f64();
    delays.sort_unstable();
    let millis = |rank: usize| delays[(delays.len() - 1) * rank / 100].as_secs_f64() * 1e3;
    Ok([rate, millis(50), millis(99), millis(100)])
}

/// For each commit, the time until its key showed `version`. All that are due are read together.
fn delays(
    client: &mut Client,
    commits: mpsc::Receiver<(usize, Instant)>,
    version: &str,
) -> Result<Vec<Duration>> {
    let (mut delays, mut stale) = (Vec::new(), Vec::new());
    while let Ok(commit) = commits.recv() {
        stale.push(commit);
        while let Some((id, committed)) = stale.first() {
            ensure!(committed.elapsed() < PATIENCE, "item:{id} stays stale");
            stale.extend(commits.try_iter());
            let gets = stale
                .iter()
                .map(|(id, _)| ["GET".into(), format!("item:{id}")]);
            let mut replies = client.pipeline(gets)?.into_iter();
            let fresh = stale.extract_if(.., |_| {
                replies.next().is_some_and(|it| it.text() == version)
            });
            delays.extend(fresh.map(|(_, committed)| committed.elapsed()));
            thread::sleep(PAUSE_BETWEEN_READS);
        }
    }
    Ok(delays)
}

/// The rows change while Levee is stopped, so that the writer's own speed is not measured.
fn catch_up(table: &Table, proxy: &Proxy) -> Result<[f64; 1]> {
    let (mut session, before) = (table.schema.session()?, counter(proxy, "invalidated_keys")?);
    proxy.freeze()?;
    for first in (0..table.rows).step_by(ROWS_PER_UPDATE) {
        let last = first + ROWS_PER_UPDATE - 1;
        session.run(&format!(
            "UPDATE items SET version = version + 1 WHERE id BETWEEN {first} AND {last}"
        ))?;
    }
    let began = Instant::now();
    proxy.thaw()?;
    sync(proxy)?;
    let time = began.elapsed().as_secs_f64();
    let deleted = counter(proxy, "invalidated_keys")? - before;
    ensure!(
        deleted >= table.rows as f64,
        "only {deleted} keys were deleted one by one"
    );
    Ok([table.rows as f64 / time])
}
