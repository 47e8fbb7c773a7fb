//! What is excused at each moment, and the record of what was not.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use levee::sandbox::Reply;

/// The first words of the errors that a fault can cause.
const FAULT_CODES: [&str; 7] = [
    "REDISERR",
    "DBERR",
    "DBBUSY",
    "CLUSTERDOWN",
    "TRYAGAIN",
    "LOADING",
    "MASTERDOWN",
];
const EXAMPLES_KEPT: usize = 5;

#[derive(Clone, Copy)]
pub enum Promise {
    RightReply,
    WriteOnce,
    NoHang,
    FreshOnceQuiet,
    Rate,
    Service,
}

/// For each [`Promise`], its wording and what its checks count.
const PROMISES: [(&str, &str); 6] = [
    ("no wrong or misordered reply", "replies"),
    ("no repeated write", "histories"),
    ("no hang", "pipelines"),
    ("no stale key once quiet", "reads"),
    ("the database's rate within its limit", "queries"),
    ("service back within 2 s", "recoveries"),
];

pub struct Referee(Mutex<Record>);

#[derive(Default)]
struct Record {
    fault: String,
    is_over: bool,
    /// Requests sent from then on may not fail. `None` while a fault lasts.
    calm_since: Option<Instant>,
    /// Odd while Redis may lose or bring back data.
    era: u64,
    errors: usize,
    /// When the latest request that failed was sent.
    last_failure: Option<Instant>,
    tallies: [Tally; PROMISES.len()],
}

#[derive(Default)]
struct Tally {
    checks: usize,
    breaches: usize,
    examples: Vec<String>,
}

/// Ends the run when dropped, so that even a panic stops the clients.
pub struct Ending<'a>(&'a Referee);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.record().is_over = true;
    }
}

impl Referee {
    pub fn new() -> Self {
        Self(Mutex::new(Record {
            fault: "the start".into(),
            ..Record::default()
        }))
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap()
    }

    pub fn end_on_drop(&self) -> Ending<'_> {
        Ending(self)
    }

    pub fn is_over(&self) -> bool {
        self.record().is_over
    }

    pub fn announce(&self, fault: &str) {
        self.record().fault = fault.into();
    }

    pub fn excuse_errors(&self) {
        self.record().calm_since = None;
    }

    pub fn expect_calm_from(&self, moment: Instant) {
        self.record().calm_since = Some(moment);
    }

    /// Runs something during which Redis itself may lose acknowledged writes.
    pub fn excuse_losses<T>(&self, during: impl FnOnce() -> T) -> T {
        self.record().era += 1;
        let outcome = during();
        self.record().era += 1;
        outcome
    }

    /// Between two calls that give the same `Some`, Redis has lost nothing.
    pub fn era(&self) -> Option<u64> {
        Some(self.record().era).filter(|era| era % 2 == 0)
    }

    pub fn errors(&self) -> usize {
        self.record().errors
    }

    pub fn last_failure(&self) -> Option<Instant> {
        self.record().last_failure
    }

    /// Notes an error reply to a request that was `sent`.
    pub fn error_reply(&self, sent: Instant, request: impl Display, reply: &Reply) {
        let text = reply.text();
        let what = format!("{request} gave {text}");
        match FAULT_CODES.contains(&text.split(' ').next().unwrap_or_default()) {
            true => self.failure(sent, what),
            false => self.breach(Promise::RightReply, what),
        }
    }

    pub fn failure(&self, sent: Instant, what: impl Display) {
        let mut record = self.record();
        record.errors += 1;
        record.last_failure = record.last_failure.max(Some(sent));
        if record.calm_since.is_some_and(|calm| sent >= calm) {
            drop(record);
            self.breach(Promise::Service, format_args!("with no fault, {what}"));
        }
    }

    pub fn count(&self, promise: Promise, checks: usize) {
        self.record().tallies[promise as usize].checks += checks;
    }

    pub fn check(&self, promise: Promise, is_kept: bool, what: impl FnOnce() -> String) {
        self.count(promise, 1);
        if !is_kept {
            self.breach(promise, what());
        }
    }

    pub fn breach(&self, promise: Promise, what: impl Display) {
        let record = &mut *self.record();
        let tally = &mut record.tallies[promise as usize];
        tally.breaches += 1;
        if tally.examples.len() < EXAMPLES_KEPT {
            tally.examples.push(format!("{}: {what}", record.fault));
        }
    }

    /// True if every promise was both checked and kept.
    pub fn print_verdict(&self) -> bool {
        println!();
        let mut passed = true;
        for (tally, (promise, unit)) in self.record().tallies.iter().zip(PROMISES) {
            let is_kept = tally.breaches == 0 && tally.checks > 0;
            let verdict = if is_kept { "ok" } else { "FAILED" };
            let (checks, breaches) = (tally.checks, tally.breaches);
            println!("{verdict:<7}{promise:<38}{breaches} in {checks} {unit}");
            (tally.examples.iter()).for_each(|example| println!("         {example}"));
            passed &= is_kept;
        }
        passed
    }
}
