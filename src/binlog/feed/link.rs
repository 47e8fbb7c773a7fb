//! A connection for questions, each bounded by `mysql.timeout`.

use std::sync::Arc;

use sqlx::mysql::MySqlRow;

use crate::mysql::{Connection, Fault, Session, Settings, text, within};

pub struct Link {
    connection: Connection,
    pub settings: Arc<Settings>,
    /// Whether a lost connection is replaced in silence, perhaps by one to another server.
    pub reconnects: bool,
    /// Still set if the last question was given up halfway.
    is_asking: bool,
}

impl Link {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            connection: Connection::new(settings.clone(), 0),
            settings,
            reconnects: true,
            is_asking: false,
        }
    }

    /// The next question opens a new connection.
    pub fn reset(&mut self) {
        self.connection = Connection::new(self.settings.clone(), 0);
        self.is_asking = false;
    }

    pub async fn session(&mut self) -> Result<&mut Session, Fault> {
        if self.is_asking {
            self.reset();
        }
        within(self.settings.timeout, self.connection.session()).await
    }

    pub async fn is_mariadb(&mut self) -> Result<bool, Fault> {
        Ok(self.session().await?.is_mariadb)
    }

    pub async fn ask(&mut self, sql: &str) -> Result<Vec<MySqlRow>, Fault> {
        if self.is_asking {
            self.reset();
        }
        self.is_asking = true;
        let Self {
            connection,
            reconnects,
            ..
        } = self;
        let asking = async {
            loop {
                let was_open = connection.is_open();
                match connection
                    .session()
                    .await?
                    .ask(sql.into())
                    .await
                    .map_err(Fault::from)
                {
                    Err(fault) if connection.recover(&fault, was_open) && *reconnects => {}
                    answer => return Ok(answer),
                }
            }
        };
        let answer = within(self.settings.timeout, asking).await?;
        self.is_asking = false;
        answer
    }

    /// The first cell of the answer; empty if there is none.
    pub async fn value(&mut self, sql: &str) -> Result<String, Fault> {
        let rows = self.ask(sql).await?;
        Ok(rows.first().map(|row| text(row, 0)).unwrap_or_default())
    }
}
