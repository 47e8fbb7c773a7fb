//! Runs the sweeps and comparisons that the checkpoints ask for: beside the term, so that they hold
//! up no delete.

use std::rc::Rc;

use tokio::task::JoinSet;
use tokio::time::sleep;

use super::ledger::Ledger;
use crate::binlog::checkpoint::{Chore, ChoreKind};
use crate::binlog::context::Context;
use crate::binlog::sweep::{PAUSE_BEFORE_RETRY, names, perform};
use crate::redis::Address;

/// The chores that need no more doing, each with its mapping. Empty after a failure.
pub(super) type Finished = Vec<(usize, Chore)>;

/// At most one of each kind runs at a time, for all the mappings that owed it when it began.
#[derive(Default)]
pub(super) struct Chores {
    running: Vec<ChoreKind>,
    tasks: JoinSet<(ChoreKind, Finished)>,
}

impl Chores {
    pub fn start_due(&mut self, context: &Rc<Context>, ledger: &Ledger) {
        for kind in ChoreKind::ALL {
            if self.running.contains(&kind) {
                continue;
            }
            let mut owed = Vec::from_iter((0..context.fields.len()).flat_map(|mapping| {
                let chores = ledger
                    .checkpoints(mapping)
                    .flatten()
                    .flat_map(|it| &it.chore);
                chores
                    .filter(|it| it.kind == kind)
                    .map(move |it| (mapping, it.clone()))
            }));
            let all = context.mappings.all();
            owed.retain(|(mapping, _)| kind == ChoreKind::Sweep || !all[*mapping].is_paused());
            // A mapping whose columns are unknown may fail the scan, so it goes after the others.
            let is_ready = |(mapping, _): &(usize, Chore)| all[*mapping].plan().is_some();
            if owed.iter().any(is_ready) {
                owed.retain(is_ready);
            }
            if !owed.is_empty() {
                self.running.push(kind);
                let work = work(context.clone(), kind, ledger.addresses(), owed);
                self.tasks.spawn_local(async move { (kind, work.await) });
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Finished {
        let Some(Ok((kind, finished))) = self.tasks.join_next().await else {
            return std::future::pending().await;
        };
        self.running.retain(|it| *it != kind);
        finished
    }
}

pub(super) fn announce_sweep(context: &Context, mapping: usize, cause: &str) {
    let name = context.mappings.all()[mapping].name();
    tracing::warn!("mapping {name}: sweeping its keys: {cause}");
}

async fn work(
    context: Rc<Context>,
    kind: ChoreKind,
    nodes: Vec<Address>,
    owed: Finished,
) -> Finished {
    let all = context.mappings.all().iter();
    let owing = all.filter(|mapping| owed.iter().any(|(index, _)| *index == mapping.index()));
    let mappings = Vec::from_iter(owing.cloned());
    if let Err(fault) = perform(&context, kind, &nodes, &mappings).await {
        tracing::info!("must {} {} again: {fault}", kind.word(), names(&mappings));
        sleep(PAUSE_BEFORE_RETRY).await;
        return Finished::new();
    }
    owed
}
