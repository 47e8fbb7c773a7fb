//! How many queries can still get their turn within the queue's timeout.
//!
//! Refusing a load that could have been served is worse than refusing one late, so every estimate
//! errs toward room.

use std::time::Duration;

use tokio::time::Instant;

use super::limits::Limits;

/// The quickest of this many queries stands for the next ones; a few slow ones say little.
const SAMPLES: usize = 8;

pub struct Forecast {
    /// Of the latest queries, and zero where there is none yet.
    durations: [Duration; SAMPLES],
    sampled: Instant,
    /// Since when turns are being counted.
    counting_since: Instant,
    turns: usize,
    /// The turns in the last half of a timeout throughout which loads were waiting.
    turns_under_backlog: Option<usize>,
}

impl Forecast {
    pub fn new(now: Instant) -> Self {
        Self {
            durations: Default::default(),
            sampled: now,
            counting_since: now,
            turns: 0,
            turns_under_backlog: None,
        }
    }

    /// Notes that a load has entered an empty lane.
    pub fn begin_backlog(&mut self, now: Instant) {
        (self.counting_since, self.turns, self.turns_under_backlog) = (now, 0, None);
    }

    pub fn count_turn(&mut self) {
        self.turns += 1;
    }

    pub fn sample(&mut self, duration: Duration, now: Instant) {
        self.durations.rotate_right(1);
        self.durations[0] = duration;
        self.sampled = now;
    }

    /// For a lane in which loads have been waiting since [`Self::begin_backlog`].
    pub fn room(&mut self, limits: &Limits, now: Instant) -> usize {
        let timeout = limits.queue_timeout;
        let counted = now - self.counting_since;
        if counted >= timeout / 2 {
            let turns = self.turns as f64 * (timeout / 2).div_duration_f64(counted);
            self.begin_backlog(now);
            self.turns_under_backlog = Some(turns as usize);
        }
        if now > self.sampled + timeout + limits.timeout {
            self.durations = Default::default();
        }
        let quickest = self.durations.into_iter().min().unwrap_or_default();
        let by_rate = limits.burst as f64 + limits.rate as f64 * timeout.as_secs_f64();
        let by_speed = limits.share as f64 * (1.0 + timeout.div_duration_f64(quickest));
        // This one includes what other mappings take. It aims at three quarters of the timeout,
        // so that the loads that it admits are served even if the pace drops a little.
        let by_pace = (self.turns_under_backlog).map_or(usize::MAX, |it| limits.share + it * 3 / 2);
        by_pace.min(by_rate.min(by_speed) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const LIMITS: Limits = Limits {
        connections: 8,
        share: 6,
        capacity: 100,
        rate: 1000,
        burst: 100,
        timeout: Duration::from_secs(2),
        queue_timeout: Duration::from_secs(2),
    };

    #[test]
    fn only_steady_and_recent_slowness_takes_room() {
        let now = Instant::now();
        let mut forecast = Forecast::new(now);
        for _ in 0..SAMPLES {
            assert_eq!(forecast.room(&LIMITS, now), 2100);
            forecast.sample(SECOND / 2, now);
        }
        assert_eq!(forecast.room(&LIMITS, now), 30);
        forecast.begin_backlog(now + 5 * SECOND);
        assert_eq!(forecast.room(&LIMITS, now + 5 * SECOND), 2100);
    }

    #[test]
    fn a_lasting_backlog_is_held_to_its_measured_pace() {
        let now = Instant::now();
        let mut forecast = Forecast::new(now);
        (0..100).for_each(|_| forecast.count_turn());
        assert_eq!(forecast.room(&LIMITS, now + SECOND / 2), 2100);
        assert_eq!(forecast.room(&LIMITS, now + SECOND), 156);
        assert_eq!(forecast.room(&LIMITS, now + 2 * SECOND), 6);
        forecast.begin_backlog(now + 2 * SECOND);
        assert_eq!(forecast.room(&LIMITS, now + 2 * SECOND), 2100);
    }
}
