//! All the primaries, as one term knows them.
//!
//! A primary that fails is set aside with its checkpoints where they were, and the others go on.
//! Once it works again, a new term replays what it missed.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{join_all, select_all};
use tokio::time::{sleep, timeout};

use super::End;
use super::primary::{Edit, Primary, Trouble};
use crate::binlog::checkpoint::Checkpoint;
use crate::binlog::context::{Anchor, Context};
use crate::binlog::feed::Position;
use crate::cache::side_key;
use crate::command::Slot;
use crate::metrics;
use crate::redis::{Address, Redirect, Topology};
use crate::resp::{Batch, reply};

const KNOCK_EVERY: Duration = Duration::from_millis(200);
/// After a MOVED, how long the topology may take to show it.
const SURVEY_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Ledger {
    context: Rc<Context>,
    topology: Arc<Topology>,
    /// Never empty.
    primaries: Vec<Primary>,
    lost: Vec<Anchor>,
}

impl Ledger {
    pub async fn open(context: &Rc<Context>) -> Result<Self, End> {
        let (topology, anchors) = (context.topology()?, context.anchors()?);
        let primaries = anchors.iter().map(|anchor| {
            Primary::new(
                context,
                anchor.clone(),
                Primary::connect(context, &anchor.address),
            )
        });
        let mut ledger = Self {
            context: context.clone(),
            topology,
            primaries: primaries.collect(),
            lost: Vec::new(),
        };
        ledger.update_in_place(&leave_alone).await?;
        Ok(ledger)
    }

    /// What each working primary holds for `mapping`.
    pub fn checkpoints(&self, mapping: usize) -> impl Iterator<Item = Option<&Checkpoint>> {
        self.primaries.iter().map(move |it| it.checkpoint(mapping))
    }

    /// The position that all of `mapping`'s checkpoints have reached.
    pub fn oldest(&self, mapping: usize) -> Option<Position> {
        let positions = self
            .checkpoints(mapping)
            .flatten()
            .map(|it| it.position.clone());
        positions.reduce(|a, b| a.meet(&b))
    }

    /// Whether some primary's checkpoints were read from another node, and so say nothing of it.
    pub fn is_hearsay(&self) -> bool {
        self.primaries.iter().any(|it| it.was_redirected)
    }

    /// The working primaries, including any that has no slot yet.
    pub fn addresses(&self) -> Vec<Address> {
        let all = self.topology.layout.primaries.iter();
        all.filter(|it| !self.is_lost(it)).cloned().collect()
    }

    pub fn reaches(&self, slot: u16) -> bool {
        let layout = &self.topology.layout;
        !self.is_lost(&layout.primaries[layout.owner(slot)])
    }

    fn is_lost(&self, address: &Address) -> bool {
        self.lost.iter().any(|it| it.address == *address)
    }

    pub async fn delete(&mut self, keys: impl Iterator<Item = &Bytes>) -> Result<(), End> {
        let layout = &self.topology.layout;
        let mut by_owner = vec![Vec::new(); layout.primaries.len()];
        for key in keys {
            let slot = Slot::number(key);
            by_owner[layout.owner(slot)].push((slot, key));
        }
        for keys in &mut by_owner {
            keys.sort_unstable_by_key(|(slot, _)| *slot);
        }
        for anchor in &self.lost {
            metrics::FAILED_DELETES.add(by_owner[layout.owner(anchor.key.slot)].len() as u64);
        }
        let deletes = self.primaries.iter().map(async |primary| {
            let keys = &by_owner[layout.owner(primary.anchor.key.slot)];
            let deleted = primary.delete(&self.context, keys, layout.is_cluster());
            deleted.await.map_err(Trouble::Fault)
        });
        let outcomes = join_all(deletes).await;
        self.settle(outcomes).map(drop)
    }

    /// Edits the checkpoints on every working primary, and confirms that they are still there.
    pub async fn update(&mut self, edit: impl Edit) -> Result<(), End> {
        loop {
            self.rehome().await?;
            let surveyed = self.context.redis.topology_changed();
            if self.try_update(&edit).await? {
                return Ok(());
            }
            if Arc::ptr_eq(&self.topology, &self.context.topology()?) {
                (timeout(SURVEY_WAIT, surveyed).await).or(Err(SLOTS_MOVED))?;
            }
        }
    }

    async fn update_in_place(&mut self, edit: &impl Edit) -> Result<(), End> {
        self.try_update(edit)
            .await?
            .then_some(())
            .ok_or(SLOTS_MOVED)
    }

    /// Returns false if some primary's checkpoints are no longer its own.
    async fn try_update(&mut self, edit: &impl Edit) -> Result<bool, End> {
        let updates = self
            .primaries
            .iter_mut()
            .map(|it| it.update(&self.context, edit));
        let outcomes = join_all(updates).await;
        self.settle(outcomes)
    }

    fn settle(&mut self, outcomes: Vec<Result<(), Trouble>>) -> Result<bool, End> {
        let mut is_in_place = true;
        for (index, outcome) in outcomes.into_iter().enumerate().rev() {
            let Err(trouble) = outcome else { continue };
            self.context.redis.doubt_topology();
            match trouble {
                Trouble::Moved => is_in_place = false,
                Trouble::Rewound => return Err(End::Restart("Redis has lost a checkpoint")),
                Trouble::Fault(fault) if self.primaries.len() == 1 => return Err(fault.into()),
                Trouble::Fault(fault) => {
                    let anchor = self.primaries.remove(index).anchor;
                    tracing::warn!(node = %anchor.address, "changes wait until this node works again: {fault}");
                    self.lost.push(anchor);
                }
            }
        }
        Ok(is_in_place)
    }

    /// When slots have only moved, no delete was lost, so the checkpoints can be carried over to
    /// the primaries' new lowest slots. Otherwise each move would cost a comparison.
    async fn rehome(&mut self) -> Result<(), End> {
        let context = self.context.clone();
        let (topology, anchors) = (context.topology()?, context.anchors()?);
        if Arc::ptr_eq(&self.topology, &topology) {
            return Ok(());
        }
        let (old, new) = (&self.topology.layout, &topology.layout);
        let is_kept = |address| new.primaries.contains(address);
        let is_as_before = |anchor: &Anchor| anchors.contains(anchor);
        let may_carry = self.lost.is_empty() || old.has_same_owners(new);
        if !may_carry || !old.primaries.iter().all(is_kept) {
            return Err(End::Restart("Redis's primaries have changed"));
        }
        self.topology = topology.clone();
        if !self.lost.is_empty() {
            return Ok(());
        }
        let carried = Vec::from_iter((0..context.fields.len()).map(|mapping| {
            let chores = self
                .checkpoints(mapping)
                .flatten()
                .filter_map(|it| it.chore.clone());
            Some(Checkpoint {
                position: self.oldest(mapping)?,
                chore: chores.max_by_key(|chore| chore.kind),
            })
        }));
        let (kept, left): (Vec<_>, Vec<_>) = self
            .primaries
            .drain(..)
            .partition(|it| is_as_before(&it.anchor));
        self.primaries = kept;
        for anchor in anchors.iter() {
            if self.primaries.iter().any(|it| it.anchor == *anchor) {
                continue;
            }
            let link = match left.iter().find(|it| it.anchor.address == anchor.address) {
                Some(old) => old.link.clone(),
                None => Primary::connect(&context, &anchor.address),
            };
            let mut primary = Primary::new(&context, anchor.clone(), link);
            let carry = |mapping: usize, _: Option<&Checkpoint>| carried[mapping].clone();
            (primary.update(&context, &carry).await).or(Err(SLOTS_MOVED))?;
            self.primaries.push(primary);
        }
        let unused = left.iter().map(|it| &it.anchor.key);
        let unused = unused.filter(|key| anchors.iter().all(|it| it.key != **key));
        let fields = context
            .fields
            .iter()
            .chain(&context.edition_fields)
            .map(String::as_bytes);
        for key in unused {
            let command = [b"HDEL", &key.name[..]].into_iter().chain(fields.clone());
            context.call(key, &Batch::command(command)).await.ok();
        }
        Ok(())
    }

    /// Completes once a lost primary takes deletes again.
    pub fn recovery(&self) -> impl Future<Output = ()> + use<> {
        let knocks = self.lost.iter().map(|anchor| {
            let (context, address, slot) = (
                self.context.clone(),
                anchor.address.clone(),
                anchor.key.slot,
            );
            let delete = Batch::command([b"DEL", &side_key::for_purpose("knock", slot)[..]]);
            Box::pin(async move {
                loop {
                    sleep(KNOCK_EVERY).await;
                    // On a new connection, as the next term's will be.
                    let link = Primary::connect(&context, &address);
                    let answer = link.call(&delete).await;
                    if !reply::is_error(&answer)
                        || Redirect::find(&answer, Slot::One(slot)).is_some()
                    {
                        return;
                    }
                }
            })
        });
        let knocks = Vec::from_iter(knocks);
        async move {
            match knocks.is_empty() {
                true => std::future::pending().await,
                false => drop(select_all(knocks).await),
            }
        }
    }

    pub fn lost(&self) -> usize {
        self.lost.len()
    }
}

const SLOTS_MOVED: End = End::Restart("a slot with checkpoints has moved");

pub(super) fn leave_alone(_: usize, _: Option<&Checkpoint>) -> Option<Checkpoint> {
    None
}
