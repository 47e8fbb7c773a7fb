//! Finds where a reply ends.

use super::length::{self, Length};
use super::{Frame, Input};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the peer does not speak the Redis protocol")]
pub struct MalformedReply;

/// Counts the values still owed instead of recursing, so nesting costs neither stack nor memory.
pub struct ReplyScanner {
    scanned: usize,
    missing_values: u64,
    /// How far the search for the end of an unfinished line has come.
    searched: usize,
    /// Where the last string that was unfinished ends.
    awaited: usize,
}

impl Default for ReplyScanner {
    fn default() -> Self {
        Self {
            scanned: 0,
            missing_values: 1,
            searched: 0,
            awaited: 0,
        }
    }
}

impl ReplyScanner {
    /// Takes the next whole reply off the front of `input`.
    #[inline]
    pub fn next(&mut self, input: &mut Input) -> Result<Option<Frame>, MalformedReply> {
        loop {
            match self.scan(input.front())? {
                Some(end) => return Ok(Some(input.take(end))),
                None if input.join(self.awaited) => {}
                None => return Ok(None),
            }
        }
    }

    /// The length of the first reply in `input`, once all of it is there. Until then, call again
    /// with the same bytes and more.
    #[inline]
    pub fn scan(&mut self, input: &[u8]) -> Result<Option<usize>, MalformedReply> {
        while self.missing_values > 0 {
            let Some(&kind) = input.get(self.scanned) else {
                return Ok(None);
            };
            let (end, children) = if matches!(kind, b'+' | b'-' | b':' | b'_' | b'#' | b',' | b'(')
            {
                let from = self.searched.max(self.scanned);
                let Some(at) = memchr::memchr(b'\n', &input[from..]) else {
                    self.searched = input.len();
                    return Ok(None);
                };
                (from + at + 1, 0)
            } else {
                match (kind, length::read(input, self.scanned + 1)) {
                    (_, Length::Incomplete) => return Ok(None),
                    (b'$' | b'*', Length::Found(-1, next)) => (next, 0),
                    (b'$' | b'=' | b'!', Length::Found(size @ 0.., next)) => {
                        (next + size as usize + 2, 0)
                    }
                    (b'*' | b'~' | b'>', Length::Found(count @ 0.., next)) => (next, count as u64),
                    (b'%', Length::Found(pairs @ 0.., next)) => (next, pairs as u64 * 2),
                    // Attributes annotate the value that follows them.
                    (b'|', Length::Found(pairs @ 0.., next)) => (next, pairs as u64 * 2 + 1),
                    _ => return Err(MalformedReply),
                }
            };
            if end > input.len() {
                self.awaited = end;
                return Ok(None);
            }
            self.scanned = end;
            self.missing_values = (self.missing_values - 1).saturating_add(children);
        }
        Ok(Some(std::mem::take(self).scanned))
    }
}
