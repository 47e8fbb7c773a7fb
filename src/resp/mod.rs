//! The Redis protocol, without I/O.
//!
//! Levee forwards the bytes that it received, so nothing here builds a tree of values. The
//! scanners find where frames end and resume where they stopped; [`reply`] looks inside a finished
//! frame by slicing it.

pub mod encode;
mod frame;
mod inline;
mod input;
mod length;
pub mod reply;
mod reply_scanner;
mod request;
mod request_scanner;
#[cfg(test)]
mod tests;

pub use encode::Protocol;
pub use frame::Frame;
pub use inline::is_http_word;
pub use input::Input;
pub use reply_scanner::{MalformedReply, ReplyScanner};
pub use request::{Batch, Request};
pub use request_scanner::{ProtocolError, RequestScanner, leading_get};
