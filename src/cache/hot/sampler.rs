//! Decides which of a worker's reads are counted.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Samples per worker and period: every read while traffic is light, a trifle when it is heavy.
const SAMPLES_PER_PERIOD: u32 = 200;
const PERIOD: Duration = Duration::from_millis(100);

pub struct Sampler {
    /// Replies since the last sample, and how many make the next.
    passed: Cell<u32>,
    gap: Cell<u32>,
    mean_gap: Cell<u32>,
    period_start: Cell<Instant>,
    samples: Cell<u32>,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            passed: 0.into(),
            gap: 1.into(),
            mean_gap: 1.into(),
            period_start: Instant::now().into(),
            samples: 0.into(),
        }
    }
}

impl Sampler {
    /// Call it for each reply. For one to be sampled, returns how many it stands for.
    #[inline]
    pub fn next(&self) -> Option<u32> {
        self.passed.update(|passed| passed + 1);
        (self.passed.get() >= self.gap.get()).then(|| self.sample())
    }

    #[cold]
    fn sample(&self) -> u32 {
        self.samples.update(|samples| samples + 1);
        let elapsed = self.period_start.get().elapsed();
        if elapsed >= PERIOD || self.samples.get() >= 2 * SAMPLES_PER_PERIOD {
            let replies = f64::from(self.samples.take()) * f64::from(self.mean_gap.get());
            let per_period = replies / elapsed.div_duration_f64(PERIOD).max(0.01);
            self.mean_gap
                .set((per_period / f64::from(SAMPLES_PER_PERIOD)).clamp(1.0, 1e6) as u32);
            self.period_start.set(Instant::now());
        }
        // Random, so that it can't fall into step with a client's pattern.
        self.gap.set(fastrand::u32(1..2 * self.mean_gap.get()));
        self.passed.take()
    }

    /// Call it now and then. After a rush, a trickle would else take long to reach a sample.
    pub fn sample_soon(&self) {
        self.gap.set(1);
    }
}
