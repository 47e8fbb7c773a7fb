//! Excess load is refused with a clear error.

use crate::support::*;

fn limited(redis: &Redis, settings: &str) -> Proxy {
    proxy(&format!(
        "workers = 1\n[redis]\nurl = {:?}\n{settings}",
        redis.url()
    ))
}

#[test]
fn requests_past_the_bound_for_a_node_are_not_sent() {
    let redis = redis();
    let proxy = limited(&redis, "max_in_flight = 10");
    let mut client = proxy.connect();
    let replies = client.lines(["INCR n"; 50]);
    let (refused, run): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.is_error());
    assert_starts(refused[0].text(), "REDISBUSY too many requests are waiting");
    assert_eq!(client.line("GET n"), bulk(run.len()));
    assert_eq!(client.counter("shed_requests"), refused.len());
}

#[test]
fn the_rate_toward_redis_can_be_limited() {
    let redis = redis();
    let proxy = limited(&redis, "max_requests_per_second = 20");
    let mut client = proxy.connect();
    let replies = client.lines(["INCR n"; 2000]);
    assert_eq!(replies[19], integer(20));
    let run = replies.iter().filter(|reply| !reply.is_error()).count();
    assert!(run < 200, "{run}");
    assert!(replies.iter().any(|reply| {
        reply
            .text()
            .starts_with("REDISBUSY redis.max_requests_per_second")
    }));
    eventually("there is room again", || client.line("GET n") == bulk(run));
}

#[test]
fn one_client_too_many_is_told_so() {
    let redis = redis();
    let proxy = limited(&redis, "[clients]\nmax_clients = 2");
    let mut served = [proxy.connect(), proxy.connect()];
    assert!(served.iter_mut().all(|client| client.line("SET a 1") == OK));
    let mut extra = proxy.connect();
    assert_eq!(extra.read().text(), "ERR max number of clients reached");
    assert!(extra.is_closed());
    drop(served);
    eventually("there is room again", || {
        proxy
            .connect()
            .0
            .call(["SET", "a", "1"])
            .is_ok_and(|reply| reply == OK)
    });
}

#[test]
fn past_the_total_the_largest_holder_is_closed() {
    let redis = redis();
    let proxy = limited(&redis, "[clients]\nmax_buffered = '32MiB'");
    let start = |megabytes: usize| {
        let mut client = proxy.connect();
        let size = megabytes << 20;
        client.send_raw(format!(
            "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n${size}\r\n{}",
            "x".repeat(size)
        ));
        client
    };
    let (mut large, mut small) = (start(24), start(12));
    assert!(large.is_closed());
    small.send_raw("\r\n");
    assert_eq!(small.read(), OK);
}
