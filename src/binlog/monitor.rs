//! What every proxy keeps an eye on, follower or not.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::checkpoint;
use super::context::Context;
use super::feed::{Position, Probe};
use super::stream::Heard;
use crate::metrics::BINLOG_LAG;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// While a checkpoint is missing, each miss is a query, so its return should be seen soon.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(20);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// A position may never be reached, if the database loses it.
const LONGEST_SAMPLE: Duration = Duration::from_secs(10);

/// Lets a mapping's rows be stored while every primary that answers has its checkpoint.
pub(super) async fn watch_checkpoints(context: Rc<Context>) {
    loop {
        let primaries = checkpoint::read_all(&context).await;
        let answers = Vec::from_iter(primaries.into_iter().flatten());
        let mut pause = LOOK_EVERY;
        for mapping in (0..context.fields.len()).filter(|_| !answers.is_empty()) {
            let has = answers
                .iter()
                .all(|all| matches!(all.get(mapping), Some(Some(_))));
            context.freshness.set_has_checkpoint(mapping, has);
            if !has {
                pause = LOOK_AGAIN_AFTER;
            }
        }
        sleep(pause).await;
    }
}

/// Samples the database's position, and times how long the stream takes to pass it.
pub(super) async fn measure_lag(context: Rc<Context>, mut heard: Heard) {
    let mut probe = Probe::new(&context.mysql);
    let mut since = Instant::now();
    loop {
        let target = probe.current().await.ok();
        let has_passed = |heard: &Option<Position>| {
            (heard.as_ref().zip(target.as_ref()))
                .is_some_and(|(heard, target)| heard.covers(target))
        };
        let (asked, patience) = match target {
            Some(_) => (Instant::now(), LONGEST_SAMPLE),
            None => (Instant::now(), SAMPLE_EVERY),
        };
        while asked.elapsed() < patience {
            let passed = timeout(LOOK_EVERY, heard.wait_for(has_passed))
                .await
                .is_ok();
            let lag = since.elapsed().as_millis() as u64;
            if passed {
                BINLOG_LAG.set(lag);
                sleep(SAMPLE_EVERY).await;
                since = Instant::now();
                break;
            }
            BINLOG_LAG.set(lag.max(BINLOG_LAG.get()));
        }
    }
}
