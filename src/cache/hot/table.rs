//! Decaying counts for a bounded number of keys. Time comes in as an argument.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytes::Bytes;

/// When full, the colder half goes.
const CAPACITY: usize = 4096;
/// A count fades by a factor of e in this time, so a steady count is the rate times this.
const MEMORY: Duration = Duration::from_secs(8);
/// Where every read is sampled, that is a steady 1.25 reads a second, or a burst of ten.
const SAMPLES_WHEN_HOT: f64 = 10.0;

#[derive(Default)]
pub(super) struct Table {
    keys: HashMap<Bytes, Heat>,
    newly_hot: Vec<Bytes>,
}

#[derive(Clone, Copy)]
struct Heat {
    samples: f64,
    reads: f64,
    last_read: Instant,
    announced: bool,
}

impl Heat {
    fn fade(&self, now: Instant) -> f64 {
        (-now.duration_since(self.last_read).div_duration_f64(MEMORY)).exp()
    }

    fn rate(&self, now: Instant) -> f64 {
        self.reads * self.fade(now) / MEMORY.as_secs_f64()
    }
}

impl Table {
    /// Returns whether a mapped key has just turned hot.
    pub fn record(&mut self, key: &[u8], reads: u32, is_mapped: bool, now: Instant) -> bool {
        if !self.keys.contains_key(key) {
            self.make_room(now);
            let cold = Heat {
                samples: 0.0,
                reads: 0.0,
                last_read: now,
                announced: false,
            };
            self.keys.insert(Bytes::copy_from_slice(key), cold);
        }
        let heat = self.keys.get_mut(key).expect("inserted above");
        let fade = heat.fade(now);
        heat.samples = heat.samples * fade + 1.0;
        heat.reads = heat.reads * fade + f64::from(reads);
        heat.last_read = now;
        let is_news = is_mapped
            && !heat.announced
            && heat.samples >= SAMPLES_WHEN_HOT
            && self.newly_hot.len() < CAPACITY;
        if is_news {
            heat.announced = true;
            self.newly_hot.push(Bytes::copy_from_slice(key));
        }
        is_news
    }

    fn make_room(&mut self, now: Instant) {
        if self.keys.len() >= CAPACITY {
            let mut rates: Vec<_> = self
                .keys
                .drain()
                .map(|entry| (entry.1.rate(now), entry))
                .collect();
            rates.select_nth_unstable_by(CAPACITY / 2, |a, b| b.0.total_cmp(&a.0));
            self.keys
                .extend(rates.into_iter().take(CAPACITY / 2).map(|(_, entry)| entry));
        }
    }

    pub fn top(&self, count: usize, now: Instant) -> Vec<(Bytes, f64)> {
        let recent = self
            .keys
            .iter()
            .filter(|(_, heat)| heat.samples * heat.fade(now) > 0.1);
        let mut rates: Vec<_> = recent
            .map(|(key, heat)| (key.clone(), heat.rate(now)))
            .collect();
        rates.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        rates.truncate(count);
        rates
    }

    /// It takes less to stay hot than to turn hot, so that a key on the edge does not flicker.
    pub fn is_hot(&self, key: &[u8], recently: Duration, now: Instant) -> bool {
        self.keys.get(key).is_some_and(|heat| {
            heat.announced
                && heat.samples * heat.fade(now) >= SAMPLES_WHEN_HOT / 2.0
                && now.duration_since(heat.last_read) <= recently
        })
    }

    pub fn take_newly_hot(&mut self) -> Vec<Bytes> {
        std::mem::take(&mut self.newly_hot)
    }

    pub fn let_go(&mut self, key: &[u8]) {
        if let Some(heat) = self.keys.get_mut(key) {
            heat.announced = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_readers_stand_out_of_a_flood_in_fixed_memory() {
        let (mut table, start) = (Table::default(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        for millis in 0..60_000u64 {
            table.record(&millis.to_be_bytes(), 5, true, at(millis));
            if millis % 10 == 0 {
                table.record(b"hot", 5, true, at(millis));
            } else if millis % 50 == 1 {
                table.record(b"unmapped", 5, false, at(millis));
            }
            assert!(table.keys.len() <= CAPACITY);
        }
        let top = table.top(2, at(60_000));
        assert_eq!([&top[0].0, &top[1].0], ["hot", "unmapped"]);
        assert!((490.0..510.0).contains(&top[0].1), "{top:?}");
        assert_eq!(table.take_newly_hot(), ["hot"]);

        let second = Duration::from_secs(1);
        assert!(table.is_hot(b"hot", second, at(60_500)));
        assert!(!table.is_hot(b"hot", second, at(62_000)));
        assert!(table.top(1, at(200_000)).is_empty());
    }
}
