//! Keeping each mapping's plan in step with the schema, on a connection of its own.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::Settings;
use super::connection::Connection;
use super::describe::Description;
use super::error::{Fault, one_line};
use super::schema::Schema;
use crate::mapping::{Mapping, Mappings};

/// How often the watcher looks for work, which asks nothing of the database. It is also how often
/// a mapping without a plan is tried again while keys wait for it.
const TICK: Duration = Duration::from_millis(100);
/// How old a plan may get while keys rely on it.
const BUSY_INTERVAL: Duration = Duration::from_secs(2);
const IDLE_INTERVAL: Duration = Duration::from_secs(60);

/// For each mapping, how the last attempt to describe it ended; `None` before the first.
pub type Reports = Vec<Option<Result<(), Arc<Fault>>>>;

pub struct Watcher {
    mappings: Arc<Mappings>,
    timeout: Duration,
    connection: Connection,
    schema: Schema,
    /// For each mapping, what its plan was made from, and when that was last checked.
    known: Vec<(Option<Description>, Option<Instant>)>,
    reports: watch::Sender<Reports>,
}

impl Watcher {
    pub fn new(settings: Arc<Settings>, mappings: Arc<Mappings>) -> Self {
        Self {
            timeout: settings.timeout,
            connection: Connection::new(settings, 0),
            schema: Schema::default(),
            known: mappings.all().iter().map(|_| (None, None)).collect(),
            reports: watch::Sender::new(vec![None; mappings.all().len()]),
            mappings,
        }
    }

    pub fn reports(&self) -> watch::Receiver<Reports> {
        self.reports.subscribe()
    }

    pub async fn run(mut self) {
        let mappings = self.mappings.clone();
        loop {
            self.schema.forget_tables();
            // A database that cannot be reached is tried once for all the mappings.
            let mut unreachable = None;
            for mapping in mappings.all() {
                if !self.is_due(mapping) {
                    continue;
                }
                let outcome = match unreachable.clone() {
                    Some(fault) => Err(fault),
                    None => self.connect().await.map_err(Arc::new),
                };
                unreachable = outcome.clone().err();
                let outcome = match outcome {
                    Ok(()) => self.refresh(mapping).await.map_err(Arc::new),
                    failed => failed,
                };
                self.report(mapping, outcome);
            }
            sleep(TICK).await;
        }
    }

    fn is_due(&self, mapping: &Mapping) -> bool {
        let (description, Some(checked)) = &self.known[mapping.index()] else {
            return true;
        };
        let age = checked.elapsed();
        age >= IDLE_INTERVAL
            || (description.is_none() || age >= BUSY_INTERVAL) && mapping.take_used()
    }

    async fn connect(&mut self) -> Result<(), Fault> {
        let opened = timeout(self.timeout, self.connection.session()).await;
        opened.map_err(|_| Fault::Timeout(self.timeout))?.map(drop)
    }

    /// A mapping that cannot be described keeps the plan that it has: its loads show the fault.
    async fn refresh(&mut self, mapping: &Mapping) -> Result<(), Fault> {
        let mut may_be_stale = true;
        loop {
            let outcome = timeout(self.timeout, self.describe(mapping)).await;
            match outcome.unwrap_or(Err(Fault::Timeout(self.timeout))) {
                Err(fault @ Fault::Mapping(_)) => return Err(fault),
                Err(fault) if self.connection.recover(&fault, may_be_stale) => may_be_stale = false,
                outcome => return outcome,
            }
        }
    }

    async fn describe(&mut self, mapping: &Mapping) -> Result<(), Fault> {
        let session = self.connection.session().await?;
        let description = Description::read(mapping, session, &mut self.schema).await?;
        let (known, _) = &mut self.known[mapping.index()];
        if known.as_ref() != Some(&description) {
            let plan = description.plan(mapping, session).await?;
            if plan.max_keys() == 1 && !plan.parameters.is_empty() {
                let note = "its SQL cannot be batched, so each key takes a query";
                tracing::info!("{}", one_line(mapping, note));
            }
            mapping.set_plan(plan);
            *known = Some(description);
        }
        Ok(())
    }

    /// Logs only changes, and leaves a first fault that stops the start to whoever is starting.
    fn report(&mut self, mapping: &Mapping, outcome: Result<(), Arc<Fault>>) {
        self.known[mapping.index()].1 = Some(Instant::now());
        self.reports.send_modify(|reports| {
            let report = &mut reports[mapping.index()];
            match (&*report, &outcome) {
                (None, Err(fault)) if fault.needs_a_new_config() => {}
                (Some(Err(old)), Err(new)) if old.to_string() == new.to_string() => {}
                (_, Err(fault)) => {
                    let note = format!("{fault}; Levee keeps trying");
                    tracing::warn!("{}", one_line(mapping, &note));
                }
                (Some(Err(_)), Ok(())) => tracing::info!("{}", one_line(mapping, "works again")),
                (_, Ok(())) => {}
            }
            *report = Some(outcome);
        });
    }
}
