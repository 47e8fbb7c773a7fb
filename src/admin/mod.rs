//! What an operator sees and does: the [`Status`], as metrics, a page or text, and the [`Console`]
//! that carries orders to the main thread. None of it runs on a worker.

mod access;
mod console;
mod history;
pub mod http;
mod prometheus;
mod settings;
mod status;

pub use console::{Console, Order, Phase, Reloaded};
pub use settings::{Password, Settings};
pub use status::{Status, Subject};
