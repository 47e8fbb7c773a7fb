//! How each kind of command meets the cache.
//!
//! Nothing is loaded until Redis has run a read as the client's own user, so a refused read causes
//! no query.

mod build;
mod footprint;
mod jitter;
mod outage;
mod strict;

use std::rc::Rc;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};

pub(super) use self::build::{build, can_guard, ensure_stored, guard, is_final};
pub(super) use self::footprint::{Footprint, Writes};
pub(super) use self::jitter::spread_expiry;
pub(super) use self::outage::{as_misses, is_outage};
pub(super) use self::strict::{bypass, is_doubtful};
use crate::cache::{Cache, Loaded};
use crate::command::Slot;
use crate::redis::Pool;
use crate::resp::{Batch, Request, encode, reply};

/// How many keys of one command load at a time: several database batches, but not its whole queue.
pub(super) const LOADS_PER_COMMAND: usize = 1024;

/// The keys of GET, GETEX or MGET.
fn keys_read(request: &Request) -> impl ExactSizeIterator<Item = &[u8]> {
    let most = if request.is(0, "mget") { usize::MAX } else { 1 };
    request.args_from(1).take(most)
}

/// Whether a reply to GET, GETEX or MGET holds a nil.
#[inline]
pub(super) fn has_miss(reply: &[u8]) -> bool {
    reply::is_null(reply) || (reply[0] == b'*' && reply::children(reply).any(reply::is_null))
}

/// Replaces each nil in the reply to GET, GETEX or MGET. One failed load fails the command.
pub(super) async fn fill_misses(
    request: &Request,
    reply: Bytes,
    load: impl AsyncFn(Bytes) -> Loaded,
) -> Bytes {
    replace_values(request, reply, async |key, value| {
        match reply::is_null(&value) {
            true => load(key).await.reply(value),
            false => value,
        }
    })
    .await
}

/// Passes each key of GET, GETEX or MGET to `replace`, with its value in `reply`.
async fn replace_values(
    request: &Request,
    reply: Bytes,
    replace: impl AsyncFn(Bytes, Bytes) -> Bytes,
) -> Bytes {
    if reply[0] != b'*' {
        return replace(request.shared_arg(1), reply).await;
    }
    let values = reply::elements(&reply)
        .zip(1..)
        .map(|(value, index)| replace(request.shared_arg(index), value));
    let values: Vec<_> = Box::pin(stream::iter(values).buffered(LOADS_PER_COMMAND).collect()).await;
    let failure = values.iter().find(|value| reply::is_error(value));
    failure.cloned().unwrap_or_else(|| encode::array(&values))
}

/// Finishes a GETEX that missed.
pub(super) async fn load_and_repeat(
    pool: &Pool,
    getex: &Request,
    nil: Bytes,
    load: impl AsyncFn(Bytes) -> Loaded,
) -> Bytes {
    let key = getex.shared_arg(1);
    match load(key.clone()).await {
        Loaded::Row(row) => match pool.call(Slot::of(&key), &getex.into()).await {
            not_stored if reply::is_null(&not_stored) || is_outage(&not_stored) => row,
            repeated => repeated,
        },
        other => other.reply(nil),
    }
}

/// Loads `key` ahead of a command that can't be repeated. `Err` is Redis's reply to GET if that was
/// no miss.
pub(super) async fn preload(pool: &Pool, cache: &Rc<Cache>, key: &Bytes) -> Result<Loaded, Bytes> {
    match pool
        .call(Slot::of(key), &Batch::command([b"GET", &key[..]]))
        .await
    {
        miss if reply::is_null(&miss) => Ok(cache.read(key).await),
        error if reply::is_error(&error) => Err(error),
        value => {
            cache.mappings().count_hits(key, 1);
            Err(value)
        }
    }
}
