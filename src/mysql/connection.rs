//! A connection that opens when first needed, and knows when it must be replaced.

use std::sync::Arc;
use std::time::Duration;

use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Row};
use tokio::time::timeout;

use super::Settings;
use super::error::Fault;

/// The largest `group_concat_max_len` that MariaDB takes.
const LONGEST_CONCAT: usize = 1 << 30;

pub struct Connection {
    settings: Arc<Settings>,
    options: MySqlConnectOptions,
    open: Option<Session>,
}

pub struct Session {
    pub wire: MySqlConnection,
    pub is_mariadb: bool,
}

impl Connection {
    /// `statements` is how many prepared statements it keeps.
    pub fn new(settings: Arc<Settings>, statements: usize) -> Self {
        // The server's sql_mode stays as it is, so that SQL means what it does in other clients.
        let options = (settings.url.options())
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .statement_cache_capacity(statements)
            .disable_statement_logging();
        Self {
            settings,
            options,
            open: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub async fn session(&mut self) -> Result<&mut Session, Fault> {
        let session = match self.open.take() {
            Some(session) => session,
            None => (Session::open(&self.options, &self.settings).await).map_err(Fault::Connect)?,
        };
        Ok(self.open.insert(session))
    }

    /// Drops the session if `fault` spoiled it. True if the work is worth one more try: the server
    /// may have closed a connection that `was_open` while it sat idle, and reads can be repeated.
    pub fn recover(&mut self, fault: &Fault, was_open: bool) -> bool {
        if !fault.leaves_connection_usable() {
            self.open = None;
        }
        was_open && fault.is_lost_connection()
    }

    /// Closes the session. If a query was given up, first waits for the server's own timeout to
    /// end it, so that a new connection does not add to the work of one that is still busy.
    pub async fn close(&mut self) {
        if let Some(Session { mut wire, .. }) = self.open.take() {
            let farewell = async {
                let _ = wire.ping().await;
                wire.close().await
            };
            let _ = timeout(self.settings.timeout, farewell).await;
        }
    }
}

impl Session {
    async fn open(options: &MySqlConnectOptions, settings: &Settings) -> sqlx::Result<Self> {
        let mut session = Self {
            wire: options.connect().await?,
            is_mariadb: false,
        };
        let version = session.ask("SHOW VARIABLES LIKE 'version'".into()).await?;
        session.is_mariadb = version.iter().any(|row| text(row, 1).contains("MariaDB"));
        // Both servers take a limit of up to a year or so, and MySQL's counts milliseconds.
        let limit = settings.timeout.min(Duration::from_secs(24 * 3600));
        let time_limit = match session.is_mariadb {
            true => format!("max_statement_time = {:.3}", limit.as_secs_f64()),
            false => format!("max_execution_time = {}", limit.as_millis()),
        };
        // GROUP_CONCAT and sql_select_limit cut results short in silence. Past the largest value,
        // even with a character of four bytes dropped, a cut becomes an error of Levee's.
        let setup = format!(
            "SET SESSION autocommit = 1, {time_limit}, lock_wait_timeout = {}, \
             sql_select_limit = {}, group_concat_max_len = {}",
            limit.as_secs() + 1,
            u64::MAX,
            settings
                .max_value_size
                .saturating_add(4)
                .min(LONGEST_CONCAT),
        );
        session.ask(setup).await?;
        // COMMIT ends a transaction that `init_connect` or a default without autocommit began.
        let reads = "COMMIT; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY";
        session.ask(reads.into()).await?;
        Ok(session)
    }

    /// Runs SQL that holds nothing of a client's. It is not prepared, so that the server's
    /// `Com_stmt_execute` counts loads alone.
    pub async fn ask(&mut self, sql: String) -> sqlx::Result<Vec<MySqlRow>> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql));
        query.fetch_all(&mut self.wire).await
    }
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let outcome = timeout(limit, work).await;
    outcome.unwrap_or(Err(Fault::Timeout(limit)))
}

/// The result of `CURRENT_USER()`, as SQL.
pub fn quoted_account(account: &str) -> String {
    let (user, host) = account.rsplit_once('@').unwrap_or((account, "%"));
    [user, host]
        .map(|it| format!("'{}'", it.replace('\'', "''")))
        .join("@")
}

/// A cell as the server sent it. Unlike `Row::get`, this does not take a zero date for NULL.
pub fn cell(row: &MySqlRow, index: usize) -> Option<&[u8]> {
    sqlx::Decode::<sqlx::MySql>::decode(row.try_get_raw(index).ok()?).ok()
}

/// A cell of a reply to [`Session::ask`]; empty for NULL.
pub fn text(row: &MySqlRow, index: usize) -> String {
    String::from_utf8_lossy(cell(row, index).unwrap_or_default()).into()
}
