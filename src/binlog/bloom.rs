//! Builds each Bloom filter, and again whenever it is worn out or in doubt.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Parts;
use super::feed::{FeedError, KeyScan};
use super::stream::Heard;
use crate::cache::freshness::Filter;
use crate::mapping::Mapping;
use crate::metrics;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);

struct Builder<'a> {
    mapping: &'a Arc<Mapping>,
    filter: &'a Filter,
    /// How many keys the last scan found. The server's own estimate can be far too low.
    found: usize,
    /// A table is left alone for as long as its last scan took, so that it is never scanned
    /// without a break.
    rests_until: Instant,
}

/// One scan at a time, however many filters are due.
pub(super) async fn run(parts: Parts, mut heard: Heard) {
    // A filter is only whole if the stream has fed it since before its scan.
    heard.wait_for(Option::is_some).await.ok();
    let builders = parts.mappings.all().iter().filter_map(|mapping| {
        Some(Builder {
            mapping,
            filter: parts.freshness.filter(mapping.index())?,
            found: 0,
            rests_until: Instant::now(),
        })
    });
    let mut builders = Vec::from_iter(builders);
    loop {
        for at in 0..builders.len() {
            builders[at].build_if_due(&parts).await;
            let serving = builders.iter().filter_map(|it| it.filter.bytes());
            metrics::BLOOM_FILTERS.set(serving.clone().count() as u64);
            metrics::BLOOM_BYTES.set(serving.sum::<usize>() as u64);
        }
        sleep(LOOK_EVERY).await;
    }
}

impl Builder<'_> {
    async fn build_if_due(&mut self, parts: &Parts) {
        let began = Instant::now();
        if began < self.rests_until || !self.filter.needs_building() {
            return;
        }
        let name = self.mapping.name();
        match self.build(parts).await {
            Ok(is_in_service) => {
                self.rests_until = Instant::now() + began.elapsed();
                if is_in_service {
                    metrics::BLOOM_BUILDS.add(1);
                    let (keys, time) = (self.found, began.elapsed());
                    tracing::info!(
                        "mapping {name}: built a Bloom filter of {keys} keys in {time:.1?}"
                    );
                }
            }
            Err(fault) => {
                self.filter.abandon();
                self.rests_until = Instant::now() + began.elapsed() + PAUSE_AFTER_FAULT;
                tracing::warn!("mapping {name}: cannot build its Bloom filter: {fault}");
            }
        }
    }

    async fn build(&mut self, parts: &Parts) -> Result<bool, FeedError> {
        // The draft must hear the stream before the first page is read, so this scan only sizes it.
        let open = || KeyScan::open(&parts.mysql, self.mapping.clone());
        let estimate = open().await?.estimate() as usize;
        let draft = self.filter.begin(estimate.max(self.found));
        let (mut scan, mut found) = (open().await?, 0);
        while let Some(keys) = scan.next().await? {
            if !self.filter.is_building() {
                return Ok(false);
            }
            // A filter that is too small takes new keys for known ones, so they are counted here.
            found += match draft.insert(&keys) {
                _ if draft.is_full() => keys.len(),
                new => new,
            };
        }
        self.found = found;
        Ok(self.filter.finish())
    }
}
