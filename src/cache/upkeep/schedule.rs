//! `refresh_every`: reloads all of a mapping's cached keys, once per period across all proxies.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::cache::flight::Urgency;
use crate::cache::refresh::Occasion;
use crate::cache::{Cache, side_key};
use crate::command::Slot;
use crate::mapping::{Mapping, Resolution};
use crate::redis::Scan;
use crate::resp::{Batch, encode, reply};

/// After a pass that could not be begun or finished.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn run(cache: &Rc<Cache>) {
    let mappings = cache.mappings().all().iter();
    join_all(mappings.filter_map(|mapping| {
        Some(keep_schedule(
            cache,
            mapping,
            mapping.keeping().refresh_every?,
        ))
    }))
    .await;
}

async fn keep_schedule(cache: &Rc<Cache>, mapping: &Mapping, period: Duration) {
    let (turn, slot) = side_key::of_mapping("schedule", mapping.name());
    let call = async |args: &[&[u8]]| {
        cache
            .redis
            .call(Slot::One(slot), &Batch::command(args))
            .await
    };
    let millis = period.as_millis().to_string();
    loop {
        let is_ready = mapping.plan().is_some() && cache.may_store(mapping);
        if is_ready
            && call(&[b"SET", &turn, b"", b"NX", b"PX", millis.as_bytes()]).await == encode::OK
        {
            // A long pass prolongs its turn, so that no other proxy starts one beside it.
            let began = Instant::now();
            let extend = async || {
                if began.elapsed() > period / 2 {
                    call(&[b"SET", &turn, b"", b"PX", millis.as_bytes()]).await;
                }
            };
            if let Err(error) = pass(cache, mapping, extend).await {
                tracing::warn!(
                    mapping = mapping.name(),
                    "a scheduled refresh stopped: {}",
                    reply::string(&error)
                );
                call(&[b"DEL", &turn]).await;
            }
        }
        let left = reply::integer(&call(&[b"PTTL", &turn]).await)
            .and_then(|left| u64::try_from(left).ok());
        sleep(left.map_or(RETRY_PAUSE.min(period), |left| {
            Duration::from_millis(left + 1).min(period)
        }))
        .await;
    }
}

async fn pass(
    cache: &Rc<Cache>,
    mapping: &Mapping,
    after_each_page: impl AsyncFn(),
) -> Result<(), Bytes> {
    let refresh = async |key: Bytes| match cache.mappings().resolve(&key) {
        Resolution::Mapped(key) if key.mapping.index() == mapping.index() => {
            cache.refresh(&key, Occasion::Scheduled).await;
        }
        _ => {}
    };
    if mapping.parameter_names().is_empty() {
        // Its one key is known, so no reader need ever wait for it.
        let key = Bytes::copy_from_slice(mapping.prefix());
        refresh(key.clone()).await;
        cache.load_unasked(&key, Urgency::Reload).await;
        return Ok(());
    }
    for node in &cache.redis.route()?.topology.layout.primaries {
        let mut scan = Scan::new(&cache.redis, node, b"", mapping.prefix());
        while let Some(keys) = scan.next_page().await? {
            join_all(keys.into_iter().map(&refresh)).await;
            after_each_page().await;
        }
    }
    Ok(())
}
