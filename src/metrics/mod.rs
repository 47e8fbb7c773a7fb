//! What the process counts, each declared once with its help text. `INFO levee` lists the totals,
//! and `/metrics` everything.

mod histogram;
mod mapping;
mod worker;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use self::histogram::{Distribution, Histogram, Scale};
pub use self::mapping::MappingMetrics;
pub use self::worker::WorkerMetrics;

/// A count of events since the process started.
pub struct Counter {
    pub name: &'static str,
    pub help: &'static str,
    /// Its place in its list.
    index: usize,
    value: AtomicU64,
}

impl Counter {
    /// For one of [`PER_MAPPING`], use [`MappingMetrics::add`].
    pub fn add(&self, events: u64) {
        self.value.fetch_add(events, Relaxed);
    }

    /// The total, over all mappings.
    pub fn get(&self) -> u64 {
        let is_per_mapping = PER_MAPPING.iter().any(|it| std::ptr::eq(*it, self));
        let shares = is_per_mapping.then(|| MappingMetrics::total(self));
        self.value.load(Relaxed) + shares.unwrap_or(0)
    }
}

/// A reading that goes up and down.
pub struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
    value: AtomicU64,
}

impl Gauge {
    pub fn set(&self, value: u64) {
        self.value.store(value, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    /// Adds one for as long as the result is kept.
    pub fn raise(&'static self) -> Raised {
        self.value.fetch_add(1, Relaxed);
        Raised(self)
    }
}

pub struct Raised(&'static Gauge);

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.value.fetch_sub(1, Relaxed);
    }
}

macro_rules! counters {
    ($all:ident; $($id:ident $name:literal: $help:literal,)*) => {
        #[allow(clippy::upper_case_acronyms, non_camel_case_types)]
        enum $all { $($id),* }
        $(#[doc = $help] pub static $id: Counter =
            Counter { name: $name, help: $help, index: $all::$id as usize, value: AtomicU64::new(0) };)*
        pub static $all: &[&Counter] = &[$(&$id),*];
    };
}

macro_rules! gauges {
    ($($id:ident $name:literal: $help:literal,)*) => {
        $(#[doc = $help] pub static $id: Gauge = Gauge { name: $name, help: $help, value: AtomicU64::new(0) };)*
        pub static GAUGES: &[&Gauge] = &[$(&$id),*];
    };
}

/// The name and present value of every counter and gauge.
pub fn totals() -> impl Iterator<Item = (&'static str, u64)> {
    let counters = PER_MAPPING.iter().chain(PER_PROCESS);
    [("requests", WorkerMetrics::requests())]
        .into_iter()
        .chain(counters.map(|it| (it.name, it.get())))
        .chain(GAUGES.iter().map(|it| (it.name, it.get())))
}

counters! {
    PER_MAPPING;
    HITS "hits": "Reads of mapped keys that found a value. Exact in light traffic, estimated from a sample in heavy traffic.",
    MISSES "misses": "Reads of mapped keys that found no value in Redis, apart from Bloom rejections.",
    COALESCED_READS "coalesced_reads": "Misses that joined a load already under way in this proxy.",
    NULL_HITS "null_hits": "Loads that a null marker made unnecessary.",
    BLOOM_REJECTIONS "bloom_rejections": "Misses that a Bloom filter answered without a query.",
    QUERIES "queries": "Load queries sent to the database.",
    LOADED_KEYS "loaded_keys": "Keys that load queries asked for.",
    FAILED_LOADS "failed_loads": "Loads that ended in DBERR.",
    REFUSED_LOADS "refused_loads": "Loads that ended in DBBUSY.",
    FILLS "fills": "Rows stored after a miss.",
    NULL_MARKERS "null_markers": "Null markers stored.",
    CANCELLED_FILLS "cancelled_fills": "Rows not stored because a write overtook their load.",
    FAILED_FILLS "failed_fills": "Rows not stored because Redis gave no lease or refused the fill.",
    REFRESHES "refreshes": "Values reloaded ahead of their expiry or on a schedule.",
}

counters! {
    PER_PROCESS;
    BREAKER_OPENINGS "breaker_openings": "Times that a circuit breaker opened to spare the database.",
    BLOOM_BUILDS "bloom_builds": "Bloom filters built and put into service.",
    STRICT_FALLBACKS "strict_fallbacks": "Strict reads answered from the database because the barrier would not vouch for Redis.",
    POSITION_QUERIES "position_queries": "Queries for the database's position that the barrier sent.",
    BARRIER_TIMEOUTS "barrier_timeouts": "Waits at the barrier that ran out of time.",
    INVALIDATED_KEYS "invalidated_keys": "Changed keys that this proxy deleted as the follower.",
    FAILED_DELETES "failed_deletes": "Deletes of changed keys that failed, and so had to be tried again.",
    SWEEPS "sweeps": "Sweeps of a mapping that this proxy finished.",
    COMPARISONS "comparisons": "Comparisons of a mapping with the database that this proxy finished.",
    STREAM_GAPS "stream_gaps": "Times that this proxy missed part of the stream of changes.",
    LOCAL_HITS "local_hits": "Reads answered from the proxy's own memory.",
    OUTAGE_READS "outage_reads": "Reads sent to the database because Redis was down.",
    SHED_REQUESTS "shed_requests": "Requests refused with REDISBUSY.",
    REDIRECTS "redirects": "MOVED, ASK and TRYAGAIN replies followed.",
    REDIS_FAULTS "redis_faults": "Connections to Redis that failed or timed out.",
    RELOADS "reloads": "Times that the config was reloaded.",
    FAILED_RELOADS "failed_reloads": "Reloads that were refused, and so changed nothing.",
}

gauges! {
    CLIENTS "clients": "Clients connected.",
    FOLLOWING "following": "1 while this proxy is the one that follows the binlog.",
    BINLOG_LAG "binlog_lag_ms": "How long this proxy takes to hear of a commit, sampled every second.",
    BLOOM_FILTERS "bloom_filters": "Bloom filters in service; the others say \"maybe\".",
    BLOOM_BYTES "bloom_bytes": "The memory that the Bloom filters in service take.",
}

/// In microseconds.
const TIMES: &[u64] = &[
    50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000,
];

pub static REQUEST_TIME: Scale = Scale {
    name: "request_seconds",
    help: "From reading commands that arrived together to having their last reply. Blocking commands, transactions and commands about the server or the connection are left out.",
    bounds: TIMES,
    per_unit: 1e6,
};

pub static LOAD_TIME: Scale = Scale {
    name: "load_seconds",
    help: "From a batch's turn at the database to its answer or its failure.",
    bounds: TIMES,
    per_unit: 1e6,
};

pub static BATCH_SIZE: Scale = Scale {
    name: "batch_keys",
    help: "Keys in one load query.",
    bounds: &[1, 2, 4, 8, 16, 32, 64, 128, 256],
    per_unit: 1.0,
};
