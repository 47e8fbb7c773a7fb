//! Real servers for the demo, the tests and the benchmark.
//!
//! Each server runs in a temporary folder of its own, on a free loopback port. Its process and
//! folder go when it is dropped, or when this process ends in any way. Every call blocks.

mod client;
mod cluster;
mod database;
mod folder;
mod migration;
mod port;
mod process;
mod programs;
mod proxy;
mod redis;
mod reply;
mod schema;
mod sentinel;
mod sql;
mod wait;
mod watcher;

pub use client::{Client, encode};
pub use cluster::Cluster;
pub use database::{Database, Flavor};
pub use folder::Folder;
pub use migration::Migration;
pub use port::Port;
pub use process::Process;
pub use programs::find_program;
pub use proxy::Proxy;
pub use redis::Redis;
pub use reply::{Reply, Value};
pub use schema::Schema;
pub use sentinel::Sentinels;
pub use sql::{Row, Session};
pub use wait::{PATIENCE, wait_until};
