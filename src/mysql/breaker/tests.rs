use super::BreakerState::*;
use super::*;

/// A breaker on a virtual clock.
struct Bench {
    breaker: Breaker,
    now: Instant,
}

impl Bench {
    fn new() -> Self {
        let now = Instant::now();
        let breaker = Breaker::new(Duration::from_secs(2), now);
        Self { breaker, now }
    }

    fn opened() -> Self {
        let mut bench = Self::new();
        (0..FAILURES_TO_OPEN).for_each(|_| bench.fail(&[]));
        assert_eq!(bench.state(), Open);
        bench
    }

    fn wait(&mut self, milliseconds: u64) {
        self.now += Duration::from_millis(milliseconds);
    }

    fn state(&mut self) -> BreakerState {
        self.breaker.state(self.now)
    }

    fn passes(&mut self) -> bool {
        let passes = self.breaker.refusal(self.now).is_none();
        if passes {
            self.breaker.admit(self.now);
        }
        passes
    }

    fn succeed(&mut self) {
        self.breaker.succeed(self.now, self.now);
    }

    fn fail(&mut self, keys: &[u64]) {
        self.breaker.fail(failure(keys), self.now, self.now);
    }
}

fn failure(keys: &[u64]) -> Failure {
    Failure {
        cause: "down".into(),
        suspects: keys.iter().copied().collect(),
    }
}

#[test]
fn scattered_failures_never_add_up() {
    let mut bench = Bench::new();
    for _ in 0..100 {
        (0..4).for_each(|_| bench.fail(&[]));
        assert_eq!(bench.state(), Closed);
        (0..4).for_each(|_| bench.succeed());
    }
}

#[test]
fn successes_in_the_past_do_not_delay_the_opening() {
    let mut bench = Bench::new();
    (0..1000).for_each(|_| bench.succeed());
    for key in 0..5 {
        bench.fail(&[key]);
    }
    assert_eq!(bench.breaker.refusal(bench.now).as_deref(), Some("down"));
}

#[test]
fn one_key_counts_once_whatever_its_company() {
    let mut bench = Bench::new();
    (1..100).for_each(|other| bench.fail(&[0, other]));
    assert_eq!(bench.state(), Closed);
}

#[test]
fn while_open_it_passes_four_probes_a_second_or_one_if_they_hang() {
    for (they_hang, expected) in [(false, 40), (true, 10)] {
        let (mut bench, mut probes) = (Bench::opened(), 0);
        for _ in 0..10_000 {
            bench.wait(1);
            let passes = bench.passes();
            probes += usize::from(passes);
            if passes && !they_hang {
                bench.fail(&[]);
            }
        }
        assert_eq!((probes, bench.state()), (expected, Open));
    }
}

#[test]
fn load_comes_back_in_steps_that_each_take_time_and_a_success() {
    let mut bench = Bench::opened();
    bench.wait(250);
    assert!(bench.passes());
    bench.succeed();
    for allowed in 1..8 {
        (0..100).for_each(|_| bench.succeed());
        bench.wait(150);
        assert!(bench.passes());
        assert_eq!(bench.breaker.allowance(8, bench.now), allowed);
        bench.succeed();
    }
    assert_eq!(bench.state(), Closed);
}

#[test]
fn with_nobody_asking_it_lapses_but_stays_wary() {
    let mut bench = Bench::opened();
    bench.wait(1000);
    assert!(bench.passes() && bench.passes());
    assert_eq!(bench.breaker.allowance(8, bench.now), 1);
    bench.fail(&[]);
    assert_eq!(bench.state(), Open);
    bench.wait(60_000);
    assert_eq!(bench.state(), Closed);
}

#[test]
fn queries_from_before_a_change_are_old_news() {
    let mut bench = Bench::opened();
    let sent = bench.now - Duration::from_millis(1);
    bench.breaker.succeed(sent, bench.now);
    assert_eq!(bench.state(), Open);
    bench.wait(250);
    bench.succeed();
    for _ in 0..8 {
        bench.breaker.fail(failure(&[]), sent, bench.now);
    }
    assert_eq!(bench.state(), Recovering);
}
