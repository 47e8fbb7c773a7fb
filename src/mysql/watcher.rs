//! Keeping each mapping's plan in step with the schema, on a connection of its own.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::Settings;
use super::connection::{Connection, within};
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

/// How the last attempt to describe a mapping ended.
#[derive(Clone, Default)]
pub struct Report {
    /// `None` before the first attempt.
    pub at: Option<Instant>,
    pub fault: Option<Arc<Fault>>,
}

pub struct Watcher {
    mappings: Arc<Mappings>,
    timeout: Duration,
    connection: Connection,
    schema: Schema,
    /// For each mapping, what its plan was made from.
    known: Vec<Option<Description>>,
    reports: watch::Sender<Vec<Report>>,
}

impl Watcher {
    pub fn new(settings: Arc<Settings>, mappings: Arc<Mappings>) -> Self {
        Self {
            timeout: settings.timeout,
            connection: Connection::new(settings, 0),
            schema: Schema::default(),
            known: mappings.all().iter().map(|_| None).collect(),
            reports: watch::Sender::new(vec![Report::default(); mappings.all().len()]),
            mappings,
        }
    }

    pub fn reports(&self) -> watch::Receiver<Vec<Report>> {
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
                if unreachable.is_none() {
                    unreachable = self.connect().await.err().map(Arc::new);
                }
                let fault = match &unreachable {
                    None => self.refresh(mapping).await.err().map(Arc::new),
                    fault => fault.clone(),
                };
                self.report(mapping, fault);
            }
            sleep(TICK).await;
        }
    }

    fn is_due(&self, mapping: &Mapping) -> bool {
        let Some(checked) = self.reports.borrow()[mapping.index()].at else {
            return true;
        };
        let (age, has_plan) = (checked.elapsed(), self.known[mapping.index()].is_some());
        age >= IDLE_INTERVAL || (!has_plan || age >= BUSY_INTERVAL) && mapping.take_used()
    }

    async fn connect(&mut self) -> Result<(), Fault> {
        within(self.timeout, self.connection.session())
            .await
            .map(drop)
    }

    /// A mapping that cannot be described keeps the plan that it has: its loads show the fault.
    async fn refresh(&mut self, mapping: &Mapping) -> Result<(), Fault> {
        let mut may_be_stale = true;
        loop {
            match within(self.timeout, self.describe(mapping)).await {
                Err(fault @ Fault::Mapping(_)) => return Err(fault),
                Err(fault) if self.connection.recover(&fault, may_be_stale) => may_be_stale = false,
                outcome => return outcome,
            }
        }
    }

    async fn describe(&mut self, mapping: &Mapping) -> Result<(), Fault> {
        let session = self.connection.session().await?;
        let description = Description::read(mapping, session, &mut self.schema).await?;
        let known = &mut self.known[mapping.index()];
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
    fn report(&self, mapping: &Mapping, fault: Option<Arc<Fault>>) {
        let last = self.reports.borrow()[mapping.index()].clone();
        match (last.fault, &fault) {
            (_, Some(first)) if last.at.is_none() && first.needs_a_new_config() => {}
            (Some(old), Some(new)) if old.to_string() == new.to_string() => {}
            (_, Some(new)) => {
                let note = format!("{new}; Levee keeps trying");
                tracing::warn!("{}", one_line(mapping, &note));
            }
            (Some(_), None) => tracing::info!("{}", one_line(mapping, "works again")),
            (None, None) => {}
        }
        let at = Some(Instant::now());
        (self.reports).send_modify(|reports| reports[mapping.index()] = Report { at, fault });
    }
}
