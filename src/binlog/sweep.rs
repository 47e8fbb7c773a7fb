//! Sweeps and comparisons.
//!
//! Both go over Redis twice: first the side keys, which cancels every load that could have read an
//! old row, and only then the values. In one pass, such a load could store its row behind the scan.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use tokio::time::sleep;

use super::checkpoint::ChoreKind;
use super::context::Context;
use super::keyspace::{Cached, Scan, Target, delete_singly};
use crate::cache::side_key;
use crate::command::Slot;
use crate::mapping::{MAX_BATCH, MappedKey, Mapping};
use crate::metrics;
use crate::mysql::LoadError;
use crate::redis::Address;
use crate::resp::{Batch, reply};

pub(super) const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);
/// After this many failed loads, a value is dropped as one that nobody can vouch for. A database
/// that is down ends the term sooner.
const LOADS_PER_KEY: usize = 5;

/// One attempt at a sweep that no checkpoint asks for.
pub(super) async fn sweep(context: &Context, mappings: &[Arc<Mapping>]) -> Result<()> {
    let nodes = &context.topology()?.layout.primaries;
    perform(context, ChoreKind::Sweep, nodes, mappings).await
}

pub(super) async fn perform(
    context: &Context,
    kind: ChoreKind,
    nodes: &[Address],
    mappings: &[Arc<Mapping>],
) -> Result<()> {
    let before = migrations(context, nodes).await;
    for target in [Target::SideKeys, Target::Values] {
        let on_each = nodes
            .iter()
            .map(|node| pass(context, kind, node, mappings, target));
        try_join_all(on_each).await?;
    }
    let moved = migrations(context, nodes).await != before;
    anyhow::ensure!(!moved, "slots moved meanwhile");
    let (counter, done) = match kind {
        ChoreKind::Sweep => (&metrics::SWEEPS, "swept"),
        ChoreKind::Compare => (&metrics::COMPARISONS, "checked the cached values of"),
    };
    counter.add(mappings.len() as u64);
    tracing::info!("{done} {}", names(mappings));
    Ok(())
}

pub(super) fn names(mappings: &[Arc<Mapping>]) -> String {
    Vec::from_iter(mappings.iter().map(|it| it.name())).join(", ")
}

/// Changes whenever a key or a slot goes from one node to another, which a scan could miss.
async fn migrations(context: &Context, nodes: &[Address]) -> Vec<Bytes> {
    if !context.topology().is_ok_and(|it| it.layout.is_cluster()) {
        return Vec::new();
    }
    let on_each = nodes.iter().map(async |node| {
        let link = context.pool.link(node);
        let slots = link.call(&Batch::command(["CLUSTER", "SLOTS"]));
        let stats = reply::string(&link.call(&Batch::command(["INFO", "commandstats"])).await);
        let moves = stats
            .lines()
            .filter(|line| line.starts_with("cmdstat_migrate:"));
        [slots.await, moves.collect::<String>().into()]
    });
    join_all(on_each).await.concat()
}

async fn pass(
    context: &Context,
    kind: ChoreKind,
    node: &Address,
    mappings: &[Arc<Mapping>],
    target: Target,
) -> Result<()> {
    let mut scan = Scan::new(context, node, mappings, target);
    while let Some(keys) = scan.next().await? {
        let names = keys.iter().map(|it| &it.key);
        match (target, kind) {
            (Target::SideKeys, _) => {
                let side_keys = names.map(|key| side_key::of(key, Slot::number(key)));
                delete_singly(context, side_keys).await?;
            }
            (Target::Values, ChoreKind::Sweep) => delete_singly(context, names).await?,
            (Target::Values, ChoreKind::Compare) => {
                for batch in keys.chunks(MAX_BATCH) {
                    drop_stale(context, batch).await?;
                }
            }
        }
    }
    Ok(())
}

async fn drop_stale(context: &Context, keys: &[MappedKey]) -> Result<()> {
    let cached = Cached::read_all(context, keys).await?;
    let checks = cached.iter().map(async |cached| {
        match is_stale(context, cached).await? && !cached.is_foreign(context).await? {
            true => cached.discard(context).await,
            false => Ok(()),
        }
    });
    try_join_all(checks).await.map(drop)
}

async fn is_stale(context: &Context, cached: &Cached) -> Result<bool> {
    let (mut failures, mut is_urgent) = (0, false);
    while failures < LOADS_PER_KEY {
        match cached.differs(context, is_urgent).await {
            Ok(differs) => return Ok(differs),
            Err(LoadError::Failed(_)) => failures += 1,
            Err(refusal) if cached.key.mapping.is_paused() => bail!("{refusal}"),
            // Strict reads go to the database until this ends, so they must not keep it from ending.
            Err(LoadError::Refused(_)) => is_urgent = true,
        }
        sleep(PAUSE_BEFORE_RETRY).await;
    }
    Ok(true)
}
