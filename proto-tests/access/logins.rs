//! AUTH and ACLs.

use crate::support::*;

fn guarded_stack() -> Stack {
    let redis = Redis::start(&["--requirepass", "hunter2"]).unwrap();
    Stack::on(Backend::Node(redis), schema(SHOP), PRODUCTS)
}

#[test]
fn the_password_in_the_url_is_not_lent_to_clients() {
    let stack = guarded_stack();
    let (mut client, mut direct) = (stack.connect(), stack.redis.nodes()[0].address().connect());
    for command in [
        "GET product:1",
        "DEL product:1",
        "PING",
        "HELLO 3",
        "AUTH wrong",
        "AUTH nobody x",
        "HELLO 3 AUTH default wrong",
        "NOSUCH",
        "MULTI",
        "SUBSCRIBE x",
        "CLIENT LIST",
    ] {
        assert_eq!(client.error(command), direct.error(command), "{command}");
    }
    assert_eq!(stack.load_count(), 0);

    client.send_raw("AUTH hunter2\r\nPING\r\n");
    assert_eq!([client.read(), client.read()], [OK, "+PONG\r\n"]);
    assert!(client.line("AUTH wrong").is_error());
    assert_eq!(
        client.line("GET product:1"),
        bulk("lamp"),
        "a failed AUTH changes nothing"
    );
    assert_eq!(client.line("RESET"), "+RESET\r\n");
    assert_starts(client.error("GET product:1"), "NOAUTH");

    let replies = client.lines(["HELLO 3 AUTH default hunter2", "GET none"]);
    assert!(replies[0].bytes().starts_with(b"%"), "{replies:?}");
    assert_eq!(replies[1], "_\r\n");
    assert!(!stack.proxy.log().contains("hunter2"));
}

#[test]
fn a_refused_read_causes_no_query() {
    let stack = guarded_stack();
    stack
        .direct("any")
        .line("ACL SETUSER ann on >pw ~product:2 resetchannels &news +@all -@dangerous");
    let mut ann = stack.connect();
    assert_eq!(ann.line("AUTH ann pw"), OK);
    for command in [
        "GET product:1",
        "MGET product:2 product:1",
        "GETEX product:1 EX 9",
        "INCR product:41",
        "WATCH product:1",
        "SUBSCRIBE secret",
        "KEYS *",
        "INFO",
        "CLIENT LIST",
        "CLIENT KILL TYPE normal",
    ] {
        assert_starts(ann.error(command), "NOPERM");
    }
    let replies = ann.lines(["MULTI", "GET product:1", "EXEC"]);
    assert_starts(replies[1].text(), "NOPERM");
    assert_starts(replies[2].text(), "EXECABORT");
    assert_eq!(stack.load_count(), 0);
    assert_eq!(
        ann.line("GET product:2"),
        bulk("desk"),
        "she needs no right to the side key"
    );
}

#[test]
fn a_user_who_may_not_open_a_transaction_has_nothing_run_twice() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    redis
        .connect()
        .line("ACL SETUSER ann on >pw ~* +@all -multi");
    let mut ann = proxy.connect();
    ann.line("AUTH ann pw");
    assert_starts(ann.error("MULTI"), "NOPERM");
    assert_eq!(ann.number("INCR n"), 1);
}

#[test]
fn a_password_set_later_applies_to_new_clients_at_once() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    assert_eq!(proxy.connect().line("SET secret 1"), OK);
    let mut admin = redis.connect();
    admin.line("CONFIG SET requirepass first");
    assert_starts(proxy.connect().error("GET secret"), "NOAUTH");
    assert_eq!(proxy.connect().line("AUTH first"), OK);
    admin.line("CONFIG SET requirepass second");
    let replies = proxy.connect().lines(["AUTH first", "GET secret"]);
    assert_starts(replies[0].text(), "WRONGPASS");
    assert_starts(replies[1].text(), "NOAUTH");
}

#[test]
fn a_subscriber_who_loses_access_is_closed() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut admin = redis.connect();
    admin.line("ACL SETUSER ann on >pw resetchannels &news +@all");
    let mut ann = proxy.connect();
    ann.lines(["AUTH ann pw", "SUBSCRIBE news"]);
    admin.line("ACL SETUSER ann resetchannels");
    assert!(ann.is_closed());
}

#[test]
fn a_stranger_may_send_only_small_requests() {
    let redis = Redis::start(&["--requirepass", "hunter2"]).unwrap();
    let proxy = proxy_for(&redis.url());
    let mut stranger = proxy.connect();
    stranger.send_raw("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$500000000\r\n");
    assert_eq!(
        stranger.read().text(),
        "ERR Protocol error: unauthenticated bulk length"
    );

    let large = "x".repeat(100_000);
    let replies = proxy
        .connect()
        .pipeline([&["AUTH", "hunter2"][..], &["SET", "k", &large]]);
    assert_eq!(replies, [OK, OK]);
}

#[test]
fn a_missing_or_wrong_password_in_the_url_is_named() {
    let redis = Redis::start(&["--requirepass", "hunter2"]).unwrap();
    for login in ["", ":mistyped@"] {
        let proxy = proxy_for(&format!("redis://{login}{}", redis.address()));
        let error = proxy.connect().error("AUTH hunter2");
        assert!(
            error.starts_with("REDISERR") && error.contains("redis.url"),
            "{error}"
        );
        assert!(!proxy.log().contains("mistyped"));
    }
}

#[test]
fn a_client_that_comes_while_redis_is_silent_is_not_let_in_from_memory() {
    let redis = redis();
    let proxy = proxy(&format!(
        "workers = 1\n[redis]\nurl = {:?}\ntimeout = '500ms'",
        redis.url()
    ));
    assert_eq!(proxy.connect().line("SET secret 1"), OK);
    redis.run(["CONFIG", "SET", "requirepass", "pw"]).unwrap();
    redis.freeze().unwrap();
    let mut stranger = proxy.connect();
    assert_starts(stranger.error("PING"), "REDISERR");
    redis.thaw().unwrap();
    eventually("Redis is heard again", || {
        stranger.error("GET secret").starts_with("NOAUTH")
    });
}

#[test]
fn a_subscriber_who_changes_user_subscribes_as_the_new_one() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    redis
        .connect()
        .line("ACL SETUSER ann on >pw resetchannels &public* +@all");
    let mut client = proxy.connect();
    client.lines(["HELLO 3", "SUBSCRIBE public", "AUTH ann pw"]);
    assert_starts(client.error("SUBSCRIBE secret"), "NOPERM");
    assert!(!client.line("SUBSCRIBE public2").is_error());
    assert_eq!(proxy.connect().number("PUBLISH public x"), 1);
}

#[test]
fn many_passwords_do_not_make_many_connections() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    assert!(
        proxy
            .connect()
            .lines((0..300).map(|n| format!("AUTH default {n}")))
            .iter()
            .all(|reply| *reply == OK)
    );
    let connections = || {
        redis
            .info("connected_clients")
            .unwrap()
            .unwrap()
            .parse::<usize>()
            .unwrap()
    };
    assert!(connections() < 100, "{}", connections());
}
