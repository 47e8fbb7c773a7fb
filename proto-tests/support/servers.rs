//! Servers with their usual settings.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use levee::sandbox::{Cluster, Database, Proxy, Redis, Schema};

/// The path of the binary under test.
pub const LEVEE: &str = env!("CARGO_BIN_EXE_levee");

#[track_caller]
pub fn redis() -> Redis {
    Redis::start(&[]).unwrap()
}

/// Three primaries: `b` lives on the first, `c` on the second and `a` on the third.
#[track_caller]
pub fn cluster() -> Cluster {
    Cluster::start(3, 0, &[]).unwrap()
}

/// The server that all tests share. To kill, freeze or reconfigure one, start your own.
#[track_caller]
pub fn database() -> &'static Database {
    static SHARED: LazyLock<anyhow::Result<Database>> = LazyLock::new(|| Database::start(&[]));
    SHARED.as_ref().unwrap()
}

/// A fresh schema on the shared server, after `setup` has run in it.
#[track_caller]
pub fn schema(setup: &str) -> Schema {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("test{}", NEXT.fetch_add(1, Ordering::Relaxed));
    let schema = database().create_schema(&name).unwrap();
    if !setup.trim().is_empty() {
        schema.run(setup).unwrap();
    }
    schema
}

#[track_caller]
pub fn proxy(config: &str) -> Proxy {
    Proxy::start(LEVEE.as_ref(), config).unwrap()
}

/// A plain proxy with one worker, so that all its clients share connections to Redis.
#[track_caller]
pub fn proxy_for(redis_url: &str) -> Proxy {
    proxy(&format!("workers = 1\n[redis]\nurl = {redis_url:?}\n"))
}
