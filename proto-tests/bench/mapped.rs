//! A Levee with many mappings, and what its hits cost.

use std::iter::repeat_with;

use anyhow::Result;
use levee::sandbox::{Database, Proxy, Schema};

use crate::Bench;
use crate::load::{Load, preload};
use crate::options::Peer;
use crate::report::{self, Contender};
use crate::traffic::{self, Exchange, WARM_KEYS, any};

const MAPPINGS: usize = 100;
const ROWS_PER_INSERT: usize = 10_000;

pub struct Shop {
    pub proxy: Proxy,
    pub schema: Schema,
    pub database: Database,
    pub rows: usize,
    value_size: usize,
}

impl Shop {
    pub fn start(bench: &Bench) -> Result<Self> {
        // Logging every query would count as the database's work.
        let database = Database::start(&["--general-log=0", "--innodb-buffer-pool-size=512M"])?;
        let schema = database.create_schema("bench")?;
        let rows = bench.options.key_count(bench.options.rows.get());
        let value_size = bench.options.value_size.get();
        let mut session = schema.session()?;
        let body = match value_size {
            ..=8000 => format!("VARBINARY({value_size})"),
            _ => "LONGBLOB".into(),
        };
        session.run(&format!(
            "CREATE TABLE items (id INT PRIMARY KEY, body {body})"
        ))?;
        for ids in Vec::from_iter(0..rows).chunks(ROWS_PER_INSERT) {
            let row = |&id| {
                format!(
                    "({id}, '{}')",
                    traffic::value(id, value_size).escape_ascii()
                )
            };
            let rows = Vec::from_iter(ids.iter().map(row)).join(",");
            session.run(&format!("INSERT INTO items VALUES {rows}"))?;
        }

        let url = schema.url();
        let mut config = format!("[mysql]\nurl = {url:?}\ninvalidation = \"ttl\"\n");
        for mapping in 0..MAPPINGS {
            config += &format!(
                "[[mapping]]\nkey = \"item{mapping}:<id>\"\nttl = \"1h\"\nnull_ttl = \"1h\"\n\
                 sql = \"SELECT body FROM items WHERE id = :id\"\n"
            );
        }
        Ok(Self {
            proxy: bench.levee(&config)?,
            schema,
            database,
            rows,
            value_size,
        })
    }

    pub fn value(&self, id: usize) -> Vec<u8> {
        traffic::value(id, self.value_size)
    }

    pub fn get(&self, mapping: usize, id: usize) -> Exchange {
        let value = (id < self.rows).then(|| self.value(id));
        Exchange::get(&key(mapping, id), value.as_deref())
    }
}

pub fn key(mapping: usize, id: usize) -> String {
    format!("item{mapping}:{id}")
}

pub fn compare_hits(bench: &Bench, shop: &Shop) -> Result<()> {
    let options = &bench.options;
    let levee = bench.levee("")?;
    let plain = Peer::of("no mappings", &levee);
    let mapped = Peer::of("mapped keys", &shop.proxy);
    let absent = Peer::of("null markers", &shop.proxy);

    let keys = options.key_count(WARM_KEYS);
    let from = |first| Vec::from_iter((first..first + keys).map(|id| shop.get(id % MAPPINGS, id)));
    // The plain proxy reads the very same keys, so that Redis has the same work.
    preload(&mapped, options, &from(0))?;
    let cases = [
        (plain, from(0)),
        (mapped, from(0)),
        (absent, from(shop.rows)),
    ];
    compare_gets(bench, &format!("GET hits with {MAPPINGS} mappings"), &cases)
}

/// Warms each case's keys, then reads them at random.
pub fn compare_gets(bench: &Bench, title: &str, cases: &[(Peer, Vec<Exchange>)]) -> Result<()> {
    let options = &bench.options;
    for (peer, gets) in cases {
        preload(peer, options, gets)?;
    }
    for pipeline in &options.pipelines {
        let contenders = Vec::from_iter(cases.iter().map(|(peer, gets)| {
            let load = Load::on(peer, options, pipeline.get());
            Contender::new(&peer.name, move || load.run(repeat_with(|| any(gets))))
        }));
        let title = format!("{title}, pipeline {pipeline}");
        report::compare(bench, &title, &contenders)?;
    }
    Ok(())
}
