//! A Redis Cluster, built by commands.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

use super::{Migration, Redis, Value, wait_until};
use crate::command::Slot;

const SLOTS: usize = 16_384;

pub struct Cluster {
    nodes: Vec<Redis>,
    arguments: Vec<String>,
}

impl Cluster {
    /// Splits the slots evenly over the primaries, gives each that many replicas, and passes
    /// `arguments` to every node. Takes two seconds, for which a new primary refuses to serve.
    pub fn start(primaries: usize, replicas_each: usize, arguments: &[&str]) -> Result<Self> {
        ensure!(primaries > 0, "a Cluster needs a primary");
        let arguments = ["--cluster-enabled", "yes"].iter().chain(arguments);
        let mut cluster = Self {
            nodes: Vec::new(),
            arguments: arguments.map(ToString::to_string).collect(),
        };
        for index in 0..primaries * (1 + replicas_each) {
            let node = cluster.start_node()?;
            if index < primaries {
                let boundary = |index| (index * SLOTS + primaries / 2) / primaries;
                let slots = (boundary(index)..boundary(index + 1)).map(|slot| slot.to_string());
                node.run(
                    ["CLUSTER".into(), "ADDSLOTS".into()]
                        .into_iter()
                        .chain(slots),
                )?;
                node.run(["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()])?;
            }
            cluster.admit(node)?;
        }
        cluster.wait_until_acquainted()?;

        let (primaries, replicas) = cluster.nodes.split_at(primaries);
        for (replica, primary) in replicas.iter().zip(primaries.iter().cycle()) {
            replica.run(["CLUSTER", "REPLICATE", &node_id(primary)?])?;
        }
        replicas
            .iter()
            .try_for_each(Redis::wait_until_replicating)?;
        // A primary that has yet to hear of a replica would neither name it nor vote for it.
        for primary in primaries {
            wait_until("every replica is announced", || {
                let ranges = slot_ranges(primary)?;
                Ok(ranges.iter().all(|range| range.ports.len() > replicas_each))
            })?;
        }
        cluster.wait_until_settled().map(|()| cluster)
    }

    /// Adds a primary that owns no slots yet, as the last of `nodes`.
    pub fn add_node(&mut self) -> Result<()> {
        self.admit(self.start_node()?)?;
        self.wait_until_acquainted()?;
        self.wait_until_settled()
    }

    fn start_node(&self) -> Result<Redis> {
        Redis::start(&Vec::from_iter(self.arguments.iter().map(String::as_str)))
    }

    /// Meeting every node is much faster than waiting for gossip.
    fn admit(&mut self, node: Redis) -> Result<()> {
        for other in self.running() {
            node.run(["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()])?;
        }
        self.nodes.push(node);
        Ok(())
    }

    fn wait_until_acquainted(&self) -> Result<()> {
        self.running().try_for_each(|node| {
            wait_until("the Cluster's nodes know each other", || {
                let known = node.run(["CLUSTER", "NODES"])?.text();
                Ok(known.lines().count() == self.nodes.len() && !known.contains("handshake"))
            })
        })
    }

    /// Waits until all running nodes serve, and agree on who owns each slot.
    pub fn wait_until_settled(&self) -> Result<()> {
        wait_until("the Cluster's nodes agree", || {
            let mut views = Vec::new();
            for node in self.running() {
                let info = node.run(["CLUSTER", "INFO"])?.text();
                if !info.contains("cluster_state:ok") {
                    return Ok(false);
                }
                let ranges = slot_ranges(node)?.into_iter();
                views.push(Vec::from_iter(ranges.map(|r| (r.slots, r.ports[0]))));
            }
            Ok(views.windows(2).all(|pair| pair[0] == pair[1]))
        })
    }

    /// The first primaries in slot order, then their replicas. A failover does not reorder them.
    pub fn nodes(&self) -> &[Redis] {
        &self.nodes
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &Redis> {
        self.nodes.iter().filter(|node| node.is_running())
    }

    /// A URL with the first node as its only seed.
    pub fn url(&self) -> String {
        self.nodes[0].url()
    }

    /// The primary that owns the key's slot now.
    pub fn node_for(&self, key: impl AsRef<[u8]>) -> Result<&Redis> {
        let shard = self.shard_for(key.as_ref())?;
        shard.first().copied().context("a stranger owns the slot")
    }

    /// The slot's primary, then its replicas.
    fn shard_for(&self, key: &[u8]) -> Result<Vec<&Redis>> {
        let slot = i64::from(Slot::number(key));
        let ranges = slot_ranges(self.running().next().context("no node is running")?)?;
        let range = ranges.iter().find(|range| range.slots.contains(&slot));
        let ports = &range.context("no node owns the slot")?.ports;
        let node = |port: &i64| self.nodes.iter().find(|n| i64::from(n.port()) == *port);
        Ok(ports.iter().filter_map(node).collect())
    }

    /// Marks the key's slot as migrating to `target`. No key moves yet.
    pub fn begin_migration<'a>(
        &'a self,
        key: impl AsRef<[u8]>,
        target: &'a Redis,
    ) -> Result<Migration<'a>> {
        let slot = Slot::number(key.as_ref());
        Migration::begin(self, slot, self.node_for(key)?, target)
    }

    /// Promotes a replica of the key's primary, by force if that is dead or frozen, and returns it.
    pub fn fail_over(&self, key: impl AsRef<[u8]>) -> Result<&Redis> {
        let shard = self.shard_for(key.as_ref())?;
        let replica = shard.iter().skip(1).find(|node| node.is_running());
        let replica = *replica.context("the key's primary has no running replica")?;
        let force = (!shard[0].is_running()).then_some("TAKEOVER");
        if force.is_none() {
            replica.wait_until_replicating()?;
        }
        replica.run(["CLUSTER", "FAILOVER"].into_iter().chain(force))?;
        wait_until("the replica is promoted", || {
            Ok(self.node_for(&key)?.port() == replica.port())
        })?;
        if force.is_none() {
            // Redis 6.2 leaves the old primary's writes paused, so nobody may take it for a primary.
            let demoted = node_id(shard[0])?;
            for node in self.running() {
                wait_until("every node has heard of the demotion", || {
                    let known = node.run(["CLUSTER", "NODES"])?.text();
                    let mut lines = known.lines();
                    Ok(lines.any(|line| line.starts_with(&demoted) && line.contains("slave")))
                })?;
            }
        }
        self.wait_until_settled().map(|()| replica)
    }
}

pub(super) fn node_id(node: &Redis) -> Result<String> {
    Ok(node.run(["CLUSTER", "MYID"])?.text())
}

struct SlotRange {
    slots: RangeInclusive<i64>,
    /// The primary's, then those of its replicas.
    ports: Vec<i64>,
}

/// The node's view of the Cluster, in slot order.
fn slot_ranges(node: &Redis) -> Result<Vec<SlotRange>> {
    let parse = |range: &Value| {
        let [first, last, nodes @ ..] = range.items() else {
            return None;
        };
        let ports = nodes.iter().map(|node| node.items().get(1)?.integer());
        Some(SlotRange {
            slots: first.integer()?..=last.integer()?,
            ports: ports.collect::<Option<_>>()?,
        })
    };
    let reply = node.run(["CLUSTER", "SLOTS"])?;
    let ranges: Option<Vec<_>> = reply.value().items().iter().map(parse).collect();
    let mut ranges = ranges.with_context(|| format!("CLUSTER SLOTS answered {reply:?}"))?;
    ranges.sort_by_key(|range| *range.slots.start());
    Ok(ranges)
}
