use super::*;

#[test]
fn status_sums_up_the_proxy() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    client.line("GET product:1");
    client.line("GET product:1");
    let status = lines(client.line("LEVEE STATUS"));
    assert_has(&status, ": serving uptime=");
    assert_has(
        &status,
        &format!("redis {}: up", stack.redis.nodes()[0].address()),
    );
    assert_has(
        &status,
        "mapping product:<id>: healthy hits=1 misses=1 queries=1",
    );
}

#[test]
fn only_admins_may_operate() {
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let mut client = stack.connect();
    client.line("GET product:1");
    let users = [
        "ACL SETUSER app on >pw ~* +@all -@admin",
        "ACL SETUSER ops on >pw ~other:* +@all",
        "AUTH app pw",
    ];
    assert_eq!(client.lines(users), [OK, OK, OK]);
    let orders =
        "STATUS,RELOAD,PAUSE,RESUME,INVALIDATE KEY product:1,INVALIDATE MAPPING product:<id>";
    for order in orders.split(',') {
        assert_starts(client.error(&format!("LEVEE {order}")), "NOPERM");
    }
    assert_has(lines(client.line("LEVEE HELP")), "INVALIDATE MAPPING");
    assert_eq!(client.line("AUTH ops pw"), OK);
    assert_starts(client.error("LEVEE INVALIDATE KEY product:1"), "NOPERM");
    assert_eq!(stack.direct("").line("GET product:1"), bulk("lamp"));
}

#[test]
fn invalidating_drops_values_and_null_markers_and_nothing_else() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let mut client = stack.connect();
    let reads = [
        "GET product:1",
        "GET product:2",
        "GET product:8",
        "GET product:9",
    ];
    client.lines(reads);
    client.line("SET product:list mine");
    stack.sql(
        "UPDATE products SET name = 'new'; INSERT INTO products VALUES (8, 'new'), (9, 'new')",
    );
    let new = &*bulk("new");

    let orders = [
        "LEVEE INVALIDATE KEY product:1",
        "levee invalidate key product:8",
    ];
    assert_eq!(client.lines(orders), [OK, OK]);
    assert_eq!(client.lines(reads), [new, &bulk("desk"), new, NIL]);
    assert_eq!(client.line("LEVEE INVALIDATE MAPPING product:<id>"), OK);
    assert_eq!(client.lines(reads), [new; 4]);

    assert_starts(
        client.error("LEVEE INVALIDATE KEY product:list"),
        "ERR no mapping",
    );
    assert_starts(
        client.error("LEVEE INVALIDATE MAPPING product:*"),
        "ERR no such mapping",
    );
    assert_eq!(client.line("GET product:list"), bulk("mine"));
}

#[test]
fn a_pause_refuses_misses_serves_hits_and_outlasts_a_reload() {
    let stack = shop_with_notes("");
    let mut client = stack.connect();
    client.line("GET product:1");
    assert_eq!(client.line("LEVEE PAUSE product:<id>"), OK);
    edit(&stack.proxy, "1h", "2h");
    lines(client.line("LEVEE RELOAD"));
    assert_eq!(client.line("GET product:1"), bulk("lamp"));
    assert_starts(
        client.error("GET product:2"),
        "DBBUSY mapping product:<id>: loads are paused",
    );
    assert_eq!(client.line("GET note:none"), NIL);
    assert_eq!(client.line("LEVEE PAUSE"), OK);
    assert_starts(client.error("GET note:other"), "DBBUSY");
    assert_eq!(stack.load_count(), 2);
    assert_eq!(client.line("LEVEE RESUME"), OK);
    assert_eq!(client.line("GET product:2"), bulk("desk"));
}
