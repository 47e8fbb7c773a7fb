//! One connection on which the `init` and `check` commands look at the database.

mod indexes;
mod table;

use std::sync::Arc;
use std::time::Duration;

use sqlx::mysql::MySqlRow;

use super::Settings;
use super::connection::{Connection, quoted_account, text, within};
use super::describe::Description;
use super::error::Fault;
use super::schema::Schema;
use crate::mapping::Mapping;

pub use indexes::Lookup;
pub use table::{Index, Table};

/// Reading a large schema may take longer than a load is allowed to.
const PATIENCE: Duration = Duration::from_secs(5);

/// What went wrong, and the fix where one is known.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Trouble(String);

pub struct Inspector {
    connection: Connection,
    schema: Schema,
    patience: Duration,
    pub version: String,
    /// As SQL.
    account: String,
}

impl Inspector {
    pub async fn connect(settings: &Settings) -> Result<Self, Trouble> {
        let mut inspector = Self {
            connection: Connection::new(Arc::new(settings.clone()), 0),
            schema: Schema::default(),
            patience: settings.timeout.max(PATIENCE),
            version: String::new(),
            account: String::new(),
        };
        let rows = inspector.ask("SELECT VERSION(), CURRENT_USER()").await;
        for row in rows.map_err(|it| Trouble(format!("{it} (tried {:?})", settings.url)))? {
            inspector.version = text(&row, 0);
            inspector.account = quoted_account(&text(&row, 1));
        }
        Ok(inspector)
    }

    /// Prepares the mapping's SQL and gives it its plan, as the start of a proxy does.
    pub async fn plan(&mut self, mapping: &Mapping) -> Result<(), Trouble> {
        let planning = async {
            let session = self.connection.session().await?;
            let description = Description::read(mapping, session, &mut self.schema).await?;
            description.plan(mapping, session).await
        };
        let outcome = within(self.patience, planning).await;
        self.settle(outcome).map(|plan| mapping.set_plan(plan))
    }

    async fn ask(&mut self, sql: &str) -> Result<Vec<MySqlRow>, Trouble> {
        let asking = async { Ok(self.connection.session().await?.ask(sql.into()).await?) };
        let outcome = within(self.patience, asking).await;
        self.settle(outcome)
    }

    fn settle<T>(&mut self, outcome: Result<T, Fault>) -> Result<T, Trouble> {
        outcome.map_err(|fault| {
            self.connection.recover(&fault, false);
            Trouble(match self.fix(&fault) {
                Some(fix) => format!("{fault}; {fix}"),
                None => fault.to_string(),
            })
        })
    }

    fn fix(&self, fault: &Fault) -> Option<String> {
        if fault.is_access_denied() {
            let account = &self.account;
            return Some(format!(
                "if the name is right, run GRANT SELECT ON <the table> TO {account}"
            ));
        }
        let fix = match fault.server_error().map(|error| error.number()) {
            Some(1045 | 1698) => "check the user and the password in the URL",
            Some(1044) => "check the database's name in the URL, and grant the user SELECT on it",
            Some(1046 | 1049) => "end the URL with the name of the database, as in /shop",
            Some(1054 | 1146) => "correct the name, or run the migration that adds it",
            Some(1052) => "put its table's name before the column",
            Some(1064) => "correct the SQL",
            None if matches!(fault, Fault::Mapping(_)) || fault.needs_a_new_config() => {
                return None;
            }
            None => "check the host and the port in the URL, and that the server runs",
            Some(_) => return None,
        };
        Some(fix.into())
    }
}
