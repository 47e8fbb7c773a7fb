//! One client connection: its state, the dispatch of its commands and the order of its replies.

mod settings;

pub use settings::Settings;
