//! A primary and its replica, watched by three Sentinels.

use anyhow::{Context, Result};

use super::{Redis, Value, wait_until};

const SERVICE: &str = "main";
const SENTINELS: usize = 3;

/// Quick to notice a death and to retry an election, yet not upset by a busy machine.
const TIMING: [&str; 2] = ["down-after-milliseconds 2000", "failover-timeout 5000"];

pub struct Sentinels {
    sentinels: Vec<Redis>,
    nodes: [Redis; 2],
}

impl Sentinels {
    /// Passes `arguments` to the primary and the replica.
    pub fn start(arguments: &[&str]) -> Result<Self> {
        let primary = Redis::start(arguments)?;
        let port = primary.port().to_string();
        let replica = Redis::start(arguments)?;
        replica.run(["REPLICAOF", "127.0.0.1", &port])?;
        replica.wait_until_replicating()?;

        let quorum = SENTINELS / 2 + 1;
        let mut settings = format!("sentinel monitor {SERVICE} 127.0.0.1 {port} {quorum}\n");
        let login = primary.password().map(|word| format!("auth-pass {word:?}"));
        for setting in TIMING.into_iter().chain(login.as_deref()) {
            let setting = setting.replacen(' ', &format!(" {SERVICE} "), 1);
            settings += &format!("sentinel {setting}\n");
        }
        let sentinels = (0..SENTINELS).map(|_| Redis::launch(&settings, &["--sentinel"], None));
        let sentinels = sentinels.collect::<Result<Vec<_>>>()?;
        for sentinel in &sentinels {
            let count = |what| anyhow::Ok(ask(sentinel, what)?.items().len());
            wait_until("the Sentinels know the replica and each other", || {
                Ok(count("REPLICAS")? == 1 && count("SENTINELS")? == SENTINELS - 1)
            })?;
        }
        Ok(Self {
            sentinels,
            nodes: [primary, replica],
        })
    }

    pub fn url(&self) -> String {
        let hosts = Vec::from_iter(self.sentinels.iter().map(|s| s.address().to_string()));
        let login = self.nodes[0].url_login();
        format!("redis+sentinel://{login}{}/{SERVICE}", hosts.join(","))
    }

    pub fn sentinels(&self) -> &[Redis] {
        &self.sentinels
    }

    /// The first primary, then its replica. A failover does not reorder them.
    pub fn nodes(&self) -> &[Redis] {
        &self.nodes
    }

    /// The node that the first running Sentinel names as the primary.
    pub fn primary(&self) -> Result<&Redis> {
        self.named_by(self.first_running()?)
    }

    /// Has the Sentinels promote the replica, and returns it once they all name it.
    pub fn fail_over(&self) -> Result<&Redis> {
        let old = self.primary()?.port();
        // Refused until the Sentinel has heard enough from the replica.
        wait_until("a failover begins", || {
            Ok(ask(self.first_running()?, "FAILOVER").is_ok() || self.primary()?.port() != old)
        })?;
        for sentinel in self.running() {
            wait_until("the Sentinels name the new primary", || {
                Ok(self.named_by(sentinel)?.port() != old)
            })?;
        }
        self.primary()
    }

    fn running(&self) -> impl Iterator<Item = &Redis> {
        self.sentinels.iter().filter(|node| node.is_running())
    }

    fn first_running(&self) -> Result<&Redis> {
        self.running().next().context("no Sentinel is running")
    }

    fn named_by(&self, sentinel: &Redis) -> Result<&Redis> {
        let address = ask(sentinel, "GET-MASTER-ADDR-BY-NAME")?;
        let port = address.items().get(1).map(Value::text);
        let mut nodes = self.nodes.iter();
        nodes
            .find(|node| Some(node.port().to_string()) == port)
            .with_context(|| format!("a Sentinel names {address:?} as the primary"))
    }
}

fn ask(sentinel: &Redis, subcommand: &str) -> Result<Value> {
    Ok(sentinel.run(["SENTINEL", subcommand, SERVICE])?.value())
}
