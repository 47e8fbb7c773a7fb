//! Changes that can't be traced to keys.

use super::*;

#[test]
fn a_sweep_takes_the_mappings_keys_and_no_others() {
    let notes = PRODUCTS
        .replace("products", "notes")
        .replace("product:<id>", "product:<id>:note");
    let tables =
        format!("{SHOP} CREATE TABLE notes LIKE products; INSERT INTO notes VALUES (1, 'a')");
    let stack = following_on(
        Backend::Cluster(cluster()),
        schema(&tables),
        &format!("{PRODUCTS}{notes}"),
    );
    let mut client = stack.connect();
    client.lines([
        "MGET product:1 product:2 product:7 product:1:note",
        "SET product:list a",
    ]);
    stack.sql(
        "CREATE TABLE next LIKE products; INSERT INTO next VALUES (1, 'torch'), (7, 'rug');
         RENAME TABLE products TO old, next TO products",
    );
    sync(&stack);
    assert!(is_cached(&stack, "product:list") && is_cached(&stack, "product:1:note"));
    let rows = array([bulk("torch"), NIL.into(), bulk("rug")]);
    assert_eq!(client.line("MGET product:1 product:2 product:7"), rows);
    assert_eq!(client.counter("sweeps"), 1);
}

#[test]
fn the_next_follower_takes_up_an_unfinished_sweep() {
    let stack = following(PRODUCTS);
    let (node, second) = (&stack.redis.nodes()[0], stack.another_proxy());
    warm(&stack, "product:1");
    node.run(["ACL", "SETUSER", "default", "-scan"]).unwrap();
    stack.sql("TRUNCATE products");
    eventually("the sweep is owed", || {
        checkpoint(node).starts_with("sweep:")
    });
    stack.proxy.kill();
    node.run(["ACL", "SETUSER", "default", "+scan"]).unwrap();
    sync(&second);
    assert_eq!(second.connect().line("GET product:1"), NIL);
}

#[test]
fn loads_from_before_a_truncate_that_end_during_the_sweep_leave_nothing() {
    const KEYS: usize = 200;
    /// Makes a pass 200 pages long.
    const PADDING: &str = "for i = 1, 200000 do redis.call('SET', i, '') end";
    let config = format!("{GATED_PRODUCTS}\n[cache]\nlease = '60s'");
    let stack = following_on(
        Backend::Node(redis()),
        schema(&many_products(KEYS)),
        &config,
    );
    let (node, loader) = (&stack.redis.nodes()[0], stack.another_proxy());
    node.run(["EVAL", PADDING, "0"]).unwrap();
    let keys = product_keys(KEYS).join(" ");

    let (mut gate, mut reader) = (Gate::close(&stack), loader.connect());
    let mut direct = node.connect();
    reader.send(format!("MGET {keys}").split(' '));
    gate.await_load();
    loader.freeze().unwrap();
    gate.open();
    node.run(["CONFIG", "RESETSTAT"]).unwrap();
    stack.sql("TRUNCATE products");

    // The follower is stopped in mid-scan while the old rows are stored.
    while !direct
        .line("INFO commandstats")
        .text()
        .lines()
        .any(is_halfway)
    {}
    stack.proxy.freeze().unwrap();
    loader.thaw().unwrap();
    let reply = reader.read();
    assert!(reply.bytes().windows(3).any(|it| it == b"old"), "{reply:?}");
    stack.proxy.thaw().unwrap();
    sync(&stack);
    assert_eq!(direct.line(&format!("EXISTS {keys}")), integer(0));
}

fn is_halfway(stat: &str) -> bool {
    let calls = stat
        .strip_prefix("cmdstat_scan:calls=")
        .and_then(|rest| rest.split(',').next());
    calls.is_some_and(|calls| calls.parse::<u32>().unwrap() >= 100)
}
