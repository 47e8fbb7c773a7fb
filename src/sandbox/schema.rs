//! A schema with a user of its own, and the database's record of that user's loads.

use anyhow::Result;
use sqlx::mysql::MySqlConnectOptions;

use super::{Row, Session};

pub struct Schema {
    name: String,
    password: String,
    admin: MySqlConnectOptions,
}

impl Schema {
    pub(super) fn create(
        admin: &MySqlConnectOptions,
        name: &str,
        password: String,
    ) -> Result<Self> {
        Session::open(admin)?.run(&format!(
            "CREATE DATABASE `{name}`;
             CREATE USER `{name}`@'127.0.0.1' IDENTIFIED BY '{password}';
             GRANT ALL ON `{name}`.* TO `{name}`@'127.0.0.1';
             GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO `{name}`@'127.0.0.1'"
        ))?;
        Ok(Self {
            name: name.into(),
            password,
            admin: admin.clone().database(name),
        })
    }

    /// The schema's name, and its user's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The URL for Levee: it logs in as the schema's user.
    pub fn url(&self) -> String {
        let Self { name, password, .. } = self;
        let (host, port) = (self.admin.get_host(), self.admin.get_port());
        format!("mysql://{name}:{password}@{host}:{port}/{name}")
    }

    /// A new connection to the schema with every privilege. Its queries never count as loads.
    pub fn session(&self) -> Result<Session> {
        Session::open(&self.admin)
    }

    /// Runs statements on a new connection.
    pub fn run(&self, sql: &str) -> Result<Vec<Row>> {
        self.session()?.run(sql)
    }

    /// The load queries that the schema's user has begun, oldest first, from the server's general
    /// log: every execution of a prepared statement.
    pub fn loads(&self) -> Result<Vec<String>> {
        let rows = self.run(&format!(
            "SELECT argument FROM mysql.general_log
             WHERE command_type = 'Execute' AND SUBSTRING_INDEX(user_host, '[', 1) = '{}'",
            self.name
        ))?;
        Ok(rows.into_iter().flatten().flatten().collect())
    }

    pub fn load_count(&self) -> Result<usize> {
        Ok(self.loads()?.len())
    }
}
