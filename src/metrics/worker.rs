//! What every request is counted in. Each worker writes its own cells, and readers add them up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};

use super::{Distribution, Histogram, REQUEST_TIME};

fn registry() -> MutexGuard<'static, Vec<&'static WorkerMetrics>> {
    static REGISTRY: Mutex<Vec<&WorkerMetrics>> = Mutex::new(Vec::new());
    REGISTRY.lock()
}

/// Aligned, so that no other thread writes to its cache lines.
#[repr(align(128))]
pub struct WorkerMetrics {
    requests: AtomicU64,
    pub request_time: Histogram,
}

impl WorkerMetrics {
    pub const REQUESTS_HELP: &str = "Commands received from clients.";

    /// Call it once on each worker.
    pub fn register() -> &'static Self {
        let metrics = Box::leak(Box::new(Self {
            requests: AtomicU64::new(0),
            request_time: Histogram::new(&REQUEST_TIME),
        }));
        registry().push(metrics);
        metrics
    }

    /// With one writer, a plain load and store will do.
    #[inline]
    pub fn add_requests(&self, count: u64) {
        let total = self.requests.load(Relaxed) + count;
        self.requests.store(total, Relaxed);
    }

    pub fn requests() -> u64 {
        registry().iter().map(|it| it.requests.load(Relaxed)).sum()
    }

    pub fn request_times() -> Distribution {
        Distribution::of(&REQUEST_TIME, registry().iter().map(|it| &it.request_time))
    }
}
