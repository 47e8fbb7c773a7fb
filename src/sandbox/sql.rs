//! A blocking database connection.

use std::sync::LazyLock;
use std::{io, panic, thread};

use anyhow::{Context, Result, anyhow};
use sqlx::mysql::{MySqlConnectOptions, MySqlRow};
use sqlx::{AssertSqlSafe, ConnectOptions, MySqlConnection, Row as _};
use tokio::runtime::{Builder, Runtime};

use super::PATIENCE;

/// Each column as the server prints it, or `None` for NULL. Select `HEX(…)` for other bytes.
pub type Row = Vec<Option<String>>;

/// One connection, so transactions and locks last from call to call.
pub struct Session(MySqlConnection);

impl Session {
    pub(super) fn open(options: &MySqlConnectOptions) -> Result<Self> {
        let mut session = Self(block_on(options.connect())?);
        session.run("SET sql_log_off = 1")?;
        Ok(session)
    }

    /// Runs one or more statements, and returns the rows of all of them.
    pub fn run(&mut self, sql: &str) -> Result<Vec<Row>> {
        let rows = block_on(sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.0));
        let rows = rows.with_context(|| format!("cannot run `{sql:.200}`"))?;
        rows.iter().map(columns).collect()
    }

    /// The last column of the first row.
    pub fn value(&mut self, sql: &str) -> Result<String> {
        let row = self.run(sql)?.into_iter().next();
        let value = row.and_then(|mut row| row.pop()?);
        value.with_context(|| format!("`{sql}` gave no value"))
    }
}

fn columns(row: &MySqlRow) -> Result<Row> {
    let column = |index| {
        let bytes: Option<&[u8]> = row.try_get_unchecked(index)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into()))
    };
    (0..row.len()).map(column).collect()
}

/// Runs on a thread of its own, because the caller may be inside another runtime.
fn block_on<T: Send>(work: impl Future<Output = sqlx::Result<T>> + Send) -> Result<T> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build());
    let runtime = RUNTIME.as_ref().map_err(|cause| anyhow!("{cause}"))?;
    let run = || runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await });
    let outcome = thread::scope(|scope| scope.spawn(run).join());
    let outcome = outcome.unwrap_or_else(|cause| panic::resume_unwind(cause));
    Ok(outcome.context("the database did not answer")??)
}
