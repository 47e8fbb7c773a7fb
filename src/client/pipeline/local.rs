//! Answers reads from the local cache.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use smallvec::SmallVec;

use super::emit::WORTH_A_WRITE;
use super::entry::Stage;
use super::{Entry, Manner, Pipeline, Sequel, counting};
use crate::cache::Copies;
use crate::metrics;
use crate::redis::{Read, Verdict};
use crate::resp::{self, Input, Request, encode};

/// The most GETs that are answered under one hold on the cache's lock.
const LONGEST_RUN: usize = 64;

/// The right to answer from the local cache, for one pass over the input or the pipeline.
pub(in crate::client) struct LocalPass {
    verdict: Arc<Verdict>,
    now: Instant,
    hits: u64,
}

impl LocalPass {
    #[inline]
    fn copy<'c>(&self, copies: &'c Copies<'_>, read: Read, key: &[u8]) -> Option<&'c Bytes> {
        (copies.get(key, self.now)).filter(|_| self.verdict.permits(read, key))
    }
}

impl Drop for LocalPass {
    fn drop(&mut self) {
        metrics::LOCAL_HITS.add(self.hits);
    }
}

impl Pipeline {
    pub fn local_pass(&self) -> Option<LocalPass> {
        let upstream = self.upstream().filter(|_| self.may_read_locally)?;
        upstream.cache.as_ref()?.local()?;
        let now = Instant::now();
        Some(LocalPass {
            verdict: upstream.login.as_ref()?.current(now)?,
            now,
            hits: 0,
        })
    }

    /// Takes the GETs that have copies off the front of `input`, answers them with one entry, and
    /// returns how many they were. Whatever it leaves may still get a [`Self::local_reply`].
    pub fn answer_leading_gets(&mut self, input: &mut Input, pass: &mut LocalPass) -> Option<u64> {
        // An earlier command may change a copy, or be held until it would read a later value.
        let is_clear = self.writes + self.exclusives == 0
            && self.obstacles_end <= self.first_ticket + self.released as u64;
        let (upstream, front) = (self.current(), input.front());
        let (first, _) = resp::leading_get(front).filter(|_| is_clear)?;
        let cache = upstream
            .cache
            .as_ref()
            .filter(|cache| cache.may_copy(first))?;
        let copies = cache.local()?.copies();
        let (mut hits, mut taken, mut size) = (SmallVec::<[_; LONGEST_RUN]>::new(), 0, 0);
        while hits.len() < LONGEST_RUN
            && let Some((key, length)) = resp::leading_get(&front[taken..])
            && !cache.mappings().may_be_strict(key)
            && let Some(reply) = pass.copy(&copies, Read::Get, key)
            && size + reply.len() <= WORTH_A_WRITE
        {
            hits.push((key, reply));
            (taken, size) = (taken + length, size + reply.len());
        }
        let count = Some(hits.len() as u64).filter(|&count| count > 0)?;
        let mut replies = Vec::with_capacity(size);
        for (key, reply) in hits {
            replies.extend_from_slice(reply);
            cache.note_hit(key, true);
            counting::sample_hit(upstream, key, reply);
        }
        drop(copies);
        input.take(taken);
        pass.hits += count;
        self.answer_in_round(replies.into(), Manner::default());
        Some(count)
    }

    pub(super) fn local_reply(&self, index: usize, pass: &mut LocalPass) -> Option<Bytes> {
        let (upstream, entry) = (self.current(), &self.entries[index]);
        let cache = upstream
            .cache
            .as_ref()
            .filter(|_| entry.sequel == Sequel::Load)?;
        let request = Request::from_frame(entry.batch.bytes.clone());
        let read = Read::named(request.arg(0)).filter(|_| cache.may_copy(request.arg(1)))?;
        let copies = cache.local()?.copies();
        let copy = |key| pass.copy(&copies, read, key);
        let reply = match read {
            Read::Get | Read::Getex => copy(request.arg(1))?.clone(),
            Read::Mget => {
                encode::array(&request.args_from(1).map(copy).collect::<Option<Vec<_>>>()?)
            }
        };
        drop(copies);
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
        counting::sample(upstream, entry, &reply);
        Some(reply)
    }
}
