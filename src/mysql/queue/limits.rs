//! The limits on loads, as they follow from the settings.

use std::time::Duration;

use crate::mysql::Settings;

pub struct Limits {
    pub connections: usize,
    /// Once this many connections are in use, the rest are for mappings that have none.
    pub share: usize,
    pub capacity: usize,
    /// Queries a second, and how many may go at once.
    pub rate: u32,
    pub burst: u32,
    pub timeout: Duration,
    pub queue_timeout: Duration,
}

impl Limits {
    pub fn new(settings: &Settings, mappings: usize) -> Self {
        let connections = usize::from(settings.max_connections.get());
        // Mappings whose tables are locked must leave connections for the others.
        let reserved = match mappings {
            0 | 1 => 0,
            _ => connections.div_ceil(4),
        };
        // The limiter counts whole nanoseconds.
        let rate = settings.max_queries_per_second.get().min(1_000_000_000);
        Self {
            connections,
            share: (connections - reserved).max(1),
            capacity: settings.max_queued.get() as usize,
            rate,
            // A tenth of a second's worth, so that no second holds much more than the rate.
            burst: (rate / 10).max(1),
            timeout: settings.timeout,
            queue_timeout: settings.queue_timeout,
        }
    }
}
