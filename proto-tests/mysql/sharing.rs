//! Who gets the database when there is not enough of it.

use super::*;

const DIGIT: &str = "SELECT MAX(d) FROM digits WHERE d = :d";

#[test]
fn a_locked_table_leaves_connections_for_other_mappings() {
    let schema = schema(NUMBERS);
    let digits = mapping("d:<d>", DIGIT);
    let limits = "max_connections = 2\ntimeout = '2s'\nqueue_timeout = '1s'\n";
    let loading = Loading::on(&schema, &format!("{limits}{}{digits}", by_id("MAX(v)")));
    let mut locker = schema.session().unwrap();
    locker.run("LOCK TABLES t WRITE").unwrap();
    let outcomes = loading.get_all(&["n:1", "n:2", "n:3", "d:1", "d:2", "d:3"]);
    assert_eq!(count(&outcomes[..3], "DB"), 3);
    assert_eq!(outcomes[3..], ["1", "2", "3"]);
}

#[test]
fn background_work_comes_last_and_leaves_connections_free() {
    let schema = schema(NUMBERS);
    let limits = "max_connections = 4\nqueue_timeout = '300ms'\ntimeout = '10s'\n";
    let config = limits.to_owned() + &by_id("MAX(v + SLEEP(0.6))");
    let loading = Loading::on(&schema, &config);
    let outcomes = loading.get_all(&["~n:1", "~n:2", "~n:3"]);
    assert_eq!(outcomes[..2], ["10", "20"]);
    assert_error(&outcomes[2], "DBBUSY", "queue_timeout");
    let outcomes = loading.get_all(&["~n:1", "n:2", "n:3"]);
    assert_error(&outcomes[0], "DBBUSY", "queue_timeout");
    assert_eq!(outcomes[1..], ["20", "30"]);
}

#[test]
fn two_locked_mappings_still_leave_a_connection() {
    let schema = schema(NUMBERS);
    let second = mapping("m:<id>", "SELECT MAX(v) FROM t WHERE id = :id");
    let mappings = by_id("MAX(v)") + &second + &mapping("d:<d>", DIGIT);
    let loading = Loading::on(&schema, &format!("timeout = '30s'\n{mappings}"));
    let mut locker = schema.session().unwrap();
    locker.run("LOCK TABLES t WRITE").unwrap();
    loading.start_all((0..10).flat_map(|id| [format!("n:{id}"), format!("m:{id}")]));
    assert_eq!(loading.loader.health().connections_in_use, 6);
    assert_eq!(loading.get("d:3"), "3");
}

#[test]
fn a_flood_and_background_work_give_up_their_places_in_a_full_queue() {
    let schema = schema(NUMBERS);
    let config = format!("max_queued = 4\n{}{}", by_id("v"), mapping("d:<d>", DIGIT));
    let keys = ["~n:9", "n:1", "n:2", "n:3", "n:4", "d:1", "d:2", "d:3"];
    let outcomes = Loading::on(&schema, &config).get_all(&keys);
    let refused = |outcome: &String| outcome.contains("max_queued");
    let served: Vec<_> = outcomes.iter().filter(|it| !refused(it)).collect();
    assert_eq!(served, ["10", "20", "1", "2"]);
}

#[test]
fn what_the_rate_cannot_serve_in_time_never_waits() {
    let schema = schema(NUMBERS);
    let limits = "max_queries_per_second = 1\nqueue_timeout = '30s'\n";
    let loading = Loading::on(&schema, &(limits.to_owned() + &by_id("MAX(v)")));
    loading.start_all(numbered(0..100));
    assert!((25..=31).contains(&loading.loader.health().queued));
}

#[test]
fn what_a_slow_database_cannot_serve_in_time_is_refused_early() {
    let schema = schema(NUMBERS);
    let limits = "max_connections = 2\nqueue_timeout = '2s'\n";
    let config = limits.to_owned() + &by_id("MAX(v + SLEEP(0.1))");
    let outcomes = Loading::on(&schema, &config).get_all(&numbered(0..500));
    assert_eq!(outcomes[1], "10");
    for outcome in &outcomes[100..] {
        assert_error(outcome, "DBBUSY", "more loads are waiting than can");
    }
}
