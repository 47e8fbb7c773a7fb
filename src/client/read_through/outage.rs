//! Mapped reads while Redis is down. They count as misses, so they are coalesced, batched and
//! limited like any other.

use bytes::Bytes;

use crate::cache::Cache;
use crate::client::upstream::Upstream;
use crate::mapping::Resolution;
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
    let keys = if read == Read::Mget {
        request.count() - 1
    } else {
        1
    };
    let may_load = |index| {
        let key = request.shared_arg(index);
        verdict.permits(read, &key)
            && matches!(cache.mappings().resolve(&key), Resolution::Mapped(_))
    };
    (1..=keys).all(may_load).then_some(())?;
    metrics::OUTAGE_READS.add(1);
    let nil = upstream.pool.identity().protocol.null();
    Some(if read == Read::Mget {
        encode::array(&vec![nil; keys])
    } else {
        nil
    })
}
