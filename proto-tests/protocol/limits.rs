//! Clients that write far ahead of what they read.

use std::fs;

use crate::support::*;

fn resident_megabytes(proxy: &Proxy, field: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", proxy.pid())).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    line.split_whitespace()
        .next()
        .unwrap()
        .parse::<usize>()
        .unwrap()
        / 1024
}

#[test]
fn a_million_commands_may_be_written_before_one_reply_is_read() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    client.send_raw("*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n".repeat(1_000_000));
    eventually("all have run", || {
        redis.connect().line("GET n") == bulk(1_000_000)
    });
    for expected in 1..=1_000_000 {
        assert_eq!(client.read(), integer(expected));
    }
}

#[test]
fn a_client_that_never_reads_is_bounded_and_its_memory_returned() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let (mut greedy, mut other) = (proxy.connect(), proxy.connect());
    other.call(["SET", "big", &"x".repeat(1 << 20)]);
    greedy.send_raw("GET big\r\n".repeat(5000));
    eventually("it reaches its limit", || {
        resident_megabytes(&proxy, "VmRSS:") > 256
    });
    eventually("it is closed", || {
        assert_eq!(other.line("STRLEN big"), integer(1 << 20));
        other.info("connected_clients") == "1"
    });
    let peak = resident_megabytes(&proxy, "VmHWM:");
    assert!(peak < 600, "{peak} MB");
    eventually("the memory is returned", || {
        resident_megabytes(&proxy, "VmRSS:") < 100
    });
}

#[test]
fn a_client_that_reads_gets_more_than_the_limit() {
    let redis = redis();
    let proxy = proxy(&format!(
        "[redis]\nurl = {:?}\n[clients]\nmax_unread = '8MiB'",
        redis.url()
    ));
    let mut client = proxy.connect();
    let value = "x".repeat(100_000);
    client.call(["SET", "big", &value]);
    client.send_raw("GET big\r\n".repeat(2000));
    assert!((0..2000).all(|_| client.read() == bulk(&value)));
}

#[test]
fn a_request_past_redis_limit_costs_no_other_client_its_connection() {
    let redis = Redis::start(&["--proto-max-bulk-len", "1mb"]).unwrap();
    let proxy = proxy_for(&redis.url());
    let mut other = proxy.connect();
    let link = ["EVAL", "return 1", "0"];
    other.call(link);
    let links = || {
        redis
            .run(["CLIENT", "LIST"])
            .unwrap()
            .text()
            .matches("cmd=eval")
            .count()
    };
    assert!(
        proxy
            .connect()
            .call(["SET", "big", &"x".repeat(2 << 20)])
            .is_error()
    );
    assert_eq!(links(), 1);
}

#[test]
fn the_replies_to_a_closed_client_are_not_kept() {
    let redis = redis();
    let proxy = proxy(&format!(
        "workers = 1\n[redis]\nurl = {:?}\n[clients]\nmax_unread = '16MiB'",
        redis.url()
    ));
    let mut greedy = proxy.connect();
    greedy.call(["SET", "big", &"x".repeat(200_000)]);
    greedy.lines(["PING"; 3000]);
    greedy.send_raw("GET big\r\n".repeat(2048));
    eventually("it is closed", || {
        proxy.connect().info("connected_clients") == "1"
    });
    let peak = resident_megabytes(&proxy, "VmHWM:");
    assert!(peak < 200, "{peak} MB");
}
