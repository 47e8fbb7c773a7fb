use std::collections::HashMap;

use super::*;

pub fn facts(client: &mut Connection, key: &str) -> HashMap<String, Value> {
    let reply = client.call(["LEVEE", "EXPLAIN", key]).value();
    let pairs = reply.items().chunks(2);
    pairs
        .map(|pair| (pair[0].text(), pair[1].clone()))
        .collect()
}

#[test]
fn it_tells_a_keys_mapping_node_and_state_and_loads_nothing() {
    let stack = Stack::on_cluster(SHOP, PRODUCTS);
    let shell = Shell::with_config(&stack.config);
    let explain = |key| shell.run(&["explain", key, "--json"]).passes().json();
    let cold = explain("product:2");
    assert_eq!(cold["mapping"], "product:<id>");
    assert_eq!(cold["parameters"]["id"], "2");
    assert_eq!(cold["state"], "empty");
    assert_eq!(
        cold["slot"],
        stack.direct("a").number("CLUSTER KEYSLOT product:2")
    );
    assert_eq!(
        cold["node"],
        stack.redis.node_for("product:2").address().to_string()
    );
    assert_eq!(stack.load_count(), 0);

    let mut client = stack.connect();
    assert_eq!(client.line("GET product:2"), bulk("desk"));
    let sql = cold["sql"].as_str().unwrap();
    assert_eq!(stack.schema.loads().unwrap(), [sql.replace('?', "2")]);

    client.lines(["GET product:9", "SADD product:list x"]);
    let (warm, absent) = (explain("product:2"), explain("product:9"));
    assert_eq!(
        (&warm["state"], &warm["value"]),
        (&"value".into(), &"desk".into())
    );
    assert!(warm["ttl_ms"].as_u64().unwrap() > 3_000_000);
    assert_eq!(absent["state"], "null marker");
    assert!(absent["ttl_ms"].as_u64().unwrap() <= 30_000);
    shell.run(&["explain", "product:list"]).passes().says(&[
        "mapping         none",
        "for product:<id>, <id> must be an integer from -2147483648",
        "state           set",
    ]);
    shell
        .run(&["explain", "\x1b[2J"])
        .says(&["\\x1b[2J", "no pattern matches"]);
}

#[test]
fn the_proxy_shows_a_lease_but_only_to_admins_who_may_read_the_key() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let (mut reader, mut admin) = (stack.connect(), stack.connect());
    let mut gate = Gate::close(&stack);
    reader.send(["GET", "product:1"]);
    gate.await_load();
    assert_eq!(facts(&mut admin, "product:1")["state"].text(), "lease");
    gate.open();
    assert_eq!(reader.read(), bulk("lamp"));
    assert_eq!(facts(&mut admin, "product:1")["value"].text(), "lamp");

    for (user, rules) in [("app", "~* +@all -@admin"), ("operator", "~other:* +@all")] {
        assert_eq!(
            stack
                .direct("a")
                .line(&format!("ACL SETUSER {user} on >pw {rules}")),
            OK
        );
        let mut client = stack.connect();
        assert_eq!(client.line(&format!("AUTH {user} pw")), OK);
        assert_starts(client.error("LEVEE EXPLAIN product:1"), "NOPERM");
    }
}
