//! The sandbox as tests want it: short, and panicking on any fault. Import it with `support::*`.

mod connection;
pub mod http;
mod relay;
mod servers;
mod shop;
mod stack;

pub use connection::{Connect, Connection, NIL, OK, array, assert_starts, bulk, integer};
pub use levee::sandbox::{
    Cluster, Database, Flavor, Folder, Port, Proxy, Redis, Reply, Schema, Sentinels, Value,
};
pub use relay::relay;
pub use servers::{LEVEE, cluster, database, proxy, proxy_for, redis, schema};
pub use shop::{GATED_PRODUCTS, Gate, PRODUCTS, SHOP};
pub use stack::{Backend, Stack};

/// Polls until `reached` is true, and fails the test if it never is.
#[track_caller]
pub fn eventually(what: &str, mut reached: impl FnMut() -> bool) {
    levee::sandbox::wait_until(what, || Ok(reached())).unwrap();
}
