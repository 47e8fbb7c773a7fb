//! A proxy with Redis behind it and a schema to load from.

use levee::sandbox::{Cluster, Proxy, Redis, Row, Schema};

use super::{Connect, Connection, cluster, proxy, redis, schema};

pub enum Backend {
    Node(Redis),
    Cluster(Cluster),
}

impl Backend {
    pub fn url(&self) -> String {
        self.nodes()[0].url()
    }

    pub fn nodes(&self) -> &[Redis] {
        match self {
            Self::Node(node) => std::slice::from_ref(node),
            Self::Cluster(cluster) => cluster.nodes(),
        }
    }

    #[track_caller]
    pub fn node_for(&self, key: impl AsRef<[u8]>) -> &Redis {
        match self {
            Self::Node(node) => node,
            Self::Cluster(cluster) => cluster.node_for(key).unwrap(),
        }
    }

    #[track_caller]
    pub fn cluster(&self) -> &Cluster {
        match self {
            Self::Node(_) => panic!("this backend is one node"),
            Self::Cluster(cluster) => cluster,
        }
    }
}

pub struct Stack {
    pub proxy: Proxy,
    pub redis: Backend,
    pub schema: Schema,
    pub config: String,
}

impl Stack {
    /// Over one Redis node and a fresh schema, in which `setup` has run.
    #[track_caller]
    pub fn on_node(setup: &str, config: &str) -> Self {
        Self::on(Backend::Node(redis()), schema(setup), config)
    }

    /// The same over three primaries.
    #[track_caller]
    pub fn on_cluster(setup: &str, config: &str) -> Self {
        Self::on(Backend::Cluster(cluster()), schema(setup), config)
    }

    /// `config` continues the `[mysql]` section: its settings first, then mappings and the like.
    #[track_caller]
    pub fn on(redis: Backend, schema: Schema, config: &str) -> Self {
        let config = format!(
            "[redis]\nurl = {:?}\n[mysql]\nurl = {:?}\ninvalidation = \"ttl\"\n{config}",
            redis.url(),
            schema.url(),
        );
        Self {
            proxy: proxy(&config),
            redis,
            schema,
            config,
        }
    }

    /// One more proxy process with the same config.
    #[track_caller]
    pub fn another_proxy(&self) -> Proxy {
        proxy(&self.config)
    }

    /// A connection straight to the Redis node that owns `key`.
    #[track_caller]
    pub fn direct(&self, key: impl AsRef<[u8]>) -> Connection {
        self.redis.node_for(key).connect()
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Row> {
        self.schema.run(sql).unwrap()
    }

    /// How many load queries the database has seen from this stack's proxies.
    #[track_caller]
    pub fn load_count(&self) -> usize {
        self.schema.load_count().unwrap()
    }
}

impl Connect for Stack {
    #[track_caller]
    fn connect(&self) -> Connection {
        self.proxy.connect()
    }
}
