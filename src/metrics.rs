//! Process-wide counters, each declared once with its help text. `INFO levee` lists them.

use std::sync::atomic::{AtomicU64, Ordering};

/// A count of events since the process started.
pub struct Counter {
    pub name: &'static str,
    value: AtomicU64,
}

impl Counter {
    pub fn add(&self, events: u64) {
        self.value.fetch_add(events, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.value.load(Ordering::Relaxed)
    }
}

macro_rules! counters {
    ($($id:ident $name:literal: $help:literal,)*) => {
        $(#[doc = $help] pub static $id: Counter = Counter { name: $name, value: AtomicU64::new(0) };)*

        /// Every counter, in the order declared.
        pub static ALL: &[&Counter] = &[$(&$id),*];
    };
}

counters! {
    MISSES "misses": "Reads of mapped keys that found no value in Redis.",
    COALESCED_READS "coalesced_reads": "Misses that joined a load already under way in this proxy.",
    NULL_HITS "null_hits": "Loads that a null marker made unnecessary.",
    QUERIES "queries": "Load queries sent to the database.",
    LOADED_KEYS "loaded_keys": "Keys that those queries asked for.",
    FAILED_LOADS "failed_loads": "Loads that ended in DBERR.",
    REFUSED_LOADS "refused_loads": "Loads that ended in DBBUSY.",
    BREAKER_OPENINGS "breaker_openings": "Times that a circuit breaker opened to spare the database.",
    FILLS "fills": "Rows and null markers stored.",
    CANCELLED_FILLS "cancelled_fills": "Rows not stored because a write overtook their load.",
    FAILED_FILLS "failed_fills": "Rows not stored because Redis gave no lease or refused the fill.",
    BLOOM_REJECTIONS "bloom_rejections": "Misses that a Bloom filter answered without a query.",
    BLOOM_BUILDS "bloom_builds": "Bloom filters built and put into service.",
    STRICT_FALLBACKS "strict_fallbacks": "Strict reads answered from the database because the barrier would not vouch for Redis.",
    POSITION_QUERIES "position_queries": "Queries for the database's position that the barrier sent.",
    BARRIER_TIMEOUTS "barrier_timeouts": "Waits at the barrier that ran out of time.",
    INVALIDATED_KEYS "invalidated_keys": "Changed keys that this proxy deleted as the follower.",
    FAILED_DELETES "failed_deletes": "Deletes of changed keys that failed, and so had to be tried again.",
    SWEEPS "sweeps": "Sweeps of a mapping that this proxy finished.",
    COMPARISONS "comparisons": "Comparisons of a mapping with the database that this proxy finished.",
    STREAM_GAPS "stream_gaps": "Times that this proxy missed part of the stream of changes.",
    REFRESHES "refreshes": "Values reloaded ahead of their expiry or on a schedule.",
    LOCAL_HITS "local_hits": "Reads answered from the proxy's own memory.",
    OUTAGE_READS "outage_reads": "Reads sent to the database because Redis was down.",
    SHED_REQUESTS "shed_requests": "Requests refused with REDISBUSY.",
    REDIRECTS "redirects": "MOVED, ASK and TRYAGAIN replies followed.",
    REDIS_FAULTS "redis_faults": "Connections to Redis that failed or timed out.",
}
