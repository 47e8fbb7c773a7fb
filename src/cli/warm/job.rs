//! Warming one mapping.
//!
//! The scan gives only keys. Each row is read later, under its key's lease, as for any reader, so a
//! change that overtakes the load keeps the row out of Redis.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures_util::stream::{self, Stream, StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep, sleep_until};

use crate::binlog::feed::KeyScan;
use crate::cache::{Cache, Loaded};
use crate::mapping::{MAX_BATCH, Mapping, Rows};
use crate::metrics::{CANCELLED_FILLS, Counter, FAILED_FILLS, FILLS};
use crate::mysql;
use crate::resp::reply;
use crate::text::readable;

/// How long it waits for a busy database, or for a checkpoint, while no key gets through.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);
/// For a key whose load fails or is overtaken, as opposed to being refused.
const TRIES: u32 = 5;
/// Past this many, Redis is full or down, and further loads would be for nothing.
const MOST_FAILED_FILLS: u64 = 10_000;
const BAR: &str = "{prefix} {wide_bar} {human_pos} of about {human_len} keys, {eta} left";
const NO_CHECKPOINT: &str = "no proxy follows the binlog for this mapping, so nothing would remove \
    a row that changes; start levee run with this config first";
const OVERTAKEN: &str = "each load was overtaken by a change, or outlasted its lease";

enum Setback {
    Wait(String),
    Failure(String),
}

#[derive(Default)]
pub struct Tally {
    pub keys: u64,
    pub stored: u64,
    pub failed: u64,
    /// Why it stopped early, or else the first failure.
    pub error: Option<String>,
}

pub struct Job<'a> {
    cache: &'a Rc<Cache>,
    mysql: &'a mysql::Settings,
    mapping: &'a Arc<Mapping>,
    rate: Option<NonZeroU32>,
    bar: ProgressBar,
    last_progress: Cell<Instant>,
    tally: RefCell<Tally>,
}

impl<'a> Job<'a> {
    pub fn new(
        cache: &'a Rc<Cache>,
        mysql: &'a mysql::Settings,
        mapping: &'a Arc<Mapping>,
        rate: Option<NonZeroU32>,
    ) -> Self {
        let style = ProgressStyle::with_template(BAR).expect("the template is valid");
        Self {
            bar: (ProgressBar::no_length().with_style(style))
                .with_prefix(mapping.name().to_owned()),
            last_progress: Instant::now().into(),
            tally: RefCell::default(),
            cache,
            mysql,
            mapping,
            rate,
        }
    }

    pub async fn run(self, limit: u64) -> Tally {
        let outcome = self.warm_all(limit).await;
        self.bar.finish_and_clear();
        let (mut tally, refused) = (self.tally.take(), self.count(&FAILED_FILLS));
        tally.stored = self.count(&FILLS);
        tally.failed += refused;
        if let Err(cause) = outcome {
            tally.error = Some(format!("{cause:#}"));
        } else if refused > 0 {
            let cause = "Redis refused some rows: it is full, down or moving their slots";
            tally.error.get_or_insert(cause.into());
        }
        tally
    }

    async fn warm_all(&self, limit: u64) -> Result<()> {
        let keys = self.keys(limit).await?;
        let start = Instant::now();
        self.last_progress.set(start);
        let warmed = (keys.take(limit.try_into()?).enumerate()).map(async |(number, key)| {
            if let Some(rate) = self.rate {
                // Keys set off in groups, so that they still share queries.
                let group = MAX_BATCH.min(rate.get() as usize);
                let due = (number - number % group) as f64 / f64::from(rate.get());
                sleep_until(start + Duration::from_secs_f64(due)).await;
            }
            self.warm(&key?).await
        });
        let mut warmed = pin!(warmed.buffer_unordered(self.window()));
        while warmed.try_next().await?.is_some() {
            self.tally.borrow_mut().keys += 1;
            self.bar.inc(1);
            ensure!(
                self.count(&FAILED_FILLS) < MOST_FAILED_FILLS,
                "stopped, because Redis refuses the rows"
            );
        }
        Ok(())
    }

    async fn keys(&self, limit: u64) -> Result<impl Stream<Item = Result<Bytes>>> {
        if self.mapping.parameter_names().is_empty() {
            let only = self.mapping.spell::<&[u8]>(&[]);
            return Ok(stream::iter(only.map(Ok)).left_stream());
        }
        let scan = KeyScan::open(self.mysql, self.mapping.clone()).await?;
        self.bar.set_length(scan.estimate().min(limit));
        let pages = stream::try_unfold(scan, async |mut scan| {
            anyhow::Ok(scan.next().await?.map(|keys| (keys, scan)))
        });
        let (mut seen, hasher) = (HashSet::new(), RandomState::new());
        let rows = self.mapping.rows();
        let new_keys = move |mut keys: Vec<Bytes>| {
            // Only a many-row mapping repeats its keys so often that all are worth remembering.
            if rows == Rows::One {
                seen.clear();
            }
            keys.retain(|key| seen.insert(hasher.hash_one(key)));
            stream::iter(keys).map(anyhow::Ok)
        };
        Ok(pages.map_ok(new_keys).try_flatten().right_stream())
    }

    /// Keys under way: a full query for each connection that background loads may use, and the next.
    fn window(&self) -> usize {
        let batch = self.mapping.plan().map_or(1, |plan| plan.max_keys());
        let connections = usize::from(self.mysql.max_connections.get());
        (batch * connections).min(self.mysql.max_queued.get() as usize)
    }

    /// Fails only for what stops the whole job.
    async fn warm(&self, key: &Bytes) -> Result<()> {
        let mut failures = 0;
        loop {
            let obstacle = match self.attempt(key).await {
                Ok(()) => break,
                Err(Setback::Wait(cause)) => cause,
                Err(Setback::Failure(cause)) => {
                    failures += 1;
                    cause
                }
            };
            if failures == TRIES {
                let mut tally = self.tally.borrow_mut();
                tally.failed += 1;
                tally
                    .error
                    .get_or_insert(format!("{}: {obstacle}", readable(key)));
                break;
            }
            if self.last_progress.get().elapsed() > PATIENCE {
                bail!(obstacle);
            }
            sleep(PAUSE).await;
        }
        self.last_progress.set(Instant::now());
        Ok(())
    }

    async fn attempt(&self, key: &Bytes) -> Result<(), Setback> {
        let has_checkpoint = || match self.cache.may_store(self.mapping) {
            true => Ok(()),
            false => Err(Setback::Wait(NO_CHECKPOINT.into())),
        };
        has_checkpoint()?;
        if self.cache.holds(key).await {
            return Ok(());
        }
        let cancelled = self.count(&CANCELLED_FILLS);
        match self.cache.warm(key).await {
            Loaded::Failed(error) if reply::has_code(&error, "DBBUSY") => {
                Err(Setback::Wait(reply::string(&error)))
            }
            Loaded::Failed(error) => Err(Setback::Failure(reply::string(&error))),
            // Only after a cancelled fill is it worth asking whose it was.
            Loaded::Row(_)
                if self.count(&CANCELLED_FILLS) > cancelled && !self.cache.holds(key).await =>
            {
                Err(Setback::Failure(OVERTAKEN.into()))
            }
            _ => has_checkpoint(),
        }
    }

    fn count(&self, counter: &Counter) -> u64 {
        self.mapping.metrics.get(counter)
    }
}
