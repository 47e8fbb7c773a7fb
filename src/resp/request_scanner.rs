//! Finds commands in a client's bytes.

use super::length::{self, Length};
use super::request::{Request, Span, Spans};
use super::{Frame, Input, inline};

/// Redis's defaults: `proto-max-bulk-len`, `client-query-buffer-limit` and its inline limit.
const MAX_ARGUMENT: i64 = 512 << 20;
const MAX_REQUEST: usize = 1 << 30;
const MAX_INLINE: usize = 64 << 10;
/// Far above any real command. Each costs eight bytes besides its own.
const MAX_ARGUMENTS: i64 = 1 << 24;
/// What Redis allows before AUTH, so that a stranger can't make it buffer much.
const MAX_ARGUMENTS_BEFORE_LOGIN: i64 = 10;
const MAX_ARGUMENT_BEFORE_LOGIN: i64 = 16 << 10;

/// Bytes that are no command. The texts are Redis's own, and the connection closes after one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    ArrayLength,
    #[error("invalid bulk length")]
    BulkLength,
    #[error("expected '$', got '{}'", char::from(*.0))]
    ExpectedBulk(u8),
    #[error("expected CRLF after a bulk string")]
    ExpectedCrlf,
    #[error("too big request: the limit is 1 GiB")]
    TooBig,
    #[error("too big inline request")]
    InlineTooBig,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("unauthenticated multibulk length")]
    ArrayLengthBeforeLogin,
    #[error("unauthenticated bulk length")]
    BulkLengthBeforeLogin,
    /// A web page or server was tricked into posting to this port. It gets no reply.
    #[error("an HTTP request")]
    Http,
}

/// Remembers its place in an unfinished command, so that no byte is read twice.
#[derive(Default)]
pub struct RequestScanner {
    /// Applies the limits for a client that has yet to log in.
    pub before_login: bool,
    trusting: bool,
    scanned: usize,
    missing_args: usize,
    /// Where an unfinished argument ends.
    awaited: usize,
    spans: Spans,
}

/// The key and the length of a plain GET, if `input` begins with a whole one. It is the commonest
/// command by far, and finding it this way builds nothing.
#[inline]
pub fn leading_get(input: &[u8]) -> Option<(&[u8], usize)> {
    let (head @ (b"*2\r\n$3\r\nGET\r\n$" | b"*2\r\n$3\r\nget\r\n$"), _) =
        input.split_first_chunk()?
    else {
        return None;
    };
    let Length::Found(size @ 0..=MAX_ARGUMENT, start) = length::read(input, head.len()) else {
        return None;
    };
    let (key, rest) = input[start..].split_at_checked(size as usize)?;
    rest.starts_with(b"\r\n")
        .then_some((key, start + key.len() + 2))
}

impl RequestScanner {
    /// For frames that Levee has rewritten, which may have grown a little past the limit.
    pub(super) fn trusting() -> Self {
        Self {
            trusting: true,
            ..Self::default()
        }
    }

    /// Whether it has read nothing of the next command, so that others may take from the input.
    #[inline]
    pub fn is_between_requests(&self) -> bool {
        self.scanned == 0
    }

    /// Takes the next whole command off the front of `input`. An inline one comes back as an array.
    #[inline(always)]
    pub fn next(&mut self, input: &mut Input) -> Result<Option<Request>, ProtocolError> {
        loop {
            let front = input.front();
            let is_inline = front.first().is_some_and(|&kind| kind != b'*');
            let end = if is_inline {
                self.scan_line(front)?
            } else {
                self.scan_array(front)?
            };
            let Some(end) = end else {
                if input.join(std::mem::take(&mut self.awaited)) {
                    continue;
                }
                return Ok(None);
            };
            let mut frame = input.take(end);
            if is_inline {
                frame = self.rewrite_line(&frame)?;
            }
            let request = self.finish(frame);
            if request.count() > 0 {
                return Ok(Some(request));
            }
        }
    }

    /// Makes an array of an inline command, and scans that.
    #[cold]
    fn rewrite_line(&mut self, line: &[u8]) -> Result<Frame, ProtocolError> {
        let request = Request::new(inline::split(&line[..line.len() - 1])?);
        self.spans = request.spans;
        Ok(request.frame)
    }

    #[inline]
    pub(super) fn finish(&mut self, frame: Frame) -> Request {
        self.scanned = 0;
        let spans = std::mem::take(&mut self.spans);
        Request { frame, spans }
    }

    #[inline(always)]
    pub(super) fn scan_array(&mut self, input: &[u8]) -> Result<Option<usize>, ProtocolError> {
        if input.is_empty() {
            return Ok(None);
        }
        if self.scanned == 0 {
            (self.missing_args, self.scanned) = match length::read(input, 1) {
                Length::Incomplete => return Ok(None),
                Length::Found(count, next) if count <= MAX_ARGUMENTS => {
                    if self.before_login && count > MAX_ARGUMENTS_BEFORE_LOGIN {
                        return Err(ProtocolError::ArrayLengthBeforeLogin);
                    }
                    (count.max(0) as usize, next)
                }
                _ => return Err(ProtocolError::ArrayLength),
            };
        }
        while self.missing_args > 0 {
            match input.get(self.scanned) {
                None => return Ok(None),
                Some(b'$') => {}
                Some(&other) => return Err(ProtocolError::ExpectedBulk(other)),
            }
            let (start, end) = match length::read(input, self.scanned + 1) {
                Length::Incomplete => return Ok(None),
                Length::Found(size @ 0..=MAX_ARGUMENT, start) => {
                    if self.before_login && size > MAX_ARGUMENT_BEFORE_LOGIN {
                        return Err(ProtocolError::BulkLengthBeforeLogin);
                    }
                    (start, start + size as usize)
                }
                _ => return Err(ProtocolError::BulkLength),
            };
            if end > MAX_REQUEST && !self.trusting {
                return Err(ProtocolError::TooBig);
            }
            match input.get(end..end + 2) {
                None => {
                    self.awaited = end + 2;
                    return Ok(None);
                }
                Some(b"\r\n") => {}
                Some(_) => return Err(ProtocolError::ExpectedCrlf),
            }
            self.spans.push(Span {
                start: start as u32,
                end: end as u32,
            });
            self.scanned = end + 2;
            self.missing_args -= 1;
        }
        Ok(Some(self.scanned))
    }

    fn scan_line(&mut self, input: &[u8]) -> Result<Option<usize>, ProtocolError> {
        let searched = std::mem::take(&mut self.scanned);
        let end = memchr::memchr(b'\n', &input[searched..]).map(|at| searched + at);
        if end.unwrap_or(input.len()) > MAX_INLINE {
            return Err(ProtocolError::InlineTooBig);
        }
        if end.is_none() {
            self.scanned = input.len();
        }
        Ok(end.map(|newline| newline + 1))
    }
}
