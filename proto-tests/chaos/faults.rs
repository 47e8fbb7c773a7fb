//! What is done to the servers. Each fault ends with all of them healthy again.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use levee::mapping::RESERVED_PREFIX;
use levee::sandbox::{Cluster, Redis, Value, wait_until};

use crate::catalog::{COSTLY, ROWS};
use crate::ledger::TAGS;
use crate::recovery::await_service;
use crate::referee::Referee;
use crate::stage::{PROXIES, Stage};
use crate::{rate, workload};

const SLOTS_MOVED: usize = 9;

#[derive(Clone, Copy, ValueEnum)]
pub enum Fault {
    /// Cut off a primary's replica for a moment, then kill the primary
    KillPrimary,
    /// Freeze a primary until its replica has taken over
    FreezePrimary,
    KillDatabase,
    FreezeDatabase,
    KillProxy,
    FreezeProxy,
    /// Move the slots of ledgers, rows and Levee's own keys. No request may fail
    MoveSlots,
    Flush,
    /// Ask for far more loads than the rate allows. No other request may fail
    Flood,
}

impl Fault {
    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("none is skipped");
        value.get_name().into()
    }

    /// Returns how long after the backend's own recovery service was back.
    pub fn inflict(
        self,
        stage: &mut Stage,
        random: &mut Rng,
        referee: &Referee,
    ) -> Result<Duration> {
        // Some outlast Levee's timeouts, and some do not.
        let length = Duration::from_millis(random.u64(1000..5000));
        let (proxy, tag) = (random.usize(..PROXIES), TAGS[random.usize(..TAGS.len())]);
        sleep(Duration::from_millis(random.u64(..500)));
        if !matches!(self, Self::MoveSlots | Self::Flood) {
            referee.excuse_errors();
        }
        match self {
            Self::KillPrimary | Self::FreezePrimary => {
                return referee.excuse_losses(|| self.lose_primary(stage, tag, referee));
            }
            Self::KillDatabase => {
                stage.database.kill();
                sleep(length);
                stage.database.restart()?;
            }
            Self::FreezeDatabase => {
                stage.database.freeze()?;
                sleep(length);
                stage.database.thaw()?;
            }
            Self::KillProxy => {
                stage.proxies[proxy].kill();
                sleep(length);
                stage.proxies[proxy] = stage.start_proxy(proxy)?;
            }
            Self::FreezeProxy => {
                stage.proxies[proxy].freeze()?;
                sleep(length);
                stage.proxies[proxy].thaw()?;
            }
            Self::MoveSlots => move_slots(&stage.cluster, random)?,
            Self::Flush => referee.excuse_losses(|| {
                let flush = |node: &Redis| node.run(["FLUSHALL"]).map(drop);
                primaries(&stage.cluster)?.into_iter().try_for_each(flush)
            })?,
            Self::Flood => flood(stage, proxy)?,
        }
        Ok(await_service(stage, referee))
    }

    /// The Cluster fails over by itself. Service must be back before the old primary is.
    fn lose_primary(self, stage: &Stage, key: &str, referee: &Referee) -> Result<Duration> {
        let cluster = &stage.cluster;
        let old = cluster.node_for(key)?;
        if matches!(self, Self::KillPrimary) {
            // So the failover loses writes, and brings back values that were invalidated.
            let replica = replica_of(cluster, old)?;
            replica.freeze()?;
            old.run(["CLIENT", "KILL", "TYPE", "replica"])?;
            sleep(Duration::from_millis(700));
            old.kill();
            replica.thaw()?;
        } else {
            old.freeze()?;
        }
        wait_until("a replica takes over", || {
            Ok(cluster.node_for(key)?.is_running())
        })?;
        cluster.wait_until_settled()?;
        let back = await_service(stage, referee);

        match self {
            Self::KillPrimary => old.restart()?,
            _ => old.thaw()?,
        }
        old.wait_until_replicating()?;
        for node in cluster.nodes() {
            wait_until("every node knows of the new replica", || {
                let view = node.run(["CLUSTER", "NODES"])?.text();
                let replicas = view.matches("slave").count();
                Ok(!view.contains("fail") && 2 * replicas == cluster.nodes().len())
            })?;
        }
        cluster.wait_until_settled().map(|()| back)
    }
}

/// Those whose INFO has `value` in `field`.
fn nodes_with<'c>(cluster: &'c Cluster, field: &str, value: &str) -> Result<Vec<&'c Redis>> {
    let mut found = Vec::new();
    for node in cluster.nodes() {
        if node.info(field)?.as_deref() == Some(value) {
            found.push(node);
        }
    }
    Ok(found)
}

fn primaries(cluster: &Cluster) -> Result<Vec<&Redis>> {
    nodes_with(cluster, "role", "master")
}

fn replica_of<'c>(cluster: &'c Cluster, primary: &Redis) -> Result<&'c Redis> {
    let mut replicas = nodes_with(cluster, "master_port", &primary.port().to_string())?;
    replicas.pop().context("a primary has no replica")
}

fn is_side_key(key: &str) -> bool {
    (key.rsplit_once(':')).is_some_and(|(_, id)| id.parse::<i32>().is_ok())
}

fn move_slots(cluster: &Cluster, random: &mut Rng) -> Result<()> {
    let primaries = primaries(cluster)?;
    let mut own_keys = Vec::new();
    for node in &primaries {
        let keys = node.run(["KEYS", &format!("{RESERVED_PREFIX}*")])?.value();
        // Null markers are many, and move with their rows anyway.
        let keys = keys.items().iter().map(Value::text);
        own_keys.extend(keys.filter(|key| !is_side_key(key)));
    }
    own_keys.sort();
    for turn in 0..SLOTS_MOVED {
        let key = match turn % 3 {
            0 => random.choice(&own_keys).cloned(),
            1 => random.choice(TAGS).map(String::from),
            _ => None,
        };
        let key = key.unwrap_or_else(|| format!("item:{}", random.usize(..workload::HOT_ROWS)));
        let source = cluster.node_for(&key)?.port();
        let others = Vec::from_iter(primaries.iter().filter(|node| node.port() != source));
        let migration = cluster.begin_migration(&key, others[random.usize(..others.len())])?;
        sleep(Duration::from_millis(random.u64(..200)));
        migration.move_all_keys()?;
        sleep(Duration::from_millis(random.u64(..200)));
        migration.finish()?;
    }
    Ok(())
}

fn flood(stage: &Stage, proxy: usize) -> Result<()> {
    let keys = (ROWS..ROWS + 5 * rate::LIMIT).map(|id| format!("{COSTLY}:{id}"));
    let mut client = workload::connect(stage.proxies[proxy].address())?;
    for reply in client.pipeline(keys.map(|key| ["GET".into(), key]))? {
        let is_right = reply.value() == Value::Nil || reply.text().starts_with("DBBUSY ");
        ensure!(is_right, "an absent row gave {reply:?}");
    }
    Ok(())
}
