use nix::sys::signal::Signal;

use super::*;

#[test]
fn sighup_brings_in_a_mapping_and_limits_under_a_connected_client() {
    let (redis, schema) = (redis(), schema(SHOP));
    let proxy = proxy_for(&redis.url());
    let mut client = proxy.connect();
    assert_eq!(
        client.lines(["CLIENT SETNAME early", "GET product:1"]),
        [OK, NIL]
    );
    let mysql = format!("[mysql]\nurl = {:?}\ninvalidation = 'ttl'", schema.url());
    let more = format!("workers = 3\n[clients]\nmax_clients = 1\n{mysql}{PRODUCTS}");
    edit(&proxy, "workers = 1", &more);
    proxy.signal(Signal::SIGHUP).unwrap();
    eventually("it reloads", || {
        proxy.log().contains("needs a restart: workers\n")
    });
    assert_eq!(
        client.lines(["CLIENT GETNAME", "GET product:1"]),
        [bulk("early"), bulk("lamp")]
    );
    assert_has(proxy.connect().read().text(), "max number of clients");

    edit(&proxy, "[redis]", "[redis]\nmax_requests_per_second = 1");
    assert_has(
        lines(client.line("LEVEE RELOAD")),
        "needs a restart: workers",
    );
    assert_has(
        client.lines(["GET a"; 9]).pop().unwrap().text(),
        "REDISBUSY",
    );
}

#[test]
fn a_bad_file_changes_nothing() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    client.line("GET product:1");
    for (good, bad, complaint) in [
        ("ttl =", "tll =", "unknown setting tll"),
        ("SELECT name", "SELECT nmae", "nmae"),
        (
            "[mysql]",
            "[clients]\ntls_cert = 'no.pem'\ntls_key = 'no.key'\n[mysql]",
            "no.pem",
        ),
    ] {
        edit(&stack.proxy, good, bad);
        assert_has(client.error("LEVEE RELOAD"), complaint);
        edit(&stack.proxy, bad, good);
    }
    assert_eq!(
        client.lines(["GET product:1", "GET product:2"]),
        [bulk("lamp"), bulk("desk")]
    );
    assert_eq!(
        (stack.load_count(), client.counter("failed_reloads")),
        (2, 3)
    );
}

#[test]
fn values_go_when_their_sql_changes_and_only_then() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    client.line("GET product:1");
    edit(&stack.proxy, "1h", "2h");
    edit(&stack.proxy, "SELECT name", "select   name");
    lines(client.line("LEVEE RELOAD"));
    assert_eq!(client.number("EXISTS product:1"), 1);
    edit(&stack.proxy, "select   name", "SELECT HEX(name)");
    assert_has(lines(client.line("LEVEE RELOAD")), "deleted the values");
    assert_eq!(client.line("GET product:1"), bulk("6C616D70"));
    assert_eq!(client.counter("misses"), 2);
}

#[test]
fn a_load_begun_under_the_old_config_is_answered_but_not_stored() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let (mut reader, mut operator) = (stack.connect(), stack.connect());
    let mut gate = Gate::close(&stack);
    reader.send_raw("GET product:1\r\n");
    gate.await_load();
    // A mapping that is gone is not swept, so only the load itself can hold back.
    edit(&stack.proxy, "product:<id>", "item:<id>");
    lines(operator.line("LEVEE RELOAD"));
    reader.send_raw("GET item:2\r\n");
    gate.open();
    assert_eq!([reader.read(), reader.read()], [bulk("lamp"), bulk("desk")]);
    assert_eq!(
        (operator.number("EXISTS product:1"), own_keys(&stack)),
        (0, 0)
    );
}

#[test]
fn reloads_under_traffic_lose_and_reorder_nothing() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    std::thread::scope(|scope| {
        let reloads = scope.spawn(|| {
            for hours in 1..6 {
                edit(
                    &stack.proxy,
                    &format!("\"{hours}h"),
                    &format!("\"{}h", hours + 1),
                );
                lines(stack.connect().line("LEVEE RELOAD"));
            }
        });
        let (mut client, mut count) = (stack.connect(), 0);
        while !reloads.is_finished() {
            let round = ["INCR count", "GET product:1", "DEL product:1"];
            for replies in client.lines(round.repeat(20)).chunks(round.len()) {
                count += 1;
                assert_eq!(replies[..2], [integer(count), bulk("lamp")]);
            }
        }
    });
}
