//! Commands, kept as the bytes that go to Redis.

use bytes::Bytes;
use smallvec::SmallVec;

use super::{Frame, RequestScanner, encode, length};

/// Where an argument lies in its frame. Requests are limited to well under 4 GiB.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

pub(super) type Spans = SmallVec<[Span; 5]>;

/// One command with at least one argument, its name.
#[derive(Clone)]
pub struct Request {
    pub(super) frame: Frame,
    pub(super) spans: Spans,
}

impl Request {
    pub fn new<A: AsRef<[u8]>>(args: impl IntoIterator<Item = A>) -> Self {
        Self::from_frame(Batch::command(args).bytes)
    }

    /// Finds the arguments of a frame that was encoded here or scanned before.
    pub fn from_frame(frame: Frame) -> Self {
        let mut scanner = RequestScanner::trusting();
        let scanned = scanner.scan_array(&frame);
        assert!(matches!(scanned, Ok(Some(_))), "a frame holds one command");
        scanner.finish(frame)
    }

    #[inline]
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The number of arguments, counting the name.
    #[inline]
    pub fn count(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn arg(&self, index: usize) -> &[u8] {
        let span = self.spans[index];
        &self.frame[span.start as usize..span.end as usize]
    }

    /// An argument that shares the frame's memory: cheap, but not for keeping.
    pub fn shared_arg(&self, index: usize) -> Bytes {
        self.frame.share(self.arg(index))
    }

    /// An argument in memory of its own, so that keeping it does not keep a read buffer alive.
    pub fn owned_arg(&self, index: usize) -> Bytes {
        Bytes::copy_from_slice(self.arg(index))
    }

    pub fn args_from(&self, first: usize) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (first..self.count()).map(|index| self.arg(index))
    }

    /// Whether there is an argument at `index` that spells `word` in any letter case.
    #[inline]
    pub fn is(&self, index: usize, word: &str) -> bool {
        index < self.count() && self.arg(index).eq_ignore_ascii_case(word.as_bytes())
    }

    pub fn integer(&self, index: usize) -> Option<i64> {
        (index < self.count())
            .then(|| length::integer(self.arg(index)))
            .flatten()
    }
}

/// Commands that reach one connection back to back, and how many replies they earn.
#[derive(Clone, Default)]
pub struct Batch {
    pub bytes: Frame,
    pub replies: u32,
}

impl Batch {
    #[inline]
    pub fn single(bytes: impl Into<Frame>) -> Self {
        Self {
            bytes: bytes.into(),
            replies: 1,
        }
    }

    pub fn command<A: AsRef<[u8]>>(args: impl IntoIterator<Item = A>) -> Self {
        Self::single(encode::strings(args))
    }

    /// Joins frames that each hold one command.
    pub fn join<F: AsRef<[u8]>>(frames: impl IntoIterator<Item = F>) -> Self {
        let mut bytes = Vec::new();
        let mut replies = 0;
        for frame in frames {
            bytes.extend_from_slice(frame.as_ref());
            replies += 1;
        }
        let bytes = bytes.into();
        Self { bytes, replies }
    }

    /// Wraps frames in MULTI and `end`, which is EXEC or DISCARD.
    pub fn transaction<'a>(frames: impl IntoIterator<Item = &'a Frame>, end: &str) -> Self {
        let (multi, end) = (b"*1\r\n$5\r\nMULTI\r\n", encode::strings([end]));
        let frames = frames.into_iter().map(|frame| &frame[..]);
        Self::join([&multi[..]].into_iter().chain(frames).chain([&end[..]]))
    }

    pub fn requests(&self) -> impl Iterator<Item = Request> {
        let mut scanner = RequestScanner::trusting();
        let mut rest = self.bytes.clone();
        std::iter::from_fn(move || {
            let end = scanner.scan_array(&rest).ok()??;
            Some(scanner.finish(rest.split_to(end)))
        })
    }
}

impl From<Request> for Batch {
    #[inline]
    fn from(request: Request) -> Self {
        Self::single(request.frame)
    }
}

impl From<&Request> for Batch {
    fn from(request: &Request) -> Self {
        Self::single(request.frame.clone())
    }
}
