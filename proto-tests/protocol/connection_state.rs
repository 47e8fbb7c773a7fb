//! What one client sets, no other sees, although they share connections to Redis.

use crate::support::*;

#[test]
fn state_stays_with_the_client_that_set_it() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut other = proxy.connect();
    other.line("HSET h f 0");
    for commands in [
        &["SELECT 1", "HSET h f 1"][..],
        &["HELLO 3 SETNAME mine"],
        &["CLIENT SETNAME mine"],
        &["MULTI", "HSET h f 1"],
        &["MULTI", "SELECT 1", "EXEC"],
        &["WATCH h", "HELLO 3", "MULTI", "EXEC"],
        &["SUBSCRIBE news"],
        &["CLIENT TRACKING ON"],
        &["SCRIPT DEBUG YES"],
        &["SYNC"],
        &["MONITOR"],
    ] {
        let mut client = proxy.connect();
        client.lines(commands);
        // The blocking command and the WATCH take whatever connection was given back.
        let replies = other.lines([
            "HGETALL h",
            "CLIENT GETNAME",
            "RPUSH q x",
            "BLPOP q 0",
            "WATCH h",
            "MULTI",
            "HGETALL h",
            "EXEC",
        ]);
        let hash = array([bulk("f"), bulk(0)]);
        assert_eq!(
            replies[..4],
            [&hash, NIL, &integer(1), &array([bulk("q"), bulk("x")])],
            "{commands:?}"
        );
        assert_eq!(replies[7], array([hash]), "{commands:?}");
    }
}

#[test]
fn many_clients_share_one_connection() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut clients = Vec::from_iter((0..200).map(|_| proxy.connect()));
    for client in &mut clients {
        client.lines(["SET a 1", "MULTI", "INCR a", "EXEC"]);
    }
    let connections: usize = redis
        .info("connected_clients")
        .unwrap()
        .unwrap()
        .parse()
        .unwrap();
    assert!(connections < 10, "{connections}");
}

#[test]
fn maintenance_notifications_are_refused_alike_on_every_connection() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let request = "CLIENT MAINT_NOTIFICATIONS ON moving-endpoint-type none";
    let expected = cluster.nodes()[0].connect().error(request);
    for greeting in ["PING", "HELLO 3", "HELLO 3", "HELLO 2"] {
        assert_eq!(
            proxy.connect().lines([greeting, request])[1].text(),
            expected
        );
    }
}

#[test]
fn client_commands_are_about_levee_own_clients() {
    let redis = redis();
    let proxy = proxy(&format!("workers = 2\n[redis]\nurl = {:?}", redis.url()));
    let (mut admin, mut worker) = (proxy.connect(), proxy.connect());
    worker.lines(["CLIENT SETNAME mailer", "SELECT 3"]);
    let id = worker.number("CLIENT ID");
    let list = admin.line("CLIENT LIST").text();
    let line = list
        .lines()
        .find(|line| line.starts_with(&format!("id={id} ")))
        .unwrap();
    assert_eq!(list.lines().count(), 2, "{list}");
    for field in [
        "name=mailer",
        "db=3",
        &format!("addr={}", worker.stream().local_addr().unwrap()),
    ] {
        assert!(line.split(' ').any(|found| found == field), "{line}");
    }
    assert_eq!(admin.number("CLIENT KILL TYPE normal"), 1);
    assert!(worker.is_closed());
    assert_eq!(admin.line("PING"), "+PONG\r\n");
}

#[test]
fn client_reply_silences_replies() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    client.send_raw("CLIENT REPLY OFF\r\nMSET a 1 b 2\r\nDBSIZE\r\nCLIENT REPLY ON\r\nCLIENT REPLY SKIP\r\nINCR a\r\nINCR a\r\n");
    assert_eq!([client.read(), client.read()], [OK, &integer(3)]);
}

#[test]
fn nothing_follows_the_reply_to_reset() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let mut publisher = redis.connect();
    for listen in ["SUBSCRIBE news", "MONITOR"].repeat(15) {
        let mut client = proxy.connect();
        client.line(listen);
        publisher.send_raw("PUBLISH news x\r\n".repeat(5000));
        client.read();
        client.send(["RESET"]);
        while client.read() != "+RESET\r\n" {}
        assert_eq!(client.line("ECHO mine"), bulk("mine"));
        (0..5000).for_each(|_| drop(publisher.read()));
    }
}

#[test]
fn a_pause_can_be_lifted_while_a_write_waits() {
    let redis = redis();
    let proxy = proxy_for(&redis.url());
    let (mut writer, mut admin) = (proxy.connect(), proxy.connect());
    assert_eq!(admin.line("CLIENT PAUSE 100000 WRITE"), OK);
    writer.send(["SET", "k", "1"]);
    assert!(writer.stays_silent_for(std::time::Duration::from_millis(100)));
    assert_eq!([admin.line("CLIENT UNPAUSE"), writer.read()], [OK, OK]);
}
