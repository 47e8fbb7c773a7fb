//! CLIENT TRACKING.

use crate::support::*;

fn invalidation(key: &str) -> String {
    format!(">2\r\n{}{}", bulk("invalidate"), array([bulk(key)]))
}

#[test]
fn invalidations_come_from_every_node_and_only_for_keys_read() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let (mut reader, mut writer) = (proxy.connect(), proxy.connect());
    reader.lines([
        "HELLO 3",
        "CLIENT TRACKING ON OPTIN",
        "CLIENT CACHING YES",
        "MGET a b",
        "GET c",
    ]);
    for key in ["c", "a", "b"] {
        writer.call(["SET", key, "1"]);
        if key != "c" {
            assert_eq!(reader.read(), invalidation(key));
        }
    }
}

#[test]
fn resp2_clients_redirect_to_a_subscriber() {
    let cluster = cluster();
    let proxy = proxy(&format!("workers = 2\n[redis]\nurl = {:?}", cluster.url()));
    let (mut listener, mut reader) = (proxy.connect(), proxy.connect());
    let id = listener.number("CLIENT ID");
    listener.line("SUBSCRIBE __redis__:invalidate");
    reader.lines([&format!("CLIENT TRACKING ON REDIRECT {id}"), "GET a"]);
    assert_eq!(reader.number("CLIENT GETREDIR"), id);
    proxy.connect().line("SET a 1");
    assert_eq!(
        listener.read(),
        array([
            bulk("message"),
            bulk("__redis__:invalidate"),
            array([bulk("a")])
        ])
    );
}

#[test]
fn a_lost_connection_voids_the_client_cache_and_tracking_resumes() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut reader = proxy.connect();
    reader.lines(["HELLO 3", "CLIENT TRACKING ON", "GET a"]);
    redis.run(["CLIENT", "KILL", "TYPE", "normal"]).unwrap();
    assert_eq!(reader.read(), format!(">2\r\n{}_\r\n", bulk("invalidate")));
    assert_eq!(reader.line("GET a"), "_\r\n");
    redis.run(["SET", "a", "1"]).unwrap();
    assert_eq!(reader.read(), invalidation("a"));
}

#[test]
fn an_answer_that_redis_does_not_track_is_voided_right_after_it() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut reader = stack.connect();
    reader.lines(["HELLO 3", "CLIENT TRACKING ON"]);
    assert_eq!(reader.line("GET product:9"), "_\r\n");
    assert_eq!(reader.read(), invalidation("product:9"));
    assert_eq!(reader.line("GET product:1"), bulk("lamp"));
    assert_eq!(reader.read(), invalidation("product:1"));
}
