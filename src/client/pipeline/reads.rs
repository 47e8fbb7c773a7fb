//! What the pipeline does around a read: answers it from the local cache, and counts it.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::entry::Stage;
use super::{Entry, Pipeline, Sequel};
use crate::client::upstream::Upstream;
use crate::command::ValueUse;
use crate::metrics;
use crate::redis::{Read, Verdict};
use crate::resp::{Request, encode, reply};

/// Of a longer MGET, only so many keys have their mappings looked up, and stand for the others.
const HITS_PER_SAMPLE: usize = 16;

/// The right to answer from the local cache, for one pass over the pipeline.
pub(super) struct LocalPass {
    verdict: Arc<Verdict>,
    now: Instant,
    hits: u64,
}

impl Drop for LocalPass {
    fn drop(&mut self) {
        metrics::LOCAL_HITS.add(self.hits);
    }
}

impl Pipeline {
    pub(super) fn local_pass(&self) -> Option<LocalPass> {
        let upstream = self
            .upstream()
            .filter(|_| self.may_read_locally && self.released < self.entries.len())?;
        upstream.cache.as_ref()?.local()?;
        let now = Instant::now();
        Some(LocalPass {
            verdict: upstream.login.as_ref()?.current(now)?,
            now,
            hits: 0,
        })
    }

    pub(super) fn local_reply(&self, index: usize, pass: &mut LocalPass) -> Option<Bytes> {
        let (upstream, entry) = (self.current(), &self.entries[index]);
        let cache = upstream
            .cache
            .as_ref()
            .filter(|_| entry.sequel == Sequel::Load)?;
        let request = Request::from_frame(entry.batch.bytes.clone());
        let (read, local) = (Read::named(request.arg(0))?, cache.local()?);
        let copy = |key| {
            local
                .get(key, pass.now)
                .filter(|_| pass.verdict.permits(read, key))
        };
        let reply = match read {
            Read::Get | Read::Getex => copy(request.arg(1))?,
            Read::Mget => {
                encode::array(&request.args_from(1).map(copy).collect::<Option<Vec<_>>>()?)
            }
        };
        let writes_it = |earlier: &Entry| {
            earlier.stage != Stage::Done
                && earlier.writes.is_some()
                && earlier.slot.overlaps(entry.slot)
        };
        if self.writes > 0 && self.entries.range(..index).any(writes_it) {
            return None;
        }
        pass.hits += 1;
        request
            .args_from(1)
            .for_each(|key| cache.note_hit(key, true));
        sample(upstream, entry, &reply);
        Some(reply)
    }
}

/// Takes note of a command that Redis has run. One that it refused must not make a key hot.
#[inline]
pub(super) fn note(upstream: &Upstream, entry: &Entry, reply: &Bytes) {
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
fn hits(reply: &Bytes) -> impl Iterator<Item = usize> {
    let values = reply::elements(reply).chain((reply[0] != b'*').then(|| reply.clone()));
    (1..)
        .zip(values)
        .filter_map(|(index, value)| (!reply::is_null(&value)).then_some(index))
}

#[inline]
fn sample(upstream: &Upstream, entry: &Entry, reply: &Bytes) {
    if let Some(weight) = upstream.worker.sampler.next() {
        record(upstream, entry, reply, weight);
    }
}

#[cold]
fn record(upstream: &Upstream, entry: &Entry, reply: &Bytes, weight: u32) -> Option<()> {
    let request = entry.batch.requests().next()?;
    let command = upstream.commands().find(&request)?;
    let is_read = !command.writes || command.value_use == ValueUse::ReadAndExpire;
    let keys: Vec<_> = command.keys(&request).filter(|_| is_read).collect();
    let key = request.arg(fastrand::choice(&keys)?.index);
    let is_mapped = matches!(entry.sequel, Sequel::Load | Sequel::LoadAndRepeat);
    if let Some(cache) = upstream.cache.as_ref().filter(|_| is_mapped) {
        let step = keys.len().div_ceil(HITS_PER_SAMPLE);
        for index in hits(reply).skip(fastrand::usize(..step)).step_by(step) {
            let reads = u64::from(weight) * step as u64;
            cache
                .mappings()
                .count_hits(&request.shared_arg(index), reads);
        }
    }
    upstream
        .worker
        .hot_keys
        .record(key, weight.saturating_mul(keys.len() as u32), is_mapped);
    Some(())
}
