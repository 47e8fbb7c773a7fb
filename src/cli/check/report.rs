//! The findings of a check, for a person or for a script.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::cli::common::counted;
use crate::text::readable;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// It may be as intended.
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    /// `config`, `redis`, `database`, `binlog` or a mapping's pattern.
    subject: String,
    message: String,
}

#[derive(Default)]
pub struct Report(Vec<Finding>);

impl Report {
    pub fn add(&mut self, level: Level, subject: &str, message: impl ToString) {
        self.0.push(Finding {
            level,
            subject: subject.into(),
            message: message.to_string(),
        });
    }

    pub fn ok(&mut self, subject: &str, message: impl ToString) {
        self.add(Level::Ok, subject, message);
    }

    pub fn warning(&mut self, subject: &str, message: impl ToString) {
        self.add(Level::Warning, subject, message);
    }

    pub fn problem(&mut self, subject: &str, message: impl ToString) {
        self.add(Level::Problem, subject, message);
    }

    pub fn count(&self, level: Level) -> usize {
        self.0.iter().filter(|it| it.level == level).count()
    }

    /// Problems come last, where a terminal leaves them in sight.
    pub fn print(&mut self, out: &mut impl Write, as_json: bool, passed: bool) -> io::Result<()> {
        self.0.sort_by_key(|finding| finding.level);
        if as_json {
            return writeln!(out, "{}", json!({ "passed": passed, "findings": self.0 }));
        }
        for Finding {
            level,
            subject,
            message,
        } in &self.0
        {
            let level = match level {
                Level::Ok => "ok",
                Level::Warning => "warning",
                Level::Problem => "problem",
            };
            let line = format!("{level:9}{subject}: {message}");
            writeln!(out, "{}", readable(line.as_bytes()))?;
        }
        let problems = counted(self.count(Level::Problem), "problem");
        let warnings = counted(self.count(Level::Warning), "warning");
        writeln!(out, "\n{problems}, {warnings}")
    }
}
