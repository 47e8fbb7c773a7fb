use levee::mysql::BreakerState::{Closed, Open, Recovering};

use super::*;

const OPEN: &str = "the circuit breaker is open: ";

impl Loading {
    /// Reads new keys until one is refused, and returns that refusal.
    fn until_open(&self) -> String {
        let mut outcomes = (0..20).map(|id| self.get(&format!("n:{id}")));
        (outcomes.find(|it| it.contains(OPEN))).expect("the breaker stayed closed")
    }
}

fn digits() -> String {
    mapping("d:<d>", "SELECT d FROM digits WHERE d = :d")
}

#[test]
fn a_dead_or_frozen_database_opens_it_for_all_and_load_returns_gradually() {
    let database = Database::start(&[]).unwrap();
    let schema = database.create_schema("shop").unwrap();
    schema.run(NUMBERS).unwrap();
    let config = format!("timeout = '500ms'\n{}{}", by_id("MAX(v)"), digits());
    let loading = Loading::on(&schema, &config);

    database.freeze().unwrap();
    assert_error(&loading.until_open(), "DBBUSY", "did not answer within");
    assert_error(&loading.get("d:1"), "DBBUSY", OPEN);
    database.thaw().unwrap();
    loading.until("n:1", "10");
    assert_eq!(loading.loader.health().database, Recovering);
    eventually("it closes", || {
        loading.get("n:1");
        loading.loader.health().breaker() == Closed
    });

    database.kill();
    assert_error(&loading.until_open(), "DBBUSY", "cannot connect");
    assert_eq!(loading.loader.health().database, Open);
    database.restart().unwrap();
    loading.idle(Duration::from_secs(1));
    let mut locker = schema.session().unwrap();
    locker.run("LOCK TABLES t WRITE").unwrap();
    loading.start_all(numbered(0..20));
    let health = loading.loader.health();
    assert!(health.connections_in_use <= 2, "{health:?}");
    assert_eq!(health.connections_in_use + health.queued, 20, "{health:?}");
}

#[test]
fn a_broken_mapping_opens_only_its_own() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &(by_id("v") + &digits()));
    schema.run("RENAME TABLE t TO gone").unwrap();
    assert_error(&loading.until_open(), "DBBUSY", "doesn't exist");
    let health = loading.loader.health();
    assert_eq!(health.mappings, [Open, Closed]);
    assert_eq!(health.database, Closed);
    assert_eq!(loading.get("d:3"), "3");
    schema.run("RENAME TABLE gone TO t").unwrap();
    loading.until("n:1", "10");
}

#[test]
fn an_opening_turns_away_the_loads_that_wait() {
    let schema = schema(NUMBERS);
    let limits = "timeout = '500ms'\nqueue_timeout = '60s'\n";
    let loading = Loading::on(&schema, &(limits.to_owned() + &by_id("MAX(v + SLEEP(2))")));
    let outcomes = loading.get_all(&numbered(0..200));
    assert_error(&outcomes[0], "DBERR", "n:<id>");
    for outcome in &outcomes[20..] {
        assert_error(outcome, "DBBUSY", OPEN);
    }
}

#[test]
fn slow_answers_are_served_but_open_it_if_so_set() {
    let schema = schema(NUMBERS);
    let config = format!("slow_query = '20ms'\n{}", by_id("v + SLEEP(0.03)"));
    let loading = Loading::on(&schema, &config);
    assert_eq!(loading.get("n:100"), "1000");
    assert_error(&loading.until_open(), "DBBUSY", "mysql.slow_query");
}

#[test]
fn bad_keys_do_not_open_it() {
    let schema = schema(NUMBERS);
    let traps = "IF(id >= 100, v * 9223372036854775807, v + SLEEP(id = 7)) AS v";
    let loading = Loading::on(&schema, &format!("timeout = '300ms'\n{}", by_id(traps)));
    for _ in 0..8 {
        assert_error(&loading.get("n:7"), "DBERR", "n:<id>");
        assert_eq!(loading.loader.health().breaker(), Closed);
    }
    for id in 100..108 {
        assert_error(&loading.get(&format!("n:{id}")), "DBERR", "out of range");
    }
}

#[test]
fn a_cold_start_is_neither_refused_nor_opens_it() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &by_id("v"));
    assert_eq!(count(&loading.get_all(&numbered(0..10_000)), "DB"), 0);
    assert_eq!(loading.loader.health().breaker(), Closed);
}
