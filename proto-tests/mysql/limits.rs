use std::time::Instant;

use super::*;

#[test]
fn a_slow_query_ends_on_the_server_too() {
    let schema = schema(NUMBERS);
    let endless = "SELECT SUM(a.v ^ b.v ^ c.v ^ t.v) FROM t, t a, t b, t c WHERE t.id = :id";
    let config = format!("timeout = '500ms'\n{}", mapping("slow:<id>", endless));
    let loading = Loading::on(&schema, &(config + &by_id("v")));
    let outcomes = loading.get_all(&["slow:1", "n:1"]);
    assert_error(&outcomes[0], "DBERR", "slow:<id>");
    assert_eq!(outcomes[1], "10");
    eventually("the query ends", || {
        connections(&schema, "command = 'Execute'").is_empty()
    });
}

#[test]
fn batches_shrink_until_they_fit_the_timeout() {
    let schema = schema(NUMBERS);
    let config = format!("timeout = '1s'\n{}", by_id("v + SLEEP(0.02)"));
    let loading = Loading::on(&schema, &config);
    assert_eq!(count(&loading.get_all(&numbered(0..64)), "DBERR"), 64);
    assert_eq!(count(&loading.get_all(&numbered(0..64)), "DB"), 0);
}

#[test]
fn a_full_queue_refuses_at_once() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &format!("max_queued = 2\n{}", by_id("v")));
    let outcomes = loading.get_all(&numbered(1..4));
    assert_eq!(outcomes[..2], ["10", "20"]);
    assert_error(&outcomes[2], "DBBUSY", "max_queued");
    assert_eq!(loading.get("n:3"), "30");
}

#[test]
fn connections_are_bounded_and_so_is_the_wait_for_one() {
    let schema = schema(NUMBERS);
    let limits = "max_connections = 2\nqueue_timeout = '300ms'\ntimeout = '10s'\n";
    let loading = Loading::on(
        &schema,
        &(limits.to_owned() + &by_id("MAX(v + SLEEP(0.6))")),
    );
    let outcomes = loading.get_all(&numbered(1..9));
    assert_eq!(outcomes[..2], ["10", "20"]);
    assert_eq!(count(&outcomes, "DBBUSY mapping n:<id>"), 6);
    assert_eq!(schema.load_count().unwrap(), 2);
    assert_eq!(connections(&schema, "TRUE").len(), 2 + 1);
}

#[test]
fn queries_keep_to_the_rate_and_mappings_take_turns() {
    let schema = schema(NUMBERS);
    let digits = mapping("d:<d>", "SELECT d FROM digits WHERE d = :d");
    let limits = "max_queries_per_second = 20\nqueue_timeout = '1s'\n";
    let loading = Loading::on(&schema, &format!("{limits}{}{digits}", by_id("MAX(v)")));
    let mut keys = numbered(0..200);
    keys.push("d:3".into());
    let started = Instant::now();
    let outcomes = loading.get_all(&keys);
    let allowed = 2 + (20.0 * started.elapsed().as_secs_f64()) as usize;
    let queries = schema.load_count().unwrap();
    assert!(queries <= allowed, "{queries} of {allowed}");
    assert_eq!(count(&outcomes, "DBBUSY"), keys.len() - queries);
    assert_eq!(outcomes[200], "3");
}

#[test]
fn a_server_with_no_more_connections_is_served_by_the_open_ones() {
    let schema = schema(NUMBERS);
    let user = schema.name();
    let limit = format!("ALTER USER {user}@'127.0.0.1' WITH MAX_USER_CONNECTIONS 2");
    schema.run(&limit).unwrap();
    let config = format!("queue_timeout = '20s'\n{}", by_id("MAX(v)"));
    let outcomes = Loading::on(&schema, &config).get_all(&numbered(0..50));
    assert_eq!(count(&outcomes, "DB"), 0, "{outcomes:?}");
}

#[test]
fn only_a_value_that_is_too_large_by_itself_fails() {
    let schema = schema(NUMBERS);
    let config = format!("max_value_size = '1000B'\n{}", by_id("REPEAT('x', id)"));
    let outcomes = Loading::on(&schema, &config).get_all(&["n:999", "n:1001", "n:1000"]);
    assert_eq!([outcomes[0].len(), outcomes[2].len()], [999, 1000]);
    assert_error(&outcomes[1], "DBERR", "max_value_size");
}
