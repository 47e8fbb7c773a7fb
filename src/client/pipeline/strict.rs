//! Holds strict reads at the barrier. One wait serves every command that is in the pipeline when
//! it begins.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::entry::Stage;
use super::{Pipeline, Sequel};
use crate::cache::Clearance;
use crate::client::read_through;

/// A clearance speaks of the primaries of its time, and no failover is as quick as this.
const GOOD_FOR: Duration = Duration::from_millis(500);

/// The latest wait.
pub(super) struct Passage {
    /// The first ticket that came too late for it.
    end: u64,
    outcome: Rc<OnceCell<(Clearance, Instant)>>,
}

impl Passage {
    fn clearance(&self, ticket: u64) -> Option<&Clearance> {
        let (clearance, given) = self.outcome.get()?;
        (ticket < self.end && given.elapsed() < GOOD_FOR).then_some(clearance)
    }
}

impl Pipeline {
    /// Returns whether the strict read at `index` may be sent now. If not, it waits.
    pub(super) fn pass_barrier(&mut self, index: usize) -> bool {
        let upstream = self.upstream.as_ref();
        let cache = upstream.and_then(|upstream| upstream.cache.as_ref());
        let cache = cache.expect("only mapped keys are strict");
        let ticket = self.first_ticket + index as u64;
        if let Some(clearance) = self.passage.as_ref().and_then(|it| it.clearance(ticket)) {
            let entry = &mut self.entries[index];
            if !clearance.vouches_for_all()
                && (entry.batch.requests())
                    .any(|request| read_through::is_doubtful(cache, clearance, &request))
            {
                entry.sequel = Sequel::Bypass;
            }
            return true;
        }
        let (cache, outcome) = (cache.clone(), Rc::<OnceCell<_>>::default());
        self.passage = Some(Passage {
            end: self.first_ticket + self.entries.len() as u64,
            outcome: outcome.clone(),
        });
        self.start_task(index, Stage::Barred, async move {
            outcome.set((cache.clearance().await, Instant::now())).ok();
            Bytes::new()
        });
        false
    }
}
