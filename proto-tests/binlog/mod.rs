//! Following the database, through the real binary.

mod bloom;
mod followers;
mod invalidation;
mod operating;
mod random;
mod recovery;
mod strict;
mod sweeps;
mod verify;

use crate::support::*;

/// On a busy machine the barrier may be slow, and that must not look like a fallback.
const PATIENT: &str = "[binlog]\nbarrier_timeout = '30s'\nsync_timeout = '50s'\n";
/// For tests that want the barrier to fail.
const HASTY: &str = "[binlog]\nbarrier_timeout = '300ms'\nsync_timeout = '1s'\n";

/// `config` continues the `[mysql]` section. Without a `[binlog]` section, it is [`PATIENT`].
fn config_for(redis_url: &str, schema: &Schema, config: &str) -> String {
    let binlog = if config.contains("[binlog]") {
        ""
    } else {
        PATIENT
    };
    let sets_timeout = config
        .lines()
        .any(|line| line.trim().starts_with("timeout"));
    let timeout = if sets_timeout { "" } else { "timeout = '10s'" };
    let mysql = format!(
        "url = {:?}\ninvalidation = 'binlog'\nqueue_timeout = '10s'\n{timeout}",
        schema.url()
    );
    format!("[redis]\nurl = {redis_url:?}\n[mysql]\n{mysql}\n{config}\n{binlog}")
}

/// Returns once the first comparison is over.
#[track_caller]
fn following_on(redis: Backend, schema: Schema, config: &str) -> Stack {
    let config = config_for(&redis.url(), &schema, config);
    let stack = Stack {
        proxy: proxy(&config),
        redis,
        schema,
        config,
    };
    sync(&stack);
    stack
}

/// The shop, over one node.
#[track_caller]
fn following(config: &str) -> Stack {
    following_on(Backend::Node(redis()), schema(SHOP), config)
}

#[track_caller]
fn following_cluster(config: &str) -> Stack {
    following_on(Backend::Cluster(cluster()), schema(SHOP), config)
}

/// The shop on a database server that no other test uses.
#[track_caller]
fn own_shop(arguments: &[&str]) -> (Database, Schema) {
    let database = Database::start(arguments).unwrap();
    let schema = database.create_schema("shop").unwrap();
    schema.run(SHOP).unwrap();
    (database, schema)
}

/// Waits until every commit so far has taken effect.
#[track_caller]
fn sync(proxy: &impl Connect) {
    eventually("LEVEE SYNC passes", || {
        proxy.connect().line("LEVEE SYNC") == OK
    });
}

/// Reads `key` through the proxy until Redis holds it.
#[track_caller]
fn warm(stack: &Stack, key: &str) {
    eventually("the row is stored", || {
        stack.connect().call(["GET", key]);
        is_cached(stack, key)
    });
}

#[track_caller]
fn is_cached(stack: &Stack, key: &str) -> bool {
    stack.direct(key).call(["EXISTS", key]) == integer(1)
}

/// Products `1..=count`, named `old`, in place of the shop's.
fn many_products(count: usize) -> String {
    let rows = Vec::from_iter((1..=count).map(|id| format!("({id}, 'old')")));
    format!(
        "{SHOP} DELETE FROM products; INSERT INTO products VALUES {}",
        rows.join(",")
    )
}

fn product_keys(count: usize) -> Vec<String> {
    Vec::from_iter((1..=count).map(|id| format!("product:{id}")))
}

/// The names of Levee's own keys of one kind on `node`.
#[track_caller]
fn own_keys(node: &Redis, kind: &str) -> Vec<String> {
    let names = node
        .connect()
        .line(&format!("KEYS __levee:1:{{*}}{kind}*"))
        .value();
    Vec::from_iter(names.items().iter().map(Value::text))
}

/// The text of the only checkpoint on `node`.
#[track_caller]
fn checkpoint(node: &Redis) -> String {
    let key = own_keys(node, "checkpoints").remove(0);
    let field = checkpoint_field(node, &key);
    node.connect().call(["HGET", &key, &field]).text()
}

fn checkpoint_field(node: &Redis, key: &str) -> String {
    let fields = node.connect().call(["HKEYS", key]).value();
    let mut fields = fields.items().iter().map(Value::text);
    fields.find(|it| !it.starts_with("edition:")).unwrap()
}

/// Keeps every proxy from following, by holding the lease in their place.
struct Vacancy<'a> {
    node: &'a Redis,
    lease: String,
}

impl<'a> Vacancy<'a> {
    #[track_caller]
    fn open(stack: &'a Stack) -> Self {
        let mut nodes = stack.redis.nodes().iter();
        let found = nodes.find_map(|node| Some((node, own_keys(node, "follower").pop()?)));
        let (node, lease) = found.expect("a follower holds the lease");
        assert_eq!(node.connect().call(["SET", &lease, "nobody"]), OK);
        eventually("the follower steps down", || {
            stack.connect().counter("following") == 0
        });
        Self { node, lease }
    }

    #[track_caller]
    fn end(self) {
        assert_eq!(self.node.connect().call(["DEL", &self.lease]), integer(1));
    }
}
