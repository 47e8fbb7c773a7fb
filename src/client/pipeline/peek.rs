//! A short cut for a miss that a null marker answers: one plain GET of the side key, with no task.

use bytes::Bytes;

use super::entry::Stage;
use super::{Pipeline, Sequel};
use crate::resp::{Frame, Request, encode, leading_get};

impl Pipeline {
    /// Returns whether a look for the marker is under way. The entry then holds the reply that a
    /// marker would confirm.
    pub(super) fn start_peek(&mut self, index: usize, miss: &Frame) -> bool {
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
        let ticket = self.first_ticket + index as u64;
        let peek = |key: &[u8]| cache.peek(key, entry.slot, &self.mailbox, ticket);
        let mapping = match leading_get(&entry.batch.bytes) {
            Some((key, _)) => peek(key),
            None => Some(Request::from_frame(entry.batch.bytes.clone()))
                .filter(|request| request.count() == 2)
                .and_then(|request| peek(request.arg(1))),
        };
        let Some(mapping) = mapping else {
            return false;
        };
        let absent = match mapping.null_value() {
            Some(sentinel) => shaped_like(miss, encode::bulk(sentinel)).into(),
            None => miss.clone(),
        };
        let peeked = mapping.index() as u32;
        let entry = &mut self.entries[index];
        (entry.peeked, entry.reply, entry.stage) = (peeked, absent, Stage::Peeking);
        true
    }

    pub(super) fn end_peek(&mut self, index: usize, side_key: &[u8]) {
        let absent = std::mem::take(&mut self.entries[index].reply);
        let (upstream, mapping) = (self.current(), self.entries[index].peeked as usize);
        if (upstream.cache.as_ref()).is_some_and(|cache| cache.found_marker(mapping, side_key)) {
            return self.finish(index, absent);
        }
        let miss = shaped_like(&absent, upstream.pool.identity().protocol.null());
        self.start_load(index, miss);
    }
}

/// An MGET's one value comes inside an array.
fn shaped_like(reply: &[u8], value: Bytes) -> Bytes {
    if reply[0] == b'*' {
        encode::array(&[value])
    } else {
        value
    }
}
