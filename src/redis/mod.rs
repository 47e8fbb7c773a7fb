//! Talking to Redis: topology, connections and redirects.

mod settings;

pub use settings::{Address, Credentials, RedisUrl, Seeds, Settings};
