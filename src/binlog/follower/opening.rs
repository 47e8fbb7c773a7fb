//! Where a term begins: early enough that no primary misses a change.

use super::chores::announce_sweep;
use super::ledger::Ledger;
use super::{End, Memory};
use crate::binlog::checkpoint::{Checkpoint, Chore, ChoreKind};
use crate::binlog::context::Context;
use crate::binlog::feed::{Feed, FeedError, Position, Probe};
use crate::binlog::stream;

/// Opens the feed, and only then gives every mapping its checkpoints.
pub(super) async fn open_feed(
    context: &Context,
    ledger: &mut Ledger,
    memory: &mut Memory,
) -> Result<(Feed, Position), End> {
    let mut published = memory.published.clone();
    if published.is_none() && ledger.reaches(context.stream.slot) {
        published = stream::last_position(context).await;
    }
    let now = Probe::new(&context.mysql).settled().await?;
    let mappings = 0..context.fields.len();
    let mut starts = Vec::from_iter(mappings.clone().map(|it| ledger.oldest(it)));
    let mut given_up = Vec::new();
    for mapping in mappings.clone() {
        // Any one checkpoint counts: the oldest would hide that another is ahead of the server.
        let mut checkpoints = ledger.checkpoints(mapping).flatten();
        if checkpoints.any(|it| !now.covers(&it.position)) {
            announce_sweep(
                context,
                mapping,
                "the server lacks transactions that Levee has seen",
            );
            given_up.push(mapping);
            starts[mapping] = None;
        }
    }
    let (feed, from) = loop {
        let wanted = starts.iter().flatten().chain(&published).cloned();
        let Some(from) = wanted.reduce(|a, b| a.meet(&b)) else {
            break (open(context, &now, &None).await?, now.clone());
        };
        let cause = match open(context, &from, &memory.dead_end).await {
            Ok(feed) => break (feed, from),
            Err(FeedError::PositionLost(cause)) => cause,
            Err(fault) => return Err(fault.into()),
        };
        // The stream can do with a gap, and the mappings that are further on may still be followed.
        if published.take().is_none() {
            for mapping in take_oldest(&mut starts) {
                announce_sweep(context, mapping, &cause);
                given_up.push(mapping);
            }
        }
    };

    let (sweep, compare) = (Chore::new(ChoreKind::Sweep), Chore::new(ChoreKind::Compare));
    let is_hearsay = ledger.is_hearsay();
    let begin = |mapping: usize, old: Option<&Checkpoint>| {
        let (position, chore) = match old {
            _ if given_up.contains(&mapping) => (now.join(&from), &sweep),
            None => (now.join(&from), &compare),
            Some(old) if is_hearsay && old.chore.is_none() => (old.position.clone(), &compare),
            Some(_) => return None,
        };
        let chore = Some(chore.clone());
        Some(Checkpoint { position, chore })
    };
    ledger.update(begin).await?;
    memory.dead_end = None;
    match mappings
        .filter_map(|it| ledger.oldest(it))
        .all(|it| it.covers(&from))
    {
        true => Ok((feed, from)),
        false => Err(End::Restart(
            "another follower has made an earlier checkpoint",
        )),
    }
}

async fn open(
    context: &Context,
    from: &Position,
    dead_end: &Option<(Position, String)>,
) -> Result<Feed, FeedError> {
    match dead_end {
        Some((end, cause)) if end.covers(from) => Err(FeedError::PositionLost(cause.clone())),
        _ => Feed::open(&context.mysql, context.mappings.clone(), from.clone()).await,
    }
}

/// Takes the positions that no other comes before, and returns their places.
fn take_oldest(starts: &mut [Option<Position>]) -> Vec<usize> {
    let all = Vec::from_iter(starts.iter().flatten().cloned());
    let is_oldest = |it: &mut Position| {
        all.iter()
            .all(|other| other.covers(it) || !it.covers(other))
    };
    (0..starts.len())
        .filter(|&at| starts[at].take_if(is_oldest).is_some())
        .collect()
}
