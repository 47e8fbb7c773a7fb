//! The demo's steps. Every figure is observed: replies through Levee, counts in the database.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::Write;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::sandbox::{PATIENCE, Proxy, Schema, Value};

const HERD: usize = 1000;
const FILLED_TOGETHER: Range<u32> = 101..601;
const BARS: i64 = 5;
const KEYS_PER_BLOCK: usize = 4;

type Step = fn(&Proxy, &Schema) -> Result<String>;

const STEPS: [(&str, Step); 6] = [
    ("A miss: Levee loads the row and stores it in Redis", hello),
    ("A hit: Redis has it now", hello),
    (
        "An UPDATE in SQL arrives by itself, through the binlog",
        update,
    ),
    ("An absent row: Levee remembers that, too", absent_row),
    ("A herd: everybody misses the same key at once", herd),
    ("Keys filled together do not expire together", expiries),
];

pub fn give(proxy: &Proxy, shop: &Schema, out: &mut impl Write) -> Result<()> {
    // A first start checks what Redis holds, and those queries are not the tour's.
    proxy.client()?.run(["LEVEE", "SYNC"])?;
    writeln!(out, "\nQueries are counted in the database's own log.")?;
    for (number, (title, step)) in (1..).zip(STEPS) {
        writeln!(out, "\n{number}. {title}\n")?;
        let before = shop.load_count()?;
        for line in step(proxy, shop)?.lines() {
            writeln!(out, "   {line}")?;
        }
        let queries = shop.load_count()? - before;
        writeln!(out, "   => database queries: {queries}")?;
    }
    Ok(())
}

fn get(proxy: &Proxy, key: &str) -> Result<String> {
    let shown = match proxy.client()?.run(["GET", key])?.value() {
        Value::Nil => "(nil)".into(),
        value => value.text(),
    };
    Ok(format!("> GET {key}\n{shown}\n"))
}

fn hello(proxy: &Proxy, _: &Schema) -> Result<String> {
    get(proxy, "product:1")
}

fn update(proxy: &Proxy, shop: &Schema) -> Result<String> {
    let (key, sql) = (
        "product:1",
        "UPDATE products SET price = 14.95 WHERE id = 1",
    );
    let (mut client, mut session) = (proxy.client()?, shop.session()?);
    let old = client.run(["GET", key])?;
    session.run(sql)?;
    let committed = Instant::now();
    while client.run(["GET", key])? == old {
        ensure!(committed.elapsed() < PATIENCE, "the UPDATE never arrived");
    }
    let (delay, shown) = (committed.elapsed(), get(proxy, key)?);
    Ok(format!(
        "sql> {sql};\n{shown}fresh {delay:.1?} after the commit"
    ))
}

fn absent_row(proxy: &Proxy, _: &Schema) -> Result<String> {
    (0..3).map(|_| get(proxy, "product:40404")).collect()
}

fn herd(proxy: &Proxy, _: &Schema) -> Result<String> {
    let key = "product:2";
    let clients = (0..HERD).map(|_| proxy.client());
    let mut clients = clients.collect::<Result<Vec<_>>>()?;
    for client in &mut clients {
        client.send(["GET", key])?;
    }
    let replies = clients.iter_mut().map(|client| client.read());
    let replies = Vec::from_iter(replies.collect::<Result<HashSet<_>>>()?);
    ensure!(
        replies.len() == 1 && !replies[0].is_error(),
        "the herd got {replies:?}"
    );
    let row = replies[0].text();
    Ok(format!(
        "> GET {key}, from {HERD} connections\n{row}, to every one"
    ))
}

fn expiries(proxy: &Proxy, _: &Schema) -> Result<String> {
    let keys = Vec::from_iter(FILLED_TOGETHER.map(|id| format!("product:{id}")));
    let mut client = proxy.client()?;
    client.run(["MGET"].into_iter().chain(keys.iter().map(String::as_str)))?;
    let mut expiries = Vec::new();
    for ttl in client.pipeline(keys.iter().map(|key| ["TTL", key]))? {
        let seconds = ttl.value().integer().filter(|seconds| *seconds > 0);
        let seconds = seconds.with_context(|| format!("TTL answered {ttl:?}"))?;
        expiries.push(seconds);
    }
    expiries.sort_unstable();
    let width = (expiries[expiries.len() - 1] - expiries[0]) / BARS + 1;
    let bar_of = |seconds: &i64| (seconds - expiries[0]) / width;
    let minutes = |seconds: i64| format!("{}:{:02}", seconds / 60, seconds % 60);

    let (first, last) = (&keys[0], &keys[keys.len() - 1]);
    let mut shown = format!("> MGET {first} ... {last}, then the TTL of each\n");
    for bar in expiries.chunk_by(|a, b| bar_of(a) == bar_of(b)) {
        let (from, to, keys) = (minutes(bar[0]), minutes(bar[bar.len() - 1]), bar.len());
        let blocks = "█".repeat(keys.div_ceil(KEYS_PER_BLOCK));
        writeln!(shown, "{from} to {to} min {keys:4} keys {blocks}")?;
    }
    Ok(shown)
}
