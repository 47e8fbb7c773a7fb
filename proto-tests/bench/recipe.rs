//! The usual cache-aside recipe, as a careful application would write it.
//!
//! It runs on the proxy's core. Each task owns a database connection with a prepared statement,
//! so no pool pings on its behalf, and fred pipelines the tasks' commands.

use std::cell::RefCell;
use std::process;
use std::time::Instant;

use anyhow::{Result, ensure};
use fred::prelude::*;
use futures_util::future::try_join_all;
use sqlx::{Connection, MySqlConnection};

use crate::Bench;
use crate::load::block_on;
use crate::mapped::{Shop, key};
use crate::meter::{Meter, Sample, Watched};

const TASKS: usize = 64;
const LOCK_MILLISECONDS: i64 = 1000;
const TTL_SECONDS: i64 = 3600;
const UNLOCK: &str =
    "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0";

/// Reads the cold keys until they or the time run out.
pub fn fill(bench: &Bench, shop: &Shop, ids: &[usize]) -> Result<Sample> {
    let mut unlock = String::new();
    for node in bench.cluster.nodes() {
        unlock = node.run(["SCRIPT", "LOAD", UNLOCK])?.text();
    }
    bench.cores.give_proxy_core(process::id())?;
    let sample = block_on(async {
        let url = bench.cluster.url().replace("redis:", "redis-cluster:");
        let mut builder = Builder::from_config(Config::from_url(&url)?);
        builder.with_connection_config(|config| config.tcp.nodelay = Some(true));
        let redis = builder.build()?;
        redis.init().await?;
        let url = shop.schema.url();
        let mut databases =
            try_join_all((0..TASKS).map(|_| MySqlConnection::connect(&url))).await?;
        for database in &mut databases {
            select(database, 0).await?;
        }

        let ids = RefCell::new(ids.iter());
        let meter = RefCell::new(Meter::start(Watched {
            proxy: process::id(),
            database: Some(shop.database.pid()),
        })?);
        let in_time = || meter.borrow().is_within(bench.options.seconds);
        let next = || ids.borrow_mut().next().filter(|_| in_time());
        try_join_all(databases.iter_mut().map(|database| async {
            while let Some(&id) = next() {
                let started = Instant::now();
                let value = read_through(&redis, &unlock, database, id).await?;
                ensure!(value == shop.value(id), "wrong value for row {id}");
                meter.borrow_mut().record(1, started);
            }
            Ok(())
        }))
        .await?;
        let sample = meter.into_inner().finish();
        try_join_all(databases.into_iter().map(Connection::close)).await?;
        sample
    });
    bench.cores.give_other_cores(process::id())?;
    sample
}

async fn read_through(
    redis: &Client,
    unlock: &str,
    database: &mut MySqlConnection,
    id: usize,
) -> Result<Vec<u8>> {
    let key = key(0, id);
    let cached: Option<Vec<u8>> = redis.get(&key).await?;
    ensure!(cached.is_none(), "{key} was not cold");

    let (lock, token) = (format!("lock:{key}"), fastrand::u64(..).to_string());
    let (expiry, if_free) = (Expiration::PX(LOCK_MILLISECONDS), Some(SetOptions::NX));
    let locked: Option<String> = redis
        .set(&lock, &token, Some(expiry), if_free, false)
        .await?;
    ensure!(locked.is_some(), "{key} was locked");

    let value = select(database, id).await?;
    let expiry = Some(Expiration::EX(TTL_SECONDS));
    let () = redis.set(&key, &value[..], expiry, None, false).await?;
    let _: i64 = redis.evalsha(unlock, lock, token).await?;
    Ok(value)
}

async fn select(database: &mut MySqlConnection, id: usize) -> Result<Vec<u8>> {
    let query = sqlx::query_scalar("SELECT body FROM items WHERE id = ?");
    Ok(query.bind(id as u64).fetch_one(database).await?)
}
