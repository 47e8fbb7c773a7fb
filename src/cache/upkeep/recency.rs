//! `max_keys`: keeps only a mapping's most recently read keys in Redis.
//!
//! All proxies rank in one sorted set, by Redis's clock. Only what Levee loaded enters it, so
//! nothing that only the application wrote is ever dropped.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::sleep;

use crate::cache::key_queue::KeyQueue;
use crate::cache::{Cache, side_key};
use crate::command::Slot;
use crate::mapping::{Mapping, Resolution};
use crate::redis::Script;
use crate::resp::{Batch, reply};

/// Reads within this time rank alike.
const RANK_EVERY: Duration = Duration::from_millis(100);
/// Keeps each script short, and well within Lua's stack.
const KEYS_PER_SCRIPT: usize = 1000;
/// For values that never expire: the ranking itself has an expiry, renewed at each use.
const LONGEST_RANKING: Duration = Duration::from_secs(366 * 24 * 3600);

/// KEYS: the ranking. ARGV: `CH` to add keys or `XX` to only promote them, how many to keep, the
/// ranking's seconds, the keys. Returns the keys that fell out.
static RANK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local time, scored = redis.call('TIME'), {}
        local now = string.format('%d', time[1] * 1000000 + time[2])
        for i = 4, #ARGV do scored[2 * i - 7] = now scored[2 * i - 6] = ARGV[i] end
        redis.call('ZADD', KEYS[1], ARGV[1], unpack(scored))
        redis.call('EXPIRE', KEYS[1], ARGV[3])
        local excess = math.min(redis.call('ZCARD', KEYS[1]) - ARGV[2], 2000)
        if excess <= 0 then return {} end
        return redis.call('ZPOPMIN', KEYS[1], excess)",
    )
});

pub(super) async fn run(cache: Rc<Cache>) {
    let shared = &cache.shared;
    tokio::join!(
        rank_for_ever(&cache, &shared.recently_read, "XX"),
        rank_for_ever(&cache, &shared.recently_filled, "CH")
    );
}

async fn rank_for_ever(cache: &Cache, queue: &KeyQueue, mode: &str) {
    loop {
        let mut by_mapping = HashMap::<usize, (Arc<Mapping>, Vec<Bytes>)>::new();
        for key in queue.take().await {
            if let Resolution::Mapped(key) = cache.mappings().resolve(&key) {
                by_mapping
                    .entry(key.mapping.index())
                    .or_insert((key.mapping, Vec::new()))
                    .1
                    .push(key.key);
            }
        }
        for (mapping, keys) in by_mapping.into_values() {
            for keys in keys.chunks(KEYS_PER_SCRIPT) {
                if rank(cache, &mapping, mode, keys).await.is_err() {
                    keys.iter().for_each(|key| queue.add(key));
                }
            }
        }
        sleep(RANK_EVERY).await;
    }
}

async fn rank(cache: &Cache, mapping: &Mapping, mode: &str, keys: &[Bytes]) -> Result<(), Bytes> {
    let Some(max_keys) = mapping.keeping().max_keys else {
        return Ok(());
    };
    let (ranking, slot) = side_key::of_mapping("recent", mapping.name());
    let (max_keys, seconds) = (max_keys.to_string(), LONGEST_RANKING.as_secs().to_string());
    let fixed = [
        b"1",
        &ranking[..],
        mode.as_bytes(),
        max_keys.as_bytes(),
        seconds.as_bytes(),
    ];
    let args: Vec<_> = fixed
        .into_iter()
        .chain(keys.iter().map(|key| &key[..]))
        .collect();
    let fallen = RANK.run(&cache.redis, slot, &args).await;
    if reply::is_error(&fallen) {
        return Err(fallen);
    }
    let drop_key = async |(key, _score): (Bytes, Bytes)| {
        let key = reply::text(&key).unwrap_or_default();
        if reply::is_error(
            &cache
                .redis
                .call(Slot::of(key), &Batch::command([b"UNLINK", key]))
                .await,
        ) {
            // Back into the ranking, to fall out again.
            cache.shared.recently_filled.add(key);
        }
    };
    join_all(reply::pairs(&fallen).map(drop_key)).await;
    Ok(())
}
