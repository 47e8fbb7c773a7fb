//! The handle through which every worker loads keys.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::bail;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::dispatch::Dispatcher;
use super::error::{Fault, one_line};
use super::failing::FailingKeys;
use super::queue::{Load, Outcome, Priority};
use super::watcher::{Report, Watcher};
use super::{Health, LoadError, Settings, Streak};
use crate::mapping::{MappedKey, Mapping, Mappings, Resolution};
use crate::metrics::{FAILED_LOADS, REFUSED_LOADS};

/// How long a key waits for one more attempt to read its mapping's column types.
const SCHEMA_WAIT: Duration = Duration::from_millis(500);
const PAUSED: &str = "loads are paused until LEVEE RESUME";

#[derive(Clone)]
pub struct Loader(Arc<Shared>);

struct Shared {
    mappings: Arc<Mappings>,
    dispatcher: Arc<Dispatcher>,
    reports: watch::Receiver<Vec<Report>>,
    /// They stop when the last handle is dropped.
    tasks: Mutex<JoinSet<()>>,
    /// Why every load is refused.
    closed: OnceLock<&'static str>,
    failing: FailingKeys,
}

impl Loader {
    /// Starts the loader's tasks on the current runtime, without waiting for the database.
    pub fn start(settings: &Settings, mappings: Arc<Mappings>) -> anyhow::Result<Self> {
        settings.url.check_files()?;
        let settings = Arc::new(settings.clone());
        let dispatcher = Arc::new(Dispatcher::new(settings.clone(), mappings.all().len()));
        let watcher = Watcher::new(settings, mappings.clone());
        let reports = watcher.reports();
        let mut tasks = JoinSet::new();
        tasks.spawn(dispatcher.clone().run());
        tasks.spawn(watcher.run());
        Ok(Self(Arc::new(Shared {
            mappings,
            dispatcher,
            reports,
            tasks: tasks.into(),
            closed: OnceLock::new(),
            failing: FailingKeys::default(),
        })))
    }

    /// Waits for the first attempt to read the schema. Fails only for what waiting cannot mend:
    /// a database that is down, or lacks a table so far, is logged and tried again.
    pub async fn ready(&self) -> anyhow::Result<()> {
        let mut reports = self.0.reports.clone();
        let all_tried = reports.wait_for(|reports| reports.iter().all(|it| it.at.is_some()));
        drop(timeout(2 * self.settings().timeout, all_tried).await);
        let mut problems = Vec::new();
        for (mapping, report) in self.0.mappings.all().iter().zip(&*reports.borrow()) {
            match &report.fault {
                Some(fault) if fault.needs_a_new_config() => match **fault {
                    Fault::Connect(_) => bail!("mysql.url: {fault}"),
                    _ => problems.push(one_line(mapping, &fault.to_string())),
                },
                _ => {}
            }
        }
        anyhow::ensure!(problems.is_empty(), problems.join("\n"));
        Ok(())
    }

    /// Like [`Mappings::resolve`], but a key that cannot be checked yet waits a little, then fails.
    pub async fn resolve(&self, key: &Bytes) -> Result<Option<MappedKey>, LoadError> {
        loop {
            match self.0.mappings.claim(key) {
                None | Some((_, Resolution::Outside)) => return Ok(None),
                Some((_, Resolution::Mapped(key))) => return Ok(Some(key)),
                Some((mapping, Resolution::Unchecked)) => {
                    Box::pin(self.wait_for_plan(mapping)).await?
                }
            }
        }
    }

    async fn wait_for_plan(&self, mapping: &Mapping) -> Result<(), LoadError> {
        let (mut reports, asked) = (self.0.reports.clone(), Some(Instant::now()));
        let tried_again = reports
            .wait_for(|reports| reports[mapping.index()].at > asked || mapping.plan().is_some());
        drop(timeout(SCHEMA_WAIT, tried_again).await);
        let Some(fault) = self.why_unusable(mapping) else {
            return Ok(());
        };
        mapping.metrics.add(&FAILED_LOADS, 1);
        Err(LoadError::failed(mapping, fault))
    }

    /// `None` once the database has accepted the mapping's SQL.
    pub fn why_unusable(&self, mapping: &Mapping) -> Option<String> {
        let fault = || match &self.0.reports.borrow()[mapping.index()].fault {
            Some(fault) => fault.to_string(),
            None => "the database has not answered yet".into(),
        };
        mapping.plan().is_none().then(fault)
    }

    /// The key's value, or `None` if it is absent, from a query that is sent after this call began.
    pub async fn load(&self, key: MappedKey) -> Result<Option<Bytes>, LoadError> {
        self.load_as(Priority::Reader, key).await
    }

    /// Like [`Self::load`], but served only while no reader's load is waiting, and only while
    /// half of the connections are free. It is refused if that takes too long.
    pub async fn load_in_background(&self, key: MappedKey) -> Result<Option<Bytes>, LoadError> {
        self.load_as(Priority::Background, key).await
    }

    async fn load_as(&self, priority: Priority, key: MappedKey) -> Outcome {
        let (name, metrics) = (key.key.clone(), key.mapping.metrics);
        let outcome = self.queue_and_wait(priority, key).await;
        match &outcome {
            Err(error @ LoadError::Failed(_)) => {
                metrics.add(&FAILED_LOADS, 1);
                self.0.failing.note_failure(&name, error);
            }
            Err(LoadError::Refused(_)) => metrics.add(&REFUSED_LOADS, 1),
            Ok(_) => self.0.failing.note_success(&name),
        }
        outcome
    }

    /// Refuses every load, waiting, running or yet to come, and drops the connections.
    pub fn close(&self, cause: &'static str) {
        self.0.closed.get_or_init(|| cause);
        self.0.tasks.lock().abort_all();
        self.0.dispatcher.queue.refuse_all(cause);
    }

    pub fn failing_keys(&self, count: usize) -> Vec<(Bytes, Streak)> {
        self.0.failing.worst(count)
    }

    pub fn health(&self) -> Health {
        self.0.dispatcher.queue.health()
    }

    /// The longest that [`Self::load`] takes.
    pub fn longest_load(&self) -> Duration {
        self.settings().queue_timeout + self.settings().timeout
    }

    async fn queue_and_wait(&self, priority: Priority, key: MappedKey) -> Outcome {
        let (queue, settings) = (&self.0.dispatcher.queue, self.settings());
        let mapping = &self.0.mappings.all()[key.mapping.index()];
        let paused = mapping.is_paused().then_some(&PAUSED);
        if let Some(cause) = self.0.closed.get().or(paused) {
            return Err(LoadError::refused(mapping, cause));
        }
        let expires = Instant::now() + settings.queue_timeout;
        let (reply, mut outcome) = oneshot::channel();
        let load = Load {
            key,
            priority,
            expires,
            reply,
            home: tokio::runtime::Handle::current(),
        };
        if queue.push(load) {
            // A new task runs after those that are ready now, so their misses share the query.
            let dispatcher = self.0.dispatcher.clone();
            tokio::spawn(async move { dispatcher.queue.announce() });
        }
        let outcome = match timeout_at(expires, &mut outcome).await {
            Ok(outcome) => Ok(outcome),
            Err(_) => {
                queue.refuse_expired(mapping.index(), priority);
                timeout_at(expires + settings.timeout, outcome).await
            }
        };
        outcome.ok().and_then(Result::ok).unwrap_or_else(|| {
            Err(match self.0.closed.get() {
                Some(cause) => LoadError::refused(mapping, cause),
                None => LoadError::failed(mapping, Fault::Timeout(settings.timeout)),
            })
        })
    }

    fn settings(&self) -> &Settings {
        &self.0.dispatcher.settings
    }
}
