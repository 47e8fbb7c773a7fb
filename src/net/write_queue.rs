//! Bytes waiting for a socket.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::mem;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use smallvec::SmallVec;

use super::Stream;

/// Smaller frames are copied together; larger ones are sent from where they lie.
const BLOCK: usize = 8 << 10;
const SLICES_PER_WRITE: usize = 64;

/// Holds no memory while empty, and frees a backlog block by block as it drains.
#[derive(Default)]
pub struct WriteQueue {
    blocks: VecDeque<Bytes>,
    tail: Vec<u8>,
    len: usize,
}

impl WriteQueue {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn push(&mut self, frame: &(impl AsRef<[u8]> + Clone + Into<Bytes>)) {
        if frame.as_ref().len() <= BLOCK {
            return self.push_copy(frame.as_ref());
        }
        self.seal();
        self.len += frame.as_ref().len();
        self.blocks.push_back(frame.clone().into());
    }

    #[inline]
    pub fn push_copy(&mut self, frame: &[u8]) {
        self.len += frame.len();
        if frame.len() > self.tail.capacity() - self.tail.len() {
            self.seal();
            self.tail.reserve_exact(BLOCK);
        }
        self.tail.extend_from_slice(frame);
    }

    /// Moves everything in `other` to the end of this queue.
    pub fn append(&mut self, other: &mut Self) {
        self.seal();
        self.blocks.append(&mut other.blocks);
        self.tail = mem::take(&mut other.tail);
        self.len += mem::take(&mut other.len);
    }

    fn seal(&mut self) {
        let mut tail = mem::take(&mut self.tail);
        if !tail.is_empty() {
            // Else many short blocks would hold far more memory than `len` admits.
            tail.shrink_to_fit();
            self.blocks.push_back(tail.into());
        }
    }

    /// Writes until the queue is empty or the socket is full.
    pub fn poll_drain(
        &mut self,
        stream: &mut Stream,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while self.len > 0 {
            let blocks = self.blocks.iter().map(|block| IoSlice::new(block));
            let slices: SmallVec<[_; SLICES_PER_WRITE]> = blocks
                .chain([IoSlice::new(&self.tail)])
                .take(SLICES_PER_WRITE)
                .collect();
            let written = ready!(stream.poll_write(cx, &slices))?;
            drop(slices);
            if written == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.consume(written);
        }
        stream.poll_flush(cx)
    }

    fn consume(&mut self, mut written: usize) {
        self.len -= written;
        if self.len == 0 {
            return *self = Self::default();
        }
        while let Some(block) = self.blocks.front_mut() {
            if written < block.len() {
                return block.advance(written);
            }
            written -= block.len();
            self.blocks.pop_front();
        }
        self.tail.drain(..written);
    }
}
