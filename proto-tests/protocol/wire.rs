//! Bytes in, bytes out.

use std::io::Write;
use std::net::Shutdown;
use std::process::{Command, Stdio};
use std::thread;

use crate::support::*;

#[test]
fn a_request_may_arrive_byte_by_byte() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    for byte in b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\n\r\n*$\r\nGET k\r\n" {
        client.send_raw([*byte]);
        thread::yield_now();
    }
    assert_eq!([client.read(), client.read()], [OK, &bulk("\r\n*$")]);
}

#[test]
fn a_reply_may_arrive_byte_by_byte() {
    let redis = redis();
    let bytewise = relay(&redis, |bytes, proxy| {
        bytes.chunks(1).try_for_each(|byte| proxy.write_all(byte))
    });
    let proxy = proxy_for(&bytewise);
    let script = [
        "HELLO 3",
        "HSET h a 1",
        "HGETALL h",
        "EVAL return{1,{'x',{false}}} 0",
        "GET none",
    ];
    let through = proxy.connect().lines(script);
    redis.run(["FLUSHALL"]).unwrap();
    assert_eq!(through[1..], redis.connect().lines(script)[1..]);
}

#[test]
fn deep_nesting_and_a_100_mb_value_pass_exactly() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    let nested = [
        "EVAL",
        "local t = 7 for i = 1, 1000 do t = {t} end return t",
        "0",
    ];
    assert_eq!(client.call(nested), "*1\r\n".repeat(1000) + ":7\r\n");

    let value = "0123456\r\n$".repeat(10_000_000);
    assert_eq!(client.call(["SET", "big", &value]), OK);
    assert!(client.line("GET big") == bulk(&value));
}

#[test]
fn refusals_are_in_redis_own_words_and_leave_the_connection_open() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let (mut client, mut direct) = (proxy.connect(), cluster.node_for("a").unwrap().connect());
    for command in [
        "GET",
        "GET a b",
        "NOSUCH a b",
        "CONFIG NOSUCH",
        "MSET a 1 a",
        "SELECT x",
        "HELLO 9",
        "EXEC",
        "EVAL return 5 a",
    ] {
        assert_eq!(client.error(command), direct.error(command));
    }
    assert_starts(
        client.error("MSET a 1 b 2 c"),
        "ERR wrong number of arguments for",
    );
    client.send_raw("SET a \"two words\"\r\n\r\nget a\n");
    assert_eq!([client.read(), client.read()], [OK, &bulk("two words")]);
}

#[test]
fn a_protocol_error_ends_only_that_client_after_its_earlier_replies() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let (mut bad, mut good) = (proxy.connect(), proxy.connect());
    assert_eq!(good.number("INCR n"), 1);
    bad.send_raw("INCR n\r\n*1\r\n$+4\r\nPING\r\nINCR n\r\n");
    assert_eq!(
        [bad.read(), bad.read()],
        [&integer(2), "-ERR Protocol error: invalid bulk length\r\n"]
    );
    assert!(bad.is_closed());
    assert_eq!(good.number("INCR n"), 3);
}

#[test]
fn a_client_that_half_closes_gets_all_its_replies() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    client.send_raw("INCR n\r\n".repeat(5000) + "RPUSH q x\r\nBLPOP q 0\r\nDBSIZE\r\n");
    client.stream().shutdown(Shutdown::Write).unwrap();
    for expected in (1..=5000).chain([1]) {
        assert_eq!(client.read(), integer(expected));
    }
    assert_eq!(
        [client.read(), client.read()],
        [array([bulk("q"), bulk("x")]), integer(1)]
    );
    assert!(client.is_closed());
}

#[test]
fn redis_cli_pipe_works() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let cli =
        levee::sandbox::find_program("LEVEE_REDIS_CLI", &["redis-cli", "valkey-cli"]).unwrap();
    let mut pipe = Command::new(cli);
    pipe.args(["-p", &proxy.address().port().to_string(), "--pipe"]);
    let mut pipe = pipe
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let commands: String = (0..1000).map(|n| format!("SET key{n} {n}\r\n")).collect();
    pipe.stdin
        .take()
        .unwrap()
        .write_all(commands.as_bytes())
        .unwrap();
    let report = String::from_utf8(pipe.wait_with_output().unwrap().stdout).unwrap();
    assert!(report.contains("errors: 0, replies: 1000"), "{report}");
    assert_eq!(proxy.connect().number("DBSIZE"), 1000);
}

#[test]
fn an_http_request_is_closed_before_any_line_runs() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    for method in ["GET", "POST", "PUT", "OPTIONS"] {
        let mut browser = proxy.connect();
        browser.send_raw(format!(
            "{method} / HTTP/1.1\r\nSET early 1\r\nHost: localhost\r\n\r\nSET late 1\r\n"
        ));
        assert!(browser.is_closed());
    }
    assert_eq!(proxy.connect().number("DBSIZE"), 0);
}

#[test]
fn commands_split_across_slots_or_are_refused_whole() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    assert_eq!(client.line("MSET a 1 b 2 c 3 a 4"), OK);
    assert_eq!(
        client.line("MGET c a none b a"),
        array([&bulk(3), &bulk(4), NIL, &bulk(2), &bulk(4)])
    );
    assert_eq!(
        client.lines(["EXISTS a b a none", "TOUCH a c none"]),
        [integer(3), integer(2)]
    );
    for command in [
        "RENAME a b",
        "MSETNX x 1 y 2",
        "BLPOP a b 1",
        "WATCH a b",
        "EVAL return 2 a b",
        "SORT a STORE b",
    ] {
        assert_starts(client.error(command), "CROSSSLOT");
    }
    assert_starts(
        client.lines(["MULTI", "DEL a", "DEL b", "EXEC"])[3].text(),
        "CROSSSLOT",
    );
    assert_eq!(
        client.lines(["UNLINK a none", "DEL b c a", "DBSIZE"]),
        [integer(1), integer(2), integer(0)]
    );
}
