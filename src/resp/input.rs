//! Bytes that have been received, and not yet taken as frames.

use std::mem;

use bytes::BytesMut;

use super::Frame;

/// Holds no memory while empty.
#[derive(Default)]
pub struct Input {
    /// The rest of the block from which frames are being taken.
    sealed: Frame,
    /// What came after it. New bytes go here.
    pub open: BytesMut,
    /// The least length of the frame at the front, as of the last scan that found it unfinished.
    awaited: usize,
}

impl Input {
    #[inline]
    pub fn len(&self) -> usize {
        self.sealed.len() + self.open.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first bytes, as far as they lie in one piece.
    #[inline]
    pub fn front(&self) -> &[u8] {
        if self.sealed.is_empty() {
            &self.open
        } else {
            &self.sealed
        }
    }

    /// Takes `length` bytes of [`Self::front`].
    #[inline]
    pub fn take(&mut self, length: usize) -> Frame {
        if self.sealed.is_empty() {
            self.seal();
        }
        self.sealed.split_to(length)
    }

    fn seal(&mut self) {
        self.sealed = mem::take(&mut self.open).freeze().into();
    }

    /// How many more bytes are known to be coming.
    #[inline]
    pub fn missing(&self) -> usize {
        self.awaited.saturating_sub(self.len())
    }

    /// Call it when [`Self::front`] ends within a frame that is at least `awaited` long. Returns
    /// whether the front has grown.
    pub(super) fn join(&mut self, awaited: usize) -> bool {
        self.awaited = awaited;
        if self.sealed.is_empty() {
            return false;
        }
        let has_grown = !self.open.is_empty();
        let mut joined = BytesMut::with_capacity(self.len());
        joined.extend_from_slice(&mem::take(&mut self.sealed));
        joined.extend_from_slice(&self.open);
        self.open = joined;
        has_grown
    }
}
