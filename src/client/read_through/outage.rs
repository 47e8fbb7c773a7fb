//! Mapped reads while Redis is down. They count as misses, so they are coalesced, batched and
//! limited like any other.

use bytes::Bytes;

use super::keys_read;
use crate::cache::Cache;
use crate::client::upstream::Upstream;
use crate::metrics;
use crate::redis::{FAULT_CODE, Read};
use crate::resp::{Request, encode, reply};

/// Whether `reply` says that Redis can't serve just now, whatever the command.
#[inline]
pub(in crate::client) fn is_outage(reply: &[u8]) -> bool {
    let codes = [FAULT_CODE, "CLUSTERDOWN", "LOADING", "MASTERDOWN"];
    reply::is_error(reply) && codes.iter().any(|code| reply::has_code(reply, code))
}

/// The reply in which every key missed, if the database may answer for all of them.
pub(in crate::client) fn as_misses(
    upstream: &Upstream,
    cache: &Cache,
    request: &Request,
) -> Option<Bytes> {
    let verdict = upstream
        .login
        .as_ref()
        .filter(|_| cache.reads_through_outages())?
        .remembered()?;
    let read = Read::named(request.arg(0))?;
    let may_load = |key| verdict.permits(read, key) && cache.mappings().owner(key).is_some();
    keys_read(request).all(may_load).then_some(())?;
    metrics::OUTAGE_READS.add(1);
    let nil = upstream.pool.identity().protocol.null();
    Some(if read == Read::Mget {
        encode::array(&vec![nil; keys_read(request).len()])
    } else {
        nil
    })
}
