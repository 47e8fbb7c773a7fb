//! A share in a block of bytes, for use on one thread.

use std::ops::Deref;
use std::rc::Rc;

use bytes::Bytes;

/// Like [`Bytes`], but its reference count is no atomic. With one share for each request and each
/// reply, atomics would take a fifth of the time that Levee spends outside the kernel.
#[derive(Clone, Default)]
pub struct Frame {
    block: Option<Rc<Bytes>>,
    start: usize,
    end: usize,
}

impl Frame {
    #[inline]
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    /// Takes the first `length` bytes. With the last of them, it lets go of the block.
    #[inline]
    pub fn split_to(&mut self, length: usize) -> Self {
        if length >= self.len() {
            return std::mem::take(self);
        }
        self.start += length;
        Self {
            block: self.block.clone(),
            start: self.start - length,
            end: self.start,
        }
    }

    /// `part` lies within this frame.
    pub fn share(&self, part: &[u8]) -> Bytes {
        (self.block.as_ref()).map_or_else(Bytes::new, |block| block.slice_ref(part))
    }
}

impl Deref for Frame {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        (self.block.as_ref()).map_or(&[], |block| &block[self.start..self.end])
    }
}

impl AsRef<[u8]> for Frame {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<Bytes> for Frame {
    fn from(bytes: Bytes) -> Self {
        Self {
            start: 0,
            end: bytes.len(),
            block: (!bytes.is_empty()).then(|| bytes.into()),
        }
    }
}

impl From<Vec<u8>> for Frame {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<Frame> for Bytes {
    fn from(frame: Frame) -> Self {
        frame.share(&frame)
    }
}
