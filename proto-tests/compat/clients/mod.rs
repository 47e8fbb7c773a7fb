//! Real clients with their default options. Each loads a row with GET, and runs a pipeline,
//! a transaction and a subscription.

mod fred;
mod programs;
mod redis_rs;

use crate::support::*;

const PRODUCTS: &str = "CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(20));
    INSERT INTO products VALUES (1, 'kettle')";
const MAPPING: &str = r#"
[[mapping]]
key = "product:<id>"
sql = "SELECT name FROM products WHERE id = :id"
ttl = "1h"
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Plain,
    Cluster,
}

/// Runs `client` in plain mode over one node, and in both modes over a Cluster.
fn check_everywhere(client: impl Fn(&Proxy, Mode)) {
    check(&Stack::on_node(PRODUCTS, MAPPING), Mode::Plain, &client);
    let stack = Stack::on_cluster(PRODUCTS, MAPPING);
    for mode in [Mode::Plain, Mode::Cluster] {
        check(&stack, mode, &client);
    }
}

fn check(stack: &Stack, mode: Mode, client: impl Fn(&Proxy, Mode)) {
    assert_eq!(stack.connect().line("FLUSHALL"), OK);
    let loads = stack.load_count();
    client(&stack.proxy, mode);
    assert_eq!(stack.load_count(), loads + 1, "{mode:?}");
}
