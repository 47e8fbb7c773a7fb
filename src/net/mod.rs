//! Sockets and their buffers, the same toward clients and toward Redis.

mod accept;
mod read;
mod stream;
pub mod tls;
mod write_queue;

pub use accept::accept;
pub use read::poll_fill;
pub use stream::Stream;
pub use write_queue::WriteQueue;
