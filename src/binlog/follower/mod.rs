//! The one proxy that reads the binlog, for as long as it holds the [`election`]'s lease.
//!
//! It works in [`term`]s. Whenever anything is in doubt, the term ends, and the next one starts
//! afresh from what the primaries' checkpoints say. Deletes can be repeated and checkpoints move by
//! compare-and-set, so two followers at once waste work but do no harm.

mod chores;
mod election;
mod ledger;
mod opening;
mod primary;
mod term;

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use self::election::Election;
use self::ledger::Ledger;
use self::term::Term;
use super::context::Context;
use super::feed::{FeedError, Position};
use crate::metrics;

/// Longer than the other candidates take to notice, since one of them may be better connected.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(400);
/// Terms that end at once begin no more often than this.
const SHORTEST_TERM: Duration = Duration::from_millis(100);

/// Why a term ended.
enum End {
    /// The next term can begin at once.
    Restart(&'static str),
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for End {
    fn from(fault: anyhow::Error) -> Self {
        Self::Failed(fault)
    }
}

impl From<FeedError> for End {
    fn from(fault: FeedError) -> Self {
        Self::Failed(anyhow::anyhow!("{fault}"))
    }
}

/// What one term leaves to the next.
#[derive(Default)]
struct Memory {
    /// How far the stream's readers have been told. A term that starts no later leaves no gap.
    published: Option<Position>,
    /// A position that the feed could not go on from, and why.
    dead_end: Option<(Position, String)>,
    /// How often in a row this proxy has stepped down for want of a primary.
    times_cut_off: u32,
}

/// Removes the checkpoints that another edition of a mapping has made void. A process must trust
/// none before this, and can't leave it to the follower, which may have died just now.
pub(super) async fn drop_void_checkpoints(context: &Rc<Context>) {
    while let Err(end) = Ledger::open(context).await {
        if let End::Failed(fault) = end {
            tracing::warn!("cannot use the checkpoints: {fault:#}; Levee keeps trying");
        }
        sleep(SHORTEST_TERM).await;
    }
}

pub(super) async fn run(context: Rc<Context>) {
    let election = Election::new(&context);
    context.until_stopped(stand(&context, &election)).await;
    election.resign().await;
}

async fn stand(context: &Rc<Context>, election: &Election<'_>) {
    let mut memory = Memory::default();
    loop {
        if election.win().await.after_another {
            (memory.published, memory.dead_end) = (None, None);
        }
        let following = metrics::FOLLOWING.raise();
        let fault = tokio::select! {
            () = election.hold() => None,
            fault = follow(context, &mut memory) => Some(fault),
        };
        drop(following);
        let Some(fault) = fault else {
            tracing::info!("another proxy follows the binlog now");
            continue;
        };
        tracing::warn!("cannot follow the binlog: {fault:#}; Levee keeps trying");
        election.resign().await;
        sleep(PAUSE_AFTER_FAILURE).await;
    }
}

async fn follow(context: &Rc<Context>, memory: &mut Memory) -> anyhow::Error {
    loop {
        let began = Instant::now();
        let Err(end) = Term::serve(context, memory).await;
        match end {
            End::Failed(fault) => return fault,
            End::Restart(cause) => tracing::info!("{cause}; going back to the checkpoints"),
        }
        sleep_until(began + SHORTEST_TERM).await;
    }
}
