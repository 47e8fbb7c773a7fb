//! The answering side of the barrier: one position query for each round of waiting requests.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::checkpoint::{self, Checkpoints};
use super::context::Context;
use super::feed::{Position, Probe};
use super::stream::Heard;
use crate::cache::freshness::{Clearance, Need};
use crate::metrics;
use crate::mysql::Pacer;

/// Spares a database that refuses connections a new one for every round.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(50);

pub(super) async fn run(context: Rc<Context>, mut heard: Heard) {
    let barrier = &context.freshness.barrier;
    let pacer = Pacer::new(context.settings.max_position_queries_per_second);
    let mut probe = Probe::new(&context.mysql);
    loop {
        barrier.wanted().await;
        pacer.wait().await;
        let Some(round) = barrier.take_round() else {
            continue;
        };
        match clear(&context, &mut probe, &mut heard, round.need).await {
            Some(clearance) => round.answer(clearance),
            None => {
                drop(round);
                sleep(PAUSE_AFTER_FAULT).await;
            }
        }
    }
}

/// `None` if the database gives no position that the stream could reach.
async fn clear(
    context: &Context,
    probe: &mut Probe,
    heard: &mut Heard,
    need: Need,
) -> Option<Clearance> {
    let patience = context.freshness.barrier.timeout;
    let read_checkpoints = async || match need {
        Need::Stream => None,
        Need::Checkpoints => timeout(patience, checkpoint::read_all(context)).await.ok(),
    };
    let before = heard.borrow().clone();
    metrics::POSITION_QUERIES.add(1);
    // Usually nothing was committed meanwhile, and then the two round trips can overlap.
    let (target, mut primaries) = tokio::join!(probe.current(), read_checkpoints());
    let target = target.ok()?;
    // A database that is behind the stream was reset or restored: the two can't be compared.
    if before.as_ref().is_some_and(|it| !target.covers(it)) {
        return None;
    }
    let has_passed = |heard: &Option<Position>| heard.as_ref().is_some_and(|it| it.covers(&target));
    if !has_passed(&before) {
        let passed = timeout(patience, heard.wait_for(has_passed)).await;
        if !passed.is_ok_and(|it| it.is_ok()) {
            return Some(Clearance::default());
        }
        primaries = read_checkpoints().await;
    }
    let vouched = primaries.map(|primaries| vouched(context, &primaries, &target));
    Some(Clearance {
        streamed: true,
        vouched: vouched.unwrap_or_default(),
    })
}

/// The stream says what the follower did. Only a primary's own checkpoint says that it still has
/// the effects: it may have been promoted, or restored from a snapshot, since.
fn vouched(context: &Context, primaries: &[Option<Checkpoints>], target: &Position) -> Arc<[bool]> {
    let vouches = |primary: &Option<Checkpoints>, mapping: usize| {
        let checkpoint = primary.as_ref().and_then(|all| all.get(mapping)?.as_ref());
        checkpoint.is_some_and(|it| it.vouches_for(target))
    };
    (0..context.fields.len())
        .map(|mapping| primaries.iter().all(|primary| vouches(primary, mapping)))
        .collect()
}
