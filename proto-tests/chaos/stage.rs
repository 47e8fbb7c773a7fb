//! The servers: three primaries with a replica each, a database and two proxies.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use levee::sandbox::{Cluster, Database, Port, Proxy, Schema};

use crate::{catalog, rate};

pub const PROXIES: usize = 2;
const LOG_LINES_SHOWN: usize = 60;

const CLUSTER: &[&str] = &[
    "--cluster-node-timeout",
    "2000",
    // However far behind, a replica takes over; and the other shards serve meanwhile.
    "--cluster-replica-validity-factor",
    "0",
    "--cluster-require-full-coverage",
    "no",
];

pub struct Stage {
    pub proxies: Vec<Proxy>,
    pub cluster: Cluster,
    pub database: Database,
    pub schema: Arc<Schema>,
    /// A proxy comes back on the same port.
    ports: Vec<Port>,
}

/// Each proxy has a database user of its own, so that its queries can be told apart.
pub fn user(proxy: usize) -> String {
    format!("proxy{proxy}")
}

impl Stage {
    pub fn start() -> Result<Self> {
        let database = Database::start(&[])?;
        let schema = Arc::new(database.create_schema("chaos")?);
        schema.run(&catalog::setup())?;
        let mut stage = Self {
            proxies: Vec::new(),
            cluster: Cluster::start(3, 1, CLUSTER)?,
            database,
            schema,
            ports: Vec::new(),
        };
        for index in 0..PROXIES {
            let account = format!("{}@'127.0.0.1'", user(index));
            stage.schema.run(&format!(
                "CREATE USER {account} IDENTIFIED BY '{}';
                 GRANT SELECT ON chaos.* TO {account};
                 GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account}",
                stage.password()
            ))?;
            stage.ports.push(Port::reserve()?);
            stage.proxies.push(stage.start_proxy(index)?);
        }
        Ok(stage)
    }

    fn password(&self) -> String {
        let url = url::Url::parse(&self.schema.url()).expect("the sandbox made it");
        url.password().unwrap_or_default().into()
    }

    pub fn start_proxy(&self, index: usize) -> Result<Proxy> {
        let config = format!(
            "listen = '{}'\nworkers = 2\n[redis]\nurl = '{}'\n\
             [mysql]\nurl = 'mysql://{}:{}@{}/chaos'\n\
             max_queries_per_second = {}\nmax_connections = {}\n{}",
            self.ports[index].address(),
            self.cluster.url(),
            user(index),
            self.password(),
            self.database.address(),
            rate::LIMIT,
            rate::CONNECTIONS,
            catalog::mappings(),
        );
        Proxy::start(env!("CARGO_BIN_EXE_levee").as_ref(), &config)
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.ports.iter().map(Port::address).collect()
    }

    pub fn versions(&self) -> Result<String> {
        let redis = self.cluster.nodes()[0].version()?;
        Ok(format!("{redis} and {}", self.database.version()?))
    }

    pub fn print_logs(&self) {
        let proxies = (self.proxies.iter().enumerate()).map(|(index, it)| (user(index), it.log()));
        for (name, log) in proxies.chain([("the database".into(), self.database.log())]) {
            println!("\nThe log of {name} ends with:");
            let skipped = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
            (log.lines().skip(skipped)).for_each(|line| println!("    {line}"));
        }
    }
}
