//! Reading without a buffer per connection.

use std::cell::RefCell;
use std::io;
use std::task::{Context, Poll, ready};

use bytes::BytesMut;

use super::Stream;
use crate::resp::Input;

/// Large enough that a deep pipeline takes few reads, small enough to stay in the CPU's cache.
const CHUNK: usize = 64 << 10;
const SMALLEST_READ: usize = 16 << 10;
/// A large value gets its room in few steps, but nobody gets much by only announcing one.
const LARGEST_GROWTH: usize = 16;

thread_local! {
    /// Connections with nothing left over read into this, so an idle one holds no memory.
    static SHARED: RefCell<BytesMut> = RefCell::default();
}

/// Appends what the socket holds to `input`. Zero bytes mean that the peer has closed.
pub fn poll_fill(
    stream: &mut Stream,
    cx: &mut Context<'_>,
    input: &mut Input,
) -> Poll<io::Result<usize>> {
    let missing = input.missing();
    if !input.open.is_empty() {
        return poll_append(stream, cx, &mut input.open, missing);
    }
    SHARED.with_borrow_mut(|shared| {
        let size = ready!(poll_append(stream, cx, shared, 0))?;
        input.open = shared.split();
        Poll::Ready(Ok(size))
    })
}

fn poll_append(
    stream: &mut Stream,
    cx: &mut Context<'_>,
    buffer: &mut BytesMut,
    missing: usize,
) -> Poll<io::Result<usize>> {
    if buffer.capacity() - buffer.len() < SMALLEST_READ {
        // At least doubling keeps the copying of a long frame linear.
        let announced = (missing + SMALLEST_READ).min(buffer.len() * LARGEST_GROWTH);
        buffer.reserve(announced.max(buffer.len()).max(CHUNK));
    }
    stream.poll_read(cx, buffer)
}
