//! Moving one Cluster slot in separate steps, so that a test can act between them.

use anyhow::Result;

use super::cluster::node_id;
use super::{Cluster, PATIENCE, Redis, Value, wait_until};

const KEYS_PER_MOVE: &str = "100";

pub struct Migration<'a> {
    cluster: &'a Cluster,
    slot: String,
    source: &'a Redis,
    target: &'a Redis,
}

impl<'a> Migration<'a> {
    pub(super) fn begin(
        cluster: &'a Cluster,
        slot: u16,
        source: &'a Redis,
        target: &'a Redis,
    ) -> Result<Self> {
        let migration = Self {
            cluster,
            slot: slot.to_string(),
            source,
            target,
        };
        migration.set_slot(target, "IMPORTING", source)?;
        migration.set_slot(source, "MIGRATING", target)?;
        Ok(migration)
    }

    /// Moves these keys only. The source answers ASK for them from now on.
    pub fn move_keys(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
        let port = self.target.port().to_string();
        let timeout = PATIENCE.as_millis().to_string();
        let mut command = vec!["MIGRATE", "127.0.0.1", &port, "", "0", &timeout];
        command.extend(self.target.password().into_iter().flat_map(|p| ["AUTH", p]));
        command.push("KEYS");
        let keys = Vec::from_iter(keys);
        let command = command.into_iter().map(str::as_bytes);
        let command = command.chain(keys.iter().map(AsRef::as_ref));
        self.source.run(command).map(drop)
    }

    pub fn move_all_keys(&self) -> Result<()> {
        loop {
            let list = ["CLUSTER", "GETKEYSINSLOT", &self.slot, KEYS_PER_MOVE];
            let keys = self.source.run(list)?.value();
            if keys.items().is_empty() {
                return Ok(());
            }
            self.move_keys(keys.items().iter().filter_map(|key| match key {
                Value::Bulk(key) => Some(key),
                _ => None,
            }))?;
        }
    }

    /// Moves the remaining keys and hands the slot over. The source answers MOVED from now on.
    pub fn finish(self) -> Result<()> {
        self.move_all_keys()?;
        // Else the target claims the slot under too low an epoch, and the source's gossip wins it back.
        wait_until("the target knows the source's epoch", || {
            Ok(epoch(self.target, "cluster_current_epoch:")?
                >= epoch(self.source, "cluster_my_epoch:")?)
        })?;
        self.set_slot(self.target, "NODE", self.target)?;
        self.set_slot(self.source, "NODE", self.target)?;
        for node in self.cluster.running() {
            // Only quicker than gossip: replicas refuse it, and learn the news by themselves.
            let _ = self.set_slot(node, "NODE", self.target);
        }
        self.cluster.wait_until_settled()
    }

    fn set_slot(&self, on: &Redis, state: &str, other: &Redis) -> Result<()> {
        on.run(["CLUSTER", "SETSLOT", &self.slot, state, &node_id(other)?])
            .map(drop)
    }
}

fn epoch(node: &Redis, field: &str) -> Result<u64> {
    let info = node.run(["CLUSTER", "INFO"])?.text();
    let value = info.lines().find_map(|line| line.strip_prefix(field));
    Ok(value.unwrap_or_default().parse()?)
}
