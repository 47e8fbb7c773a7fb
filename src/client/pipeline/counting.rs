//! Tells the hot-key sampler, the local cache and the ranking of the reads that succeeded.

use super::{Entry, Sequel};
use crate::client::upstream::Upstream;
use crate::command::ValueUse;
use crate::resp::{Request, reply};

/// Of a longer MGET, only so many keys have their mappings looked up, and stand for the others.
const HITS_PER_SAMPLE: usize = 16;

/// Takes note of a command that Redis has run. One that it refused must not make a key hot.
#[inline]
pub(super) fn note(upstream: &Upstream, entry: &Entry, reply: &[u8]) {
    if reply::is_error(reply) {
        return;
    }
    sample(upstream, entry, reply);
    if entry.sequel == Sequel::Load
        && let Some(cache) = upstream.cache.as_ref().filter(|cache| cache.minds_hits())
    {
        let request = Request::from_frame(entry.batch.bytes.clone());
        hits(reply).for_each(|index| cache.note_hit(request.arg(index), false));
    }
}

/// Which arguments of GET, GETEX or MGET found a value.
fn hits(reply: &[u8]) -> impl Iterator<Item = usize> {
    let values = reply::children(reply).chain((reply[0] != b'*').then_some(reply));
    (1..)
        .zip(values)
        .filter_map(|(index, value)| (!reply::is_null(value)).then_some(index))
}

#[inline]
pub(super) fn sample(upstream: &Upstream, entry: &Entry, reply: &[u8]) {
    if let Some(weight) = upstream.worker.sampler.next()
        && let Some(request) = entry.batch.requests().next()
    {
        let is_mapped = matches!(entry.sequel, Sequel::Load | Sequel::LoadAndRepeat);
        record(upstream, &request, is_mapped, reply, weight);
    }
}

/// [`sample`] for a GET of a mapped key that never became an entry.
#[inline]
pub(super) fn sample_hit(upstream: &Upstream, key: &[u8], reply: &[u8]) {
    if let Some(weight) = upstream.worker.sampler.next() {
        record(upstream, &Request::new([b"GET", key]), true, reply, weight);
    }
}

#[cold]
fn record(
    upstream: &Upstream,
    request: &Request,
    is_mapped: bool,
    reply: &[u8],
    weight: u32,
) -> Option<()> {
    let command = upstream.commands().find(request)?;
    let is_read = !command.writes || command.value_use == ValueUse::ReadAndExpire;
    let keys: Vec<_> = command.keys(request).filter(|_| is_read).collect();
    let key = request.arg(fastrand::choice(&keys)?.index);
    if let Some(cache) = upstream.cache.as_ref().filter(|_| is_mapped) {
        let step = keys.len().div_ceil(HITS_PER_SAMPLE);
        for index in hits(reply).skip(fastrand::usize(..step)).step_by(step) {
            let reads = u64::from(weight) * step as u64;
            cache.mappings().count_hits(request.arg(index), reads);
        }
    }
    upstream
        .worker
        .hot_keys
        .record(key, weight.saturating_mul(keys.len() as u32), is_mapped);
    Some(())
}
