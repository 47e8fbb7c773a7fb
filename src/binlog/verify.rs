//! Comparing what Redis holds with the database, for `levee verify`.

use std::rc::Rc;

use anyhow::Result;
use bytes::Bytes;
use futures_util::future::try_join_all;

use super::context::Context;
use super::keyspace::{Cached, Scan, Target};
use super::{Parts, barrier, stream};
use crate::mapping::{MAX_BATCH, MappedKey, Resolution};

pub struct Options {
    /// How many keys to draw at random; `None` for all.
    pub sample: Option<usize>,
    pub repair: bool,
}

/// A value that differs from its row, and still did after the barrier.
pub struct Finding {
    pub key: Bytes,
    pub fate: Fate,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Left,
    Deleted,
    /// It has no expiry although its mapping has, so Levee did not write it and won't delete it.
    Foreign,
}

#[derive(Default)]
pub struct Summary {
    pub compared: usize,
    /// The barrier could not be passed, so a difference may be a change that is on its way.
    pub unsynced: bool,
}

struct Verifier<F> {
    context: Rc<Context>,
    repair: bool,
    summary: Summary,
    report: F,
}

/// Call it inside a `LocalSet`.
pub async fn run(parts: Parts, options: Options, report: impl FnMut(Finding)) -> Result<Summary> {
    let context = Context::new(parts);
    if context.mysql.follows_binlog() {
        let (position, heard) = tokio::sync::watch::channel(None);
        tokio::task::spawn_local(stream::read(context.clone(), position));
        tokio::task::spawn_local(barrier::run(context.clone(), heard));
    }
    let mut verifier = Verifier {
        context: context.clone(),
        repair: options.repair,
        summary: Summary::default(),
        report,
    };
    let (mut sample, mut seen) = (Vec::new(), 0);
    for node in &context.topology()?.layout.primaries {
        let mut scan = Scan::new(&context, node, context.mappings.all(), Target::Values);
        while let Some(keys) = scan.next().await? {
            let Some(size) = options.sample else {
                verifier.check(&keys).await?;
                continue;
            };
            // Reservoir sampling: every key is as likely to stay as any other.
            for key in keys {
                seen += 1;
                if sample.len() < size {
                    sample.push(detached(&context, &key));
                } else if let Some(place) = sample.get_mut(fastrand::usize(..seen)) {
                    *place = detached(&context, &key);
                }
            }
        }
    }
    verifier
        .check(&Vec::from_iter(sample.into_iter().flatten()))
        .await?;
    Ok(verifier.summary)
}

/// A copy that does not keep its whole page of the scan in memory.
fn detached(context: &Context, key: &MappedKey) -> Option<MappedKey> {
    match context.mappings.resolve(&Bytes::copy_from_slice(&key.key)) {
        Resolution::Mapped(key) => Some(key),
        _ => None,
    }
}

impl<F: FnMut(Finding)> Verifier<F> {
    async fn check(&mut self, keys: &[MappedKey]) -> Result<()> {
        for batch in keys.chunks(MAX_BATCH) {
            let cached = Cached::read_all(&self.context, batch).await?;
            self.summary.compared += cached.len();
            let suspects = self.differing(cached).await?;
            if !suspects.is_empty() {
                self.confirm(suspects).await?;
            }
        }
        Ok(())
    }

    /// A value that was only waiting for its delete is gone after the barrier.
    async fn confirm(&mut self, suspects: Vec<Cached>) -> Result<()> {
        let context = &self.context;
        if context.mysql.follows_binlog() && !self.summary.unsynced {
            self.summary.unsynced = !context.freshness.barrier.sync().await;
        }
        let unchanged = suspects.iter().map(async |suspect| {
            let now = Cached::read(context, &suspect.key).await?;
            anyhow::Ok(now.filter(|now| now.value == suspect.value))
        });
        let unchanged = try_join_all(unchanged).await?.into_iter().flatten();
        for cached in self.differing(unchanged.collect()).await? {
            let fate = if cached.is_foreign {
                Fate::Foreign
            } else if self.repair {
                cached.discard(context).await?;
                Fate::Deleted
            } else {
                Fate::Left
            };
            let key = cached.key.key;
            (self.report)(Finding { key, fate });
        }
        Ok(())
    }

    async fn differing(&self, cached: Vec<Cached>) -> Result<Vec<Cached>> {
        let verdicts =
            try_join_all(cached.iter().map(|it| it.differs(&self.context, false))).await?;
        let judged = cached.into_iter().zip(verdicts);
        Ok(judged
            .filter_map(|(cached, differs)| differs.then_some(cached))
            .collect())
    }
}
