//! Comparing what Redis holds with the database, for `levee verify`.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use futures_util::stream::{Stream, StreamExt, TryStreamExt, iter, try_unfold};
use tokio::time::{Instant, sleep};

use super::context::Context;
use super::keyspace::{Cached, Scan, Target};
use super::{Parts, barrier, stream};
use crate::mapping::{MAX_BATCH, MappedKey, Resolution};
use crate::mysql::LoadError;

/// So that Redis, the database and this process all have work.
const GROUPS_AT_A_TIME: usize = 8;
/// Past this many keys whose loads fail, the fault is the database's, and the run ends.
const MOST_UNLOADABLE: usize = 100;
/// Refused loads are tried again, until none has been answered for this long.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);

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

#[derive(PartialEq)]
pub enum Fate {
    Left,
    Deleted,
    /// It has no expiry although its mapping has, so Levee did not write it and won't delete it.
    Foreign,
    /// Its row could not be loaded, for this reason, so it may not differ at all.
    Unloadable(Arc<str>),
}

#[derive(Default)]
pub struct Summary {
    pub compared: usize,
    pub unloadable: usize,
    /// The barrier could not be passed, so a difference may be a change that is on its way.
    pub unsynced: bool,
}

struct Verifier<F> {
    context: Rc<Context>,
    repair: bool,
    summary: RefCell<Summary>,
    report: RefCell<F>,
    refused_since: Cell<Option<Instant>>,
}

/// Call it on a local runtime.
pub async fn run(parts: Parts, options: Options, report: impl FnMut(Finding)) -> Result<Summary> {
    let context = Context::new(parts);
    if context.mysql.follows_binlog() {
        let (position, heard) = tokio::sync::watch::channel(None);
        tokio::task::spawn_local(stream::read(context.clone(), position));
        tokio::task::spawn_local(barrier::run(context.clone(), heard));
    }
    let verifier = Verifier {
        context: context.clone(),
        repair: options.repair,
        summary: RefCell::default(),
        report: report.into(),
        refused_since: Cell::default(),
    };
    let (topology, mappings) = (context.topology()?, context.mappings.all());
    let scans = iter(&topology.layout.primaries)
        .map(|node| Scan::new(&context, node, mappings, Target::Values));
    let pages = scans.flat_map(|scan| {
        try_unfold(scan, async |mut scan| {
            anyhow::Ok(scan.next().await?.map(|page| (iter(page).map(Ok), scan)))
        })
    });
    let keys = match options.sample {
        None => pages.try_flatten().left_stream(),
        Some(size) => iter(sample(&context, pages.try_flatten(), size).await?)
            .map(Ok)
            .right_stream(),
    };
    let groups = keys.try_chunks(MAX_BATCH).map_err(|failure| failure.1);
    groups
        .try_for_each_concurrent(GROUPS_AT_A_TIME, |keys| verifier.check(keys))
        .await?;
    Ok(verifier.summary.take())
}

/// Reservoir sampling: every key is as likely to stay as any other.
async fn sample(
    context: &Context,
    keys: impl Stream<Item = Result<MappedKey>>,
    size: usize,
) -> Result<Vec<MappedKey>> {
    let (mut keys, mut sample) = (pin!(keys.enumerate()), Vec::new());
    while let Some((earlier, key)) = keys.next().await {
        let key = key?;
        if sample.len() < size {
            sample.push(detached(context, &key));
        } else if let Some(place) = sample.get_mut(fastrand::usize(..=earlier)) {
            *place = detached(context, &key);
        }
    }
    Ok(sample.into_iter().flatten().collect())
}

/// A copy that does not keep its whole page of the scan in memory.
fn detached(context: &Context, key: &MappedKey) -> Option<MappedKey> {
    match context.mappings.resolve(&Bytes::copy_from_slice(&key.key)) {
        Resolution::Mapped(key) => Some(key),
        _ => None,
    }
}

impl<F: FnMut(Finding)> Verifier<F> {
    async fn check(&self, keys: Vec<MappedKey>) -> Result<()> {
        let cached = Cached::read_all(&self.context, &keys).await?;
        self.summary.borrow_mut().compared += cached.len();
        let suspects = self.differing(cached).await?;
        if !suspects.is_empty() {
            self.confirm(suspects).await?;
        }
        Ok(())
    }

    /// A value that was only waiting for its delete is gone after the barrier.
    async fn confirm(&self, suspects: Vec<Cached>) -> Result<()> {
        let context = &self.context;
        let may_sync = context.mysql.follows_binlog() && !self.summary.borrow().unsynced;
        if may_sync && !context.freshness.barrier.sync().await {
            self.summary.borrow_mut().unsynced = true;
        }
        let unchanged = suspects.iter().map(async |suspect| {
            let now = Cached::read(context, &suspect.key).await?;
            anyhow::Ok(now.filter(|now| now.value == suspect.value))
        });
        let unchanged = try_join_all(unchanged).await?.into_iter().flatten();
        for cached in self.differing(unchanged.collect()).await? {
            let fate = if cached.is_foreign(context).await? {
                Fate::Foreign
            } else if self.repair {
                cached.discard(context).await?;
                Fate::Deleted
            } else {
                Fate::Left
            };
            self.tell(cached, fate);
        }
        Ok(())
    }

    async fn differing(&self, cached: Vec<Cached>) -> Result<Vec<Cached>> {
        let verdicts = join_all(cached.iter().map(|it| self.differs(it))).await;
        let mut differing = Vec::new();
        for (cached, verdict) in cached.into_iter().zip(verdicts) {
            match verdict {
                Ok(differs) => differing.extend(differs.then_some(cached)),
                Err(LoadError::Failed(cause))
                    if self.summary.borrow().unloadable < MOST_UNLOADABLE =>
                {
                    self.summary.borrow_mut().unloadable += 1;
                    self.tell(cached, Fate::Unloadable(cause));
                }
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(differing)
    }

    async fn differs(&self, cached: &Cached) -> Result<bool, LoadError> {
        loop {
            let verdict = cached.differs(&self.context, false).await;
            let since = self.refused_since.get().unwrap_or_else(Instant::now);
            let is_refused = matches!(verdict, Err(LoadError::Refused(_)));
            self.refused_since.set(is_refused.then_some(since));
            if !is_refused || since.elapsed() > PATIENCE {
                return verdict;
            }
            sleep(PAUSE).await;
        }
    }

    fn tell(&self, cached: Cached, fate: Fate) {
        let key = cached.key.key;
        (self.report.borrow_mut())(Finding { key, fate });
    }
}
