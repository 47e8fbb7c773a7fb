//! Strict reads for which the barrier would not vouch.
//!
//! Redis still runs the command, so that its access rules and errors hold. Only the values come
//! from the database.

use bytes::Bytes;

use super::{keys_read, replace_values};
use crate::cache::{Cache, Clearance, Loaded};
use crate::metrics;
use crate::resp::{Request, reply};

/// Whether GET, GETEX or MGET reads a strict key that Redis may hold a stale value of.
pub(in crate::client) fn is_doubtful(
    cache: &Cache,
    clearance: &Clearance,
    request: &Request,
) -> bool {
    keys_read(request).any(|key| {
        let mapping = cache.mappings().strict_mapping(key);
        mapping.is_some_and(|mapping| !clearance.vouches_for(mapping))
    })
}

/// Replaces the strict keys' values in `reply`, except those for which `is_own_write` holds.
/// Other misses go to `load`.
pub(in crate::client) async fn bypass(
    cache: &Cache,
    request: &Request,
    reply: Bytes,
    is_own_write: impl Fn(&Bytes) -> bool,
    nil: Bytes,
    load: impl AsyncFn(Bytes) -> Loaded,
) -> Bytes {
    if reply::is_error(&reply) {
        return reply;
    }
    metrics::STRICT_FALLBACKS.add(1);
    replace_values(request, reply, async |key, value| {
        if cache.mappings().strict_mapping(&key).is_some() && !is_own_write(&key) {
            cache.read_past_redis(&key).await.reply(nil.clone())
        } else if reply::is_null(&value) {
            load(key).await.reply(value)
        } else {
            value
        }
    })
    .await
}
