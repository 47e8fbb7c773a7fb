//! Which edition of each key pattern's mapping was followed last.
//!
//! After an edit is rolled back, the old checkpoint is still there. It says nothing about the
//! values that the other edition stored meanwhile.

use futures_util::future::join_all;

use super::ledger::Ledger;
use crate::binlog::context::{Context, OwnKey, digest};
use crate::command::Slot;
use crate::resp::{Batch, reply};

/// The mappings whose pattern has had another edition since their own last term.
pub(super) async fn superseded(context: &Context, ledger: &Ledger) -> Vec<usize> {
    let is_superseded = async |(mapping, key): (usize, OwnKey)| {
        let last = context
            .call(&key, &Batch::command([b"GET", &key.name[..]]))
            .await
            .ok()?;
        (reply::text(&last)? != context.fields[mapping].as_bytes()).then_some(mapping)
    };
    join_all(keys(context, ledger).map(is_superseded))
        .await
        .into_iter()
        .flatten()
        .collect()
}

/// Call it once their comparisons are in the checkpoints. A failure costs one comparison more.
pub(super) async fn record(context: &Context, ledger: &Ledger) {
    let set = async |(mapping, key): (usize, OwnKey)| {
        let command = Batch::command([b"SET", &key.name[..], context.fields[mapping].as_bytes()]);
        context.call(&key, &command).await.ok();
    };
    join_all(keys(context, ledger).map(set)).await;
}

fn keys(context: &Context, ledger: &Ledger) -> impl Iterator<Item = (usize, OwnKey)> {
    context.mappings.all().iter().filter_map(|mapping| {
        let pattern = digest(mapping.name());
        let slot = Slot::number(pattern.as_bytes());
        ledger.reaches(slot).then(|| {
            (
                mapping.index(),
                OwnKey::new(&format!("edition:{pattern}"), slot),
            )
        })
    })
}
