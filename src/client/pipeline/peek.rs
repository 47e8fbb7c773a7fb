//! A short cut for a miss that a null marker answers: one plain GET of the side key, with no task.

use bytes::Bytes;

use super::entry::Stage;
use super::{Pipeline, Sequel};
use crate::resp::{Request, encode};

impl Pipeline {
    /// Returns whether a look for the marker is under way. The entry then holds the reply that a
    /// marker would confirm.
    pub(super) fn start_peek(&mut self, index: usize, miss: &Bytes) -> bool {
        let (upstream, entry) = (self.current(), &self.entries[index]);
        let is_plain =
            entry.sequel == Sequel::Load && upstream.tracker.is_none() && miss[0] != b'-';
        let Some(cache) = upstream
            .cache
            .as_ref()
            .filter(|cache| is_plain && cache.expects_markers())
        else {
            return false;
        };
        let request = Request::from_frame(entry.batch.bytes.clone());
        let ticket = self.first_ticket + index as u64;
        let peek = (request.count() == 2)
            .then(|| cache.peek(request.arg(1), entry.slot, &self.mailbox, ticket));
        let Some(mapping) = peek.flatten() else {
            return false;
        };
        let absent = match mapping.null_value() {
            Some(sentinel) => shaped_like(miss, encode::bulk(sentinel)),
            None => shaped_like(miss, upstream.pool.identity().protocol.null()),
        };
        let metrics = mapping.metrics;
        let entry = &mut self.entries[index];
        (entry.peeked, entry.reply) = (Some(metrics), absent);
        entry.stage = Stage::Peeking;
        true
    }

    pub(super) fn end_peek(&mut self, index: usize, side_key: &Bytes) {
        let absent = std::mem::take(&mut self.entries[index].reply);
        let upstream = self.current();
        let peek = upstream.cache.as_ref().zip(self.entries[index].peeked);
        if peek.is_some_and(|(cache, metrics)| cache.found_marker(metrics, side_key)) {
            return self.finish(index, absent);
        }
        let miss = shaped_like(&absent, upstream.pool.identity().protocol.null());
        self.start_load(index, miss);
    }
}

/// An MGET's one value comes inside an array.
fn shaped_like(reply: &Bytes, value: Bytes) -> Bytes {
    if reply[0] == b'*' {
        encode::array(&[value])
    } else {
        value
    }
}
