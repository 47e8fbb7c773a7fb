//! Hands finished replies to the socket, a round at a time.

use std::mem;

use super::Pipeline;
use super::entry::Stage;
use crate::net::WriteQueue;

/// Replies are held back for the rest of their round only until there are this many bytes.
pub(super) const WORTH_A_WRITE: usize = 32 << 10;
/// Room for this many entries is kept while the pipeline is empty.
const KEPT_CAPACITY: usize = 64;

impl Pipeline {
    /// Moves the finished replies at the front to `output`, if it is time to write, and returns
    /// whether it is. A write costs as much as many requests, so a round's replies wait for each
    /// other briefly.
    pub fn emit(&mut self, output: &mut WriteQueue) -> bool {
        self.round_ended &= !output.is_empty();
        for entry in self.entries.range(self.finished..) {
            if entry.stage != Stage::Done {
                let is_near = matches!(entry.stage, Stage::Sent | Stage::Peeking);
                if is_near && !self.round_ended && output.len() + self.held_bytes < WORTH_A_WRITE {
                    return false;
                }
                break;
            }
            self.round_ended |= entry.ends_round;
            self.finished += 1;
        }
        let finished = mem::take(&mut self.finished);
        for entry in self.entries.range_mut(..finished) {
            let reply = mem::take(&mut entry.reply);
            self.window.leave(entry.batch.bytes.len(), reply.len());
            self.held_bytes -= reply.len();
            match entry.siblings {
                _ if entry.manner.silent => continue,
                (0, 0) => output.push(&reply),
                _ => self.parts.push(reply),
            }
            if let Some(split) = &entry.split {
                let merged = split.merge(&mem::take(&mut self.parts));
                self.largest_reply = self.largest_reply.max(merged.len());
                output.push(&merged);
            }
        }
        self.entries.drain(..finished);
        self.first_ticket += finished as u64;
        self.released = self.released.saturating_sub(finished);
        if self.entries.is_empty() && self.entries.capacity() > KEPT_CAPACITY {
            self.entries.shrink_to(KEPT_CAPACITY);
            self.mailbox.shrink_to(KEPT_CAPACITY);
        }
        true
    }
}
