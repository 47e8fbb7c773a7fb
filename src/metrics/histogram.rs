//! Counts of observations by size.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The declaration of a histogram.
#[derive(Debug)]
pub struct Scale {
    pub name: &'static str,
    pub help: &'static str,
    /// Each bucket's largest value. One more bucket takes the rest.
    pub bounds: &'static [u64],
    /// How many of those make the unit in the name.
    pub per_unit: f64,
}

/// Room for the longest scale, inline, so that no two workers' buckets share a cache line.
const BUCKETS: usize = 17;

#[derive(Debug)]
pub struct Histogram {
    scale: &'static Scale,
    counts: [AtomicU64; BUCKETS],
    sum: AtomicU64,
}

/// A reading of histograms.
#[derive(Clone, Debug)]
pub struct Distribution {
    pub scale: &'static Scale,
    counts: [u64; BUCKETS],
    sum: u64,
}

impl Histogram {
    pub(super) fn new(scale: &'static Scale) -> Self {
        let (counts, sum) = Default::default();
        Self { scale, counts, sum }
    }

    #[inline]
    pub fn observe(&self, value: u64) {
        let bucket = self.scale.bounds.iter().take_while(|&&it| it < value);
        self.counts[bucket.count()].fetch_add(1, Relaxed);
        self.sum.fetch_add(value, Relaxed);
    }

    #[inline]
    pub fn observe_time(&self, time: Duration) {
        self.observe(time.as_micros() as u64);
    }

    pub fn read(&self) -> Distribution {
        Distribution::of(self.scale, [self])
    }
}

impl Distribution {
    pub(super) fn of<'h>(
        scale: &'static Scale,
        histograms: impl IntoIterator<Item = &'h Histogram>,
    ) -> Self {
        let (mut counts, mut sum) = ([0; BUCKETS], 0);
        for histogram in histograms {
            sum += histogram.sum.load(Relaxed);
            for (total, count) in counts.iter_mut().zip(&histogram.counts) {
                *total += count.load(Relaxed);
            }
        }
        Self { scale, counts, sum }
    }

    /// What has been observed since an earlier reading.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            scale: self.scale,
            counts: std::array::from_fn(|at| self.counts[at] - earlier.counts[at]),
            sum: self.sum - earlier.sum,
        }
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn sum(&self) -> f64 {
        self.sum as f64 / self.scale.per_unit
    }

    /// Each bound, with the number of observations up to it.
    pub fn cumulative(&self) -> impl Iterator<Item = (f64, u64)> {
        let buckets = self.scale.bounds.iter().zip(self.counts);
        buckets.scan(0, |total, (&bound, count)| {
            *total += count;
            Some((bound as f64 / self.scale.per_unit, *total))
        })
    }

    /// Interpolates within a bucket, as Prometheus does. `None` without observations.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = Some(self.count() as f64 * share).filter(|&rank| rank > 0.0)?;
        let (mut floor, mut below) = (0.0, 0.0);
        for (bound, total) in self.cumulative() {
            let total = total as f64;
            if total >= rank {
                return Some(floor + (bound - floor) * (rank - below) / (total - below));
            }
            (floor, below) = (bound, total);
        }
        Some(floor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::{BATCH_SIZE, REQUEST_TIME};

    #[test]
    fn a_bound_belongs_to_its_bucket() {
        let sizes = Histogram::new(&BATCH_SIZE);
        (1..=4).for_each(|size| sizes.observe(size));
        let reading = sizes.read();
        let buckets = Vec::from_iter(reading.cumulative().take(4));
        assert_eq!(buckets, [(1.0, 1), (2.0, 2), (4.0, 4), (8.0, 4)]);
        assert_eq!((reading.sum(), reading.quantile(0.75)), (10.0, Some(3.0)));
        assert_eq!(sizes.read().since(&reading).quantile(0.5), None);
    }

    #[test]
    fn a_value_off_the_scale_counts_as_its_end() {
        let times = Histogram::new(&REQUEST_TIME);
        times.observe_time(Duration::from_secs(60));
        assert_eq!(times.read().quantile(0.5), Some(5.0));
    }
}
