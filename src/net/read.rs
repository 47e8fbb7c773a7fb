//! Reading without a buffer per connection.

use std::cell::RefCell;
use std::io;
use std::task::{Context, Poll, ready};

use bytes::BytesMut;

use super::Stream;

/// Large enough that a deep pipeline takes few reads, small enough to stay in the CPU's cache.
const CHUNK: usize = 64 << 10;
const SMALLEST_READ: usize = 16 << 10;

thread_local! {
    /// Connections with nothing left over read into this, so an idle one holds no memory.
    static SHARED: RefCell<BytesMut> = RefCell::default();
}

/// Appends what the socket holds to `input`. Zero bytes mean that the peer has closed.
pub fn poll_fill(
    stream: &mut Stream,
    cx: &mut Context<'_>,
    input: &mut BytesMut,
) -> Poll<io::Result<usize>> {
    if !input.is_empty() {
        return poll_append(stream, cx, input);
    }
    *input = BytesMut::new();
    SHARED.with_borrow_mut(|shared| {
        let size = ready!(poll_append(stream, cx, shared))?;
        *input = shared.split();
        Poll::Ready(Ok(size))
    })
}

fn poll_append(
    stream: &mut Stream,
    cx: &mut Context<'_>,
    buffer: &mut BytesMut,
) -> Poll<io::Result<usize>> {
    if buffer.capacity() - buffer.len() < SMALLEST_READ {
        // Doubling keeps the copying of a huge value linear.
        buffer.reserve(buffer.len().max(CHUNK));
    }
    stream.poll_read(cx, buffer)
}
