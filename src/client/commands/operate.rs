//! The `LEVEE` subcommands with which an operator sees and steers this proxy.

use std::sync::Arc;

use bytes::Bytes;

use super::{Outcome, checked};
use crate::admin::Order;
use crate::client::upstream::Upstream;
use crate::command::Slot;
use crate::mapping::Mapping;
use crate::resp::{Batch, encode};

fn refusal(message: String) -> Bytes {
    encode::error(format_args!("ERR {}", message.replace('\n', "; ")))
}

pub(super) async fn status(upstream: &Upstream) -> Outcome {
    let status = upstream.worker.console.ask(Order::Status).await;
    Ok(encode::strings(status.map_err(refusal)?.lines()))
}

pub(super) async fn reload(upstream: &Upstream) -> Outcome {
    let reloaded = upstream.worker.console.ask(Order::Reload).await;
    Ok(encode::strings(reloaded.map_err(refusal)?.0))
}

/// The DEL runs as the client, so Redis decides whether it may.
pub(super) async fn invalidate_key(upstream: &Upstream, key: Bytes) -> Outcome {
    let cache = upstream.cache.as_ref();
    let Some(cache) = cache.filter(|cache| cache.mappings().claim(&key).is_some()) else {
        return Err(encode::error(
            "ERR no mapping with sql has this key in this database",
        ));
    };
    let (slot, delete) = (Slot::of(&key), Batch::command([b"DEL", &key[..]]));
    cache.fence(slot, std::slice::from_ref(&key)).await?;
    let deleted = upstream.pool.call(slot, &delete).await;
    cache.note_written(vec![key]);
    checked(deleted).map(|_| encode::OK)
}

pub(super) async fn invalidate_mapping(upstream: &Upstream, pattern: &[u8]) -> Outcome {
    let name = mappings(upstream, Some(pattern))?[0].name().to_owned();
    let swept = upstream
        .worker
        .console
        .ask(|answer| Order::Sweep(name, answer));
    swept.await.map(|()| encode::OK).map_err(refusal)
}

pub(super) fn set_paused(upstream: &Upstream, pattern: Option<&[u8]>, paused: bool) -> Outcome {
    for mapping in mappings(upstream, pattern)? {
        mapping.set_paused(paused);
        let state = if paused { "paused" } else { "resumed" };
        tracing::info!("mapping {}: loads are {state}", mapping.name());
    }
    Ok(encode::OK)
}

/// The mapping with `pattern`, or else all of them. Never empty.
fn mappings<'u>(
    upstream: &'u Upstream,
    pattern: Option<&[u8]>,
) -> Result<&'u [Arc<Mapping>], Bytes> {
    let all = upstream.worker.cache.as_ref().map(|cache| cache.mappings());
    let found = all.and_then(|all| match pattern {
        Some(pattern) => all.named(pattern).map(std::slice::from_ref),
        None => Some(all.all()).filter(|all| !all.is_empty()),
    });
    found.ok_or_else(|| {
        encode::error("ERR no such mapping with sql; LEVEE STATUS lists their patterns")
    })
}
