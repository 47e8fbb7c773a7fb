//! Keys that are read often.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::*;

fn with_ttl(ttl: &str, more: &str) -> String {
    format!("{}jitter = '0s'\n{more}", PRODUCTS.replace("1h", ttl))
}

/// Reads a hundred times a second, and hands each reply to `check` until that returns false.
#[track_caller]
fn keep_reading(clients: &mut [Connection], mut check: impl FnMut(Reply) -> bool) {
    let deadline = Instant::now() + levee::sandbox::PATIENCE * 2;
    while clients
        .iter_mut()
        .all(|client| check(client.line("GET product:1")))
    {
        assert!(Instant::now() < deadline, "it never came to an end");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn hotkeys_ranks_reads_for_admins() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    client.lines(["ACL SETUSER ann on >pw ~public* +@all -@admin"]);
    let mut ann = proxy.connect();
    ann.line("AUTH ann pw");
    for _ in 0..100 {
        client.lines([
            "GET first",
            "GET first",
            "HGET first x",
            "GET first",
            "LLEN second",
            "SET written 1",
            "SET written 1",
        ]);
        ann.lines(["GET refused"; 5]);
    }
    let ranking = client.line("LEVEE HOTKEYS").value();
    let keys = Vec::from_iter(ranking.items().iter().map(|pair| pair.items()[0].text()));
    assert_eq!(keys, ["first", "second"]);
    assert_eq!(client.line("LEVEE HOTKEYS 1").value().items().len(), 1);
    assert_starts(ann.error("LEVEE HOTKEYS"), "NOPERM");
}

#[test]
fn a_hot_key_is_reloaded_once_per_life_and_no_reader_misses() {
    let seconds = std::env::var("LEVEE_HOT_KEY_SECONDS").map_or(7, |text| text.parse().unwrap());
    let stack = Stack::on_cluster(SHOP, &with_ttl("2s", ""));
    let other = stack.another_proxy();
    let mut clients = [stack.connect(), other.connect()];
    let start = Instant::now();
    keep_reading(&mut clients, |reply| {
        assert_eq!(reply, bulk("lamp"));
        start.elapsed().as_secs() < seconds
    });
    assert_eq!(
        clients.each_mut().map(|client| client.counter("misses")),
        [1, 0]
    );
    let lives = start.elapsed().as_secs_f64() / (2.0 - 2.0 / 3.0);
    assert!(
        stack.load_count() as f64 <= lives + 2.0,
        "{} queries",
        stack.load_count()
    );

    stack.sql("UPDATE products SET name = 'new' WHERE id = 1");
    keep_reading(&mut clients, |reply| reply != bulk("new"));
    let mut direct = stack.direct("product:1");
    eventually("it expires once nobody reads it", || {
        direct.number("EXISTS product:1") == 0
    });
}

#[test]
fn a_refresh_lets_the_application_own_value_live_out_its_time() {
    let stack = Stack::on_node(SHOP, &with_ttl("9s", ""));
    let mut clients = [stack.connect()];
    clients[0].lines(["GET product:1"; 20]);
    let written = Instant::now();
    clients[0].line("SET product:1 mine PX 2900");
    keep_reading(&mut clients, |reply| reply == bulk("mine"));
    assert!(
        written.elapsed() > Duration::from_millis(2800),
        "{:?}",
        written.elapsed()
    );
}

#[test]
fn an_overtaken_refresh_is_not_stored() {
    for write in ["SET product:1 mine", "APPEND product:1 s"] {
        let stack = Stack::on_node(SHOP, &GATED_PRODUCTS.replace("1h", "60s"));
        let mut client = stack.connect();
        client.line("GET product:1");
        let mut gate = Gate::close(&stack);
        client.line("PEXPIRE product:1 4900");
        client.lines(["GET product:1"; 20]);
        gate.await_load();
        client.lines([write, "PERSIST product:1"]);
        let written = client.line("GET product:1");
        gate.open();
        eventually("the refresh has ended", || client.number("DBSIZE") == 1);
        assert!(client.stays_silent_for(Duration::from_millis(200)));
        assert_eq!(client.line("GET product:1"), written);
        assert_eq!(client.counter("refreshes"), 0);
    }
}

#[test]
fn stale_if_error_keeps_a_hot_value_for_the_stated_time_only() {
    let stack = Stack::on_node(SHOP, &with_ttl("1500ms", "stale_if_error = '2s'"));
    let mut clients = [stack.connect()];
    let loaded = Instant::now();
    clients[0].lines(["GET product:1"; 20]);
    stack.sql("RENAME TABLE products TO away");
    keep_reading(&mut clients, |reply| reply == bulk("lamp"));
    assert!(
        loaded.elapsed() >= Duration::from_millis(3400),
        "{:?}",
        loaded.elapsed()
    );
    assert_starts(clients[0].error("GET product:1"), "DB");

    stack.sql("RENAME TABLE away TO products");
    keep_reading(&mut clients, |reply| reply != bulk("lamp"));
    let refreshes = clients[0].counter("refreshes");
    let mut watcher = stack.connect();
    keep_reading(&mut clients, |_| watcher.counter("refreshes") == refreshes);
    assert!(
        clients[0].number("PTTL product:1") <= 1500,
        "a good refresh takes the reprieve back"
    );
}

#[test]
fn a_schedule_refreshes_keys_that_never_expire() {
    let total = "[[mapping]]\nkey = 'total'\nsql = 'SELECT COUNT(*) FROM products'\nttl = 'never'\nrefresh_every = '300ms'";
    let stack = Stack::on_cluster(
        SHOP,
        &format!(
            "{}refresh_every = '300ms'\n{total}",
            PRODUCTS.replace("1h", "never")
        ),
    );
    let mut client = stack.connect();
    client.line("MGET product:1 product:2");
    assert_eq!(client.number("TTL product:1"), -1);
    stack.sql("UPDATE products SET name = 'new' WHERE id = 1; DELETE FROM products WHERE id = 2");
    for (key, expected) in [
        ("product:1", bulk("new")),
        ("product:2", NIL.into()),
        ("total", bulk(3)),
    ] {
        let mut direct = stack.direct(key);
        eventually("it is refreshed unread", || {
            direct.call(["GET", key]) == expected
        });
    }
    assert_eq!(client.number("TTL product:1"), -1);
}

#[test]
fn max_keys_keeps_the_most_recently_read() {
    let rows = Vec::from_iter((100..200).map(|id| format!("({id}, 'row')"))).join(",");
    let stack = Stack::on_cluster(
        &format!("{SHOP} INSERT INTO products VALUES {rows}"),
        &format!("{PRODUCTS}max_keys = 30\nrefresh_ahead = false"),
    );
    let mut client = stack.connect();
    client.line("SET product:2 mine");
    for first in (100..200).step_by(10) {
        client.lines(
            (first..first + 10)
                .chain([1, 2])
                .map(|id| format!("GET product:{id}")),
        );
        assert!(client.stays_silent_for(Duration::from_millis(150)));
    }
    eventually("the rest are dropped", || {
        client.line("KEYS product:*").value().items().len() == 31
    });
    assert_eq!(
        client.number("EXISTS product:1 product:2 product:199 product:190"),
        4
    );
    assert_eq!(client.counter("misses"), 101, "product:1 never fell out");
}

#[test]
fn a_refresh_that_waits_with_its_row_yields_to_any_change() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let (mut client, mut direct) = (stack.connect(), stack.direct("any"));
    for (id, change, expected) in [
        (1, "EXPIRE product:1 3600", "mine"),
        (9, "PERSIST product:9", "mine"),
        (2, "DEL product:2", "new"),
    ] {
        let get = format!("GET product:{id}");
        client.line(&format!("SET product:{id} mine PX 2500"));
        client.lines([&get; 20]);
        let mut is_parked = || {
            let side_keys = direct.line("KEYS __levee:*").value();
            side_keys
                .items()
                .iter()
                .any(|key| direct.call(["GET", &key.text()]).text().starts_with('P'))
        };
        eventually("the refresh has its row", &mut is_parked);
        stack.sql(&format!("UPDATE products SET name = 'new' WHERE id = {id}"));
        stack.direct("any").line(change);
        eventually("the refresh has ended", || !is_parked());
        assert_eq!(client.line(&get), bulk(expected), "{change}");
    }
}
