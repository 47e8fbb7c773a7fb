//! Keys that the application fills itself.

use std::collections::HashSet;
use std::time::Duration;

use crate::support::*;

fn guarding(url: &str, more: &str) -> Proxy {
    proxy(&format!(
        "[redis]\nurl = {url:?}\n[[mapping]]\nkey = 'page:<path>'\n{more}"
    ))
}

#[test]
fn one_reader_gets_nil_and_the_rest_get_what_it_stores() {
    let cluster = cluster();
    let proxies = [(); 2].map(|()| guarding(&cluster.url(), "wait = '50s'"));
    let mut first = proxies[0].connect();
    for version in ["one", "two"] {
        assert_eq!(first.line("GET page:home"), NIL);
        let mut herd = Vec::from_iter(proxies.iter().cycle().take(100).map(Proxy::connect));
        herd.iter_mut()
            .for_each(|reader| reader.send(["GET", "page:home"]));
        assert!(herd[0].stays_silent_for(Duration::from_millis(200)));
        assert_eq!(first.call(["SET", "page:home", version]), OK);
        for mut reader in herd {
            assert_eq!(reader.read(), bulk(version));
        }
        assert_eq!(first.number("DEL page:home"), 1);
        first = proxies[1].connect();
        eventually("the lease is gone", || first.number("DBSIZE") == 0);
    }
}

#[test]
fn readers_wait_only_briefly_for_a_value_that_never_comes() {
    let redis = redis();
    let proxy = guarding(&redis.url(), "wait = '200ms'");
    for _ in 0..3 {
        assert_eq!(proxy.connect().line("GET page:none"), NIL);
    }
}

#[test]
fn a_connection_never_waits_for_itself_or_holds_back_a_nil() {
    let cluster = cluster();
    let proxy = guarding(&cluster.url(), "wait = '1h'");
    let mut client = proxy.connect();
    assert_eq!(client.line("GET page:a"), NIL);
    assert_eq!(client.line("GET page:a"), NIL);
    assert_eq!(
        client.lines(["GET page:b", "GET page:b", "SET page:b 1", "GET page:b"]),
        [NIL, NIL, OK, &bulk(1)]
    );
    assert_eq!(
        proxy.connect().line("MGET page:a page:c"),
        array([NIL, NIL])
    );
    assert_eq!(
        proxy.connect().lines(["MULTI", "GET page:a", "EXEC"])[2],
        array([NIL])
    );
}

#[test]
fn the_application_expiries_get_the_jitter() {
    let redis = redis();
    let proxy = guarding(&redis.url(), "");
    let mut client = proxy.connect();
    for write in [
        "SET KEY v NX EX 1000",
        "set KEY v px 1000000",
        "SETEX KEY 1000 v",
        "MULTI;SET KEY v;EXPIRE KEY 1000;EXEC",
    ] {
        client.line("FLUSHALL");
        let mut ttl_of = |key: String| {
            client.lines(write.replace("KEY", &key).split(';'));
            client.number(&format!("TTL {key}"))
        };
        let ttls: HashSet<_> = (0..50).map(|n| ttl_of(format!("page:{n}"))).collect();
        assert!(
            ttls.len() > 15 && ttls.iter().all(|ttl| (999..=1100).contains(ttl)),
            "{write}: {ttls:?}"
        );
        assert!((999..=1000).contains(&ttl_of("other".into())));
    }
    assert_starts(client.error("SET page:x v EX 0"), "ERR invalid expire time");
    assert_eq!(
        client.lines(["SET page:x EX", "TTL page:x", "INCR page:n"]),
        [OK, &integer(-1), &integer(1)]
    );
}
