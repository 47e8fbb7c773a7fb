//! One unbroken reading of the binlog.
//!
//! For each group of commits: delete the keys, then advance the checkpoints, then tell the stream.
//! So whatever a proxy has read from the stream is already true of Redis.

use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use anyhow::anyhow;
use tokio::time::{Instant, MissedTickBehavior, interval};

use super::chores::{Chores, Finished, announce_sweep};
use super::ledger::{Ledger, leave_alone};
use super::opening::open_feed;
use super::{End, Memory};
use crate::binlog::checkpoint::{Checkpoint, Chore, ChoreKind};
use crate::binlog::context::Context;
use crate::binlog::feed::{Changes, Feed, FeedError, Position};
use crate::binlog::stream::{Change, Extent, Writer};
use crate::metrics;

/// How soon a quiet follower notices a FLUSHALL or a failover.
const CONFIRM_EVERY: Duration = Duration::from_millis(200);
/// Longer than a failover takes. It grows each time, since the primary may simply be dead.
const CUT_OFF_AFTER: Duration = Duration::from_secs(20);

pub(super) struct Term<'a> {
    context: &'a Rc<Context>,
    memory: &'a mut Memory,
    ledger: Ledger,
    stream: Writer,
    chores: Chores,
}

impl<'a> Term<'a> {
    pub async fn serve(
        context: &'a Rc<Context>,
        memory: &'a mut Memory,
    ) -> Result<Infallible, End> {
        let mut ledger = Ledger::open(context).await?;
        let (feed, from) = open_feed(context, &mut ledger, memory).await?;
        tracing::info!("following the binlog from {:?}", from.to_string());
        let mut term = Self {
            context,
            memory,
            ledger,
            stream: Writer::new(from.clone()),
            chores: Chores::default(),
        };
        let is_in_doubt = |mapping: &usize| {
            let mut chores = term
                .ledger
                .checkpoints(*mapping)
                .flatten()
                .flat_map(|it| &it.chore);
            chores.next().is_some()
        };
        let untraced = (0..context.fields.len()).filter(is_in_doubt);
        let untraced = untraced.map(|mapping| Change::whole(mapping, Extent::Untraced));
        term.publish(from, untraced.collect()).await;
        term.run(feed).await
    }

    async fn run(mut self, mut feed: Feed) -> Result<Infallible, End> {
        let mut confirmations = interval(CONFIRM_EVERY);
        confirmations.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut lost, mut recovery) = (self.ledger.lost(), pin!(self.ledger.recovery()));
        let mut lost_since = Instant::now();
        loop {
            if lost != self.ledger.lost() {
                (lost, lost_since) = (self.ledger.lost(), Instant::now());
                recovery.set(self.ledger.recovery());
            }
            self.chores.start_due(self.context, &self.ledger);
            tokio::select! {
                changes = feed.next() => match changes {
                    Err(FeedError::PositionLost(cause)) => {
                        self.memory.dead_end = Some((self.stream.position().clone(), cause));
                        return Err(End::Restart("the binlog can't be followed from here"));
                    }
                    changes => self.apply(changes?).await?,
                },
                finished = self.chores.next() => self.clear(finished).await?,
                _ = confirmations.tick() => {
                    self.ledger.update(leave_alone).await?;
                    self.yield_if_cut_off(lost_since)?;
                }
                () = &mut recovery => return Err(End::Restart("a primary works again")),
            }
        }
    }

    /// A primary may be out of this proxy's reach alone, while the others serve its stale values.
    fn yield_if_cut_off(&mut self, since: Instant) -> Result<(), End> {
        let times = &mut self.memory.times_cut_off;
        if self.ledger.lost() == 0 {
            *times = 0;
        } else if self.chores.is_idle() && since.elapsed() > CUT_OFF_AFTER * (*times + 1) {
            *times += 1;
            return Err(anyhow!("a primary is out of reach, so another proxy may try").into());
        }
        Ok(())
    }

    async fn apply(&mut self, Changes { to, mappings }: Changes) -> Result<(), End> {
        let keys = mappings.iter().flat_map(|it| &it.keys);
        self.ledger.delete(keys.clone()).await?;
        metrics::INVALIDATED_KEYS.add(keys.count() as u64);

        let mut sweeps = vec![None; self.context.fields.len()];
        let mut changes = Vec::new();
        for changed in mappings {
            let (mapping, keys, mut extent) = (changed.mapping, changed.keys, Extent::Keys);
            if let Some(cause) = changed.sweep {
                announce_sweep(self.context, mapping, &cause);
                (sweeps[mapping], extent) = (Some(Chore::new(ChoreKind::Sweep)), Extent::Untraced);
            }
            changes.push(Change {
                mapping,
                extent,
                keys,
            });
        }
        let advance = |mapping: usize, old: Option<&Checkpoint>| {
            old.map(|old| Checkpoint {
                position: old.position.join(&to),
                chore: sweeps[mapping].clone().or_else(|| old.chore.clone()),
            })
        };
        self.ledger.update(advance).await?;
        self.publish(to, changes).await;
        Ok(())
    }

    async fn clear(&mut self, finished: Finished) -> Result<(), End> {
        if finished.is_empty() {
            return Ok(());
        }
        let mut mappings = Vec::from_iter(finished.iter().map(|(mapping, _)| *mapping));
        mappings.dedup();
        // Told first, so that the barrier vouches for no mapping whose listeners have not heard.
        let swept = mappings
            .into_iter()
            .map(|it| Change::whole(it, Extent::Swept));
        self.publish(self.stream.position().clone(), swept.collect())
            .await;
        let clear = |mapping: usize, old: Option<&Checkpoint>| {
            let Checkpoint { position, chore } = old?.clone();
            let chore = chore.filter(|chore| !finished.contains(&(mapping, chore.clone())));
            Some(Checkpoint { position, chore })
        };
        self.ledger.update(clear).await
    }

    /// A stream that fails holds up no delete. Its readers see a gap, or hear it all again.
    async fn publish(&mut self, to: Position, changes: Vec<Change>) {
        if !self.ledger.reaches(self.context.stream.slot) {
            return self.stream.skip(to);
        }
        match self.stream.append(self.context, to.clone(), changes).await {
            Ok(()) => self.memory.published = Some(to),
            Err(fault) => tracing::warn!("cannot write the stream of changes: {fault}"),
        }
    }
}
