//! The limits on loads, as they follow from the settings.

use std::time::Duration;

use crate::mysql::{Pacer, Settings};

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
        let rate = settings.max_queries_per_second;
        Self {
            connections,
            share: (connections - reserved).max(1),
            capacity: settings.max_queued.get() as usize,
            rate: rate.get(),
            burst: Pacer::burst(rate).get(),
            timeout: settings.timeout,
            queue_timeout: settings.queue_timeout,
        }
    }
}
