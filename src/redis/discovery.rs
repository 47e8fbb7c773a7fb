//! Keeps the topology current for every worker.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::survey::{Finding, Surveyor, checked};
use super::{Redis, RedisUrl, Topology};
use crate::command::CommandTable;
use crate::resp::{Batch, reply};

/// A frozen primary's failover shows in nothing but a survey, so they also run unprompted.
const SURVEY_EVERY: Duration = Duration::from_millis(500);
/// However many requests are redirected, surveys keep this far apart.
const SURVEY_GAP: Duration = Duration::from_millis(10);
const RETRY_AFTER_FAILURE: Duration = Duration::from_millis(100);
/// How long a new topology is held back while its new primaries learn the scripts.
const SCRIPT_HEAD_START: Duration = Duration::from_millis(250);

/// The last topology seen or, until there is one, the error reply that says why.
pub(super) type View = Result<Arc<Topology>, Bytes>;

/// Returns after the first survey.
pub(super) async fn start(redis: &Redis, url: &RedisUrl, publisher: watch::Sender<View>) {
    let mut discovery = Discovery {
        surveyor: Surveyor::new(url, &redis.transport),
        redis: redis.clone(),
        publisher,
        edition: Vec::new(),
        failure: None,
    };
    discovery.refresh(0).await;
    tokio::task::spawn_local(discovery.run());
}

struct Discovery {
    redis: Redis,
    surveyor: Surveyor,
    publisher: watch::Sender<View>,
    edition: Vec<u8>,
    /// The last survey's error, so that it is logged once.
    failure: Option<Bytes>,
}

impl Discovery {
    async fn run(mut self) {
        let mut turn = 0;
        loop {
            if self.failure.is_some() {
                sleep(RETRY_AFTER_FAILURE).await;
            } else if timeout(SURVEY_EVERY, self.redis.transport.doubt.notified())
                .await
                .is_ok()
            {
                // The node that we believed may be the one that is behind.
                turn += 1;
            }
            self.refresh(turn).await;
            sleep(SURVEY_GAP).await;
        }
    }

    async fn refresh(&mut self, turn: usize) {
        let result = match self.surveyor.survey(turn).await {
            Ok(finding) => self.publish(finding).await,
            Err(error) => Err(error),
        };
        self.find_first_live_primary().await;
        let failure = result.err();
        if let Some(error) = failure.as_ref().filter(|_| failure != self.failure) {
            tracing::warn!("cannot learn Redis's topology: {}", reply::string(error));
            if self.publisher.borrow().is_err() {
                self.publisher
                    .send_modify(|view| *view = Err(error.clone()));
            }
        }
        self.failure = failure;
    }

    /// Commands without keys go there, so each new connection need not find out for itself.
    async fn find_first_live_primary(&self) {
        let Some(topology) = self
            .publisher
            .borrow()
            .clone()
            .ok()
            .filter(|it| it.layout.is_cluster())
        else {
            return;
        };
        let mut down = 0;
        for address in &topology.layout.primaries {
            let link = self.surveyor.link(address);
            // A slow answer is still heard by the link, and counts at the next survey.
            timeout(SURVEY_GAP, link.hello()).await.ok();
            if !link.is_failing() {
                break;
            }
            down += 1;
        }
        self.redis
            .transport
            .first_down
            .store(down, Ordering::Relaxed);
    }

    async fn publish(
        &mut self,
        Finding {
            layout,
            link,
            edition,
            hello,
        }: Finding,
    ) -> Result<(), Bytes> {
        let old = self.publisher.borrow().clone().ok();
        let commands = match old.as_ref().filter(|_| edition == self.edition) {
            Some(old) if old.layout == layout => return Ok(()),
            Some(old) => old.commands.clone(),
            None => {
                let listing = checked(link.call(&Batch::command(["COMMAND"])).await)?;
                CommandTable::parse(&listing, layout.is_cluster()).into()
            }
        };
        let was_primary = |address| old.iter().any(|old| old.layout.primaries.contains(address));
        let promoted: Vec<_> = layout
            .primaries
            .iter()
            .filter(|address| !was_primary(address))
            .collect();
        if !promoted.is_empty() {
            let primaries: Vec<_> = layout.primaries.iter().map(ToString::to_string).collect();
            tracing::info!(
                cluster = layout.is_cluster(),
                "Redis primaries: {}",
                primaries.join(", ")
            );
            let loads = promoted.into_iter().flat_map(|address| {
                let link = self.surveyor.link(address);
                self.redis
                    .scripts
                    .load_commands()
                    .map(move |load| link.call(&load))
            });
            timeout(SCRIPT_HEAD_START, join_all(loads)).await.ok();
        }
        self.edition = edition;
        self.publisher.send_modify(|view| {
            *view = Ok(Arc::new(Topology {
                layout,
                commands,
                hello,
            }))
        });
        Ok(())
    }
}
