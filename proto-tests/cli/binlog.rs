//! What the commands do about the binlog.

use super::*;

#[test]
fn check_names_all_that_the_server_lacks_and_init_does_without() {
    let (database, redis) = (
        Database::start(&["--binlog-format=MIXED"]).unwrap(),
        redis(),
    );
    let schema = database.create_schema("shop").unwrap();
    let revoke = "REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM shop@'127.0.0.1'";
    schema.run(&format!("{SHOP} {revoke}")).unwrap();
    let fixes = ["SET GLOBAL binlog_format = ROW", "GRANT REPLICATION SLAVE"];

    let shell = Shell::with_config(&config(&redis.url(), &schema.url(), PRODUCTS));
    shell.run(&["check"]).fails().says(&fixes);
    let (mysql, redis) = (schema.url(), redis.url());
    let init = shell.run(&[
        "init", "--mysql", &mysql, "--redis", &redis, "-o", "-", "products",
    ]);
    init.passes()
        .says(&fixes)
        .says(&["\ninvalidation = \"ttl\""]);
}

#[test]
fn warm_stores_only_what_a_proxy_will_invalidate() {
    let (schema, redis) = (schema(SHOP), redis());
    let config = config(
        &redis.url(),
        &schema.url(),
        &format!("{PRODUCTS}bloom = true"),
    );
    let shell = Shell::with_config(&config);
    shell.run(&["warm"]).fails().says(&["start levee run"]);
    let mut direct = redis.connect();
    assert_eq!(
        (direct.number("DBSIZE"), schema.load_count().unwrap()),
        (0, 0)
    );

    let proxy = proxy(&config);
    shell.run(&["warm"]).passes().says(&["4 stored"]);
    assert_eq!(direct.line("GET product:2"), bulk("desk"));
    schema
        .run("UPDATE products SET name = 'new' WHERE id = 2")
        .unwrap();
    eventually("the warmed value goes", || {
        direct.line("GET product:2") == NIL
    });

    let verdict = |key| super::explain::facts(&mut proxy.connect(), key)["bloom"].text();
    eventually("the filter is built", || {
        verdict("product:1") == "may exist"
    });
    assert_eq!(verdict("product:7"), "absent");
}

#[test]
fn check_finds_a_misspelt_table_in_changes() {
    let (schema, redis) = (schema(SHOP), redis());
    let mapping = format!("{PRODUCTS}changes.prodcts = 'sweep'");
    let shell = Shell::with_config(&config(&redis.url(), &schema.url(), &mapping));
    shell
        .run(&["check"])
        .fails()
        .says(&["changes names prodcts"]);
}
