//! The benchmark's command line.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};

/// With large values there are fewer keys, so that they fit in memory.
const DATA_BYTES: usize = 100 << 20;

#[derive(Parser)]
#[command(bin_name = "scripts/bench", about = "Measures Levee beside its peers")]
pub struct Options {
    /// What to measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "forwarding,hits,cold,following,bloom"
    )]
    pub workloads: Vec<Workload>,
    /// Requests that a connection sends before it reads; one table for each
    #[arg(long, value_delimiter = ',', default_value = "32,1")]
    pub pipelines: Vec<NonZeroUsize>,
    #[arg(long, value_name = "BYTES", default_value = "100")]
    pub value_size: NonZeroUsize,
    #[arg(long, default_value = "50")]
    pub connections: NonZeroUsize,
    /// In the Cluster behind Levee
    #[arg(long, default_value = "3")]
    pub primaries: NonZeroUsize,
    /// Measured rounds, after one to warm up
    #[arg(long, default_value = "5")]
    pub rounds: NonZeroUsize,
    /// How long each contender runs in each round
    #[arg(long, default_value = "2", value_parser = seconds)]
    pub seconds: Duration,
    /// Rows in the table that cold keys, `warm` and `verify` read
    #[arg(long, value_name = "N", default_value = "300000")]
    pub rows: NonZeroUsize,
    /// Rows that change in each round of catching up
    #[arg(long, value_name = "N", default_value = "300000")]
    pub changed_rows: NonZeroUsize,
    /// Rows in the table that the Bloom filter is built from
    #[arg(long, value_name = "N", default_value = "10000000")]
    pub bloom_rows: NonZeroUsize,
    /// Absent keys that the Bloom filter is asked for in each round
    #[arg(long, value_name = "N", default_value = "1000000")]
    pub absent_ids: NonZeroUsize,
    /// Also measure this running proxy. It is pinned to the proxy's core, and gets keys `bench:*`
    #[arg(long = "proxy", value_name = "NAME,IP:PORT,PID", value_parser = peer)]
    pub peers: Vec<Peer>,
    /// Also count system calls. It needs `perf` and root, and raises the CPU figures
    #[arg(long)]
    pub system_calls: bool,
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// As many keys as `wanted`, if their values fit.
    pub fn key_count(&self, wanted: usize) -> usize {
        (DATA_BYTES / self.value_size).clamp(1, wanted)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// One SET to ten GETs, beside twemproxy
    Forwarding,
    /// MGET, large replies, scripts, transactions, RESP3, SCAN, pub/sub and TLS
    Commands,
    /// Idle connections, and two workers beside one
    Scale,
    /// Skewed reads from the local cache, beside a direct Redis
    Local,
    /// Hits on mapped keys and null markers, beside plain keys
    Hits,
    /// Filling cold keys, beside the cache-aside recipe
    Cold,
    /// `levee warm` and `levee verify --all`
    Jobs,
    /// Strict beside eventual reads, the time from a commit to a fresh read, and rows followed
    Following,
    /// Building a Bloom filter, and asking it for absent keys
    Bloom,
}

/// A running proxy.
#[derive(Clone)]
pub struct Peer {
    pub name: String,
    pub address: SocketAddr,
    pub pid: u32,
}

impl Peer {
    pub fn of(name: &str, proxy: &levee::sandbox::Proxy) -> Self {
        Self {
            name: name.into(),
            address: proxy.address(),
            pid: proxy.pid(),
        }
    }
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn peer(text: &str) -> Result<Peer> {
    let [name, address, pid] = Vec::from_iter(text.split(','))[..] else {
        bail!("write it like other,127.0.0.1:7617,4242");
    };
    Ok(Peer {
        name: name.into(),
        address: address.parse()?,
        pid: pid.parse()?,
    })
}
