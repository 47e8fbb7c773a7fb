//! What a server must have for its binlog to show every change, and how to give it that.

use std::collections::HashMap;

use sqlx::mysql::MySqlRow;

use super::FeedError;
use super::link::Link;
use crate::mapping::TableName;
use crate::mysql::{quoted_account, text};

const VARIABLES: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', \
    'gtid_mode', 'log_slave_updates', 'log_replica_updates', 'lower_case_table_names', \
    'innodb_native_foreign_keys', 'server_id')";

/// What sets one server apart from another.
#[derive(Clone, Debug)]
pub struct Server {
    pub is_mariadb: bool,
    pub id: String,
    /// Levee's account, as SQL.
    pub account: String,
    /// Whether the rows that a foreign key changes are in the binlog, as they are from MySQL 9.6.
    pub logs_cascades: bool,
    database: Option<String>,
    ignores_case: bool,
    only_logged: Vec<String>,
    never_logged: Vec<String>,
}

impl Server {
    /// The name by which the binlog knows `table`.
    pub fn full_name(&self, table: &TableName) -> TableName {
        let database = table.database.as_ref().or(self.database.as_ref());
        TableName {
            database: database.map(|it| self.fold(it)),
            name: self.fold(&table.name),
        }
    }

    /// The name by which a config knows `table`.
    pub fn short_name(&self, table: &TableName) -> TableName {
        let bare = TableName::new(None, &table.name);
        if self.full_name(&bare) == *table {
            bare
        } else {
            table.clone()
        }
    }

    fn fold(&self, name: &str) -> String {
        if self.ignores_case {
            name.to_lowercase()
        } else {
            name.into()
        }
    }

    /// If a filter keeps `database` out of the binlog, how to let it in.
    pub fn filter_fix(&self, database: &str) -> Option<String> {
        let lists = |names: &[String]| names.iter().any(|it| self.fold(it) == database);
        let fix = match self.only_logged.is_empty() {
            true => lists(&self.never_logged)
                .then(|| format!("remove binlog_ignore_db = {database} from")),
            false => {
                (!lists(&self.only_logged)).then(|| format!("add binlog_do_db = {database} to"))
            }
        }?;
        Some(format!(
            "the binlog leaves out the database {database}; {fix} the server's config and restart it"
        ))
    }
}

pub async fn check(link: &mut Link) -> Result<Server, FeedError> {
    let rows = link.ask(VARIABLES).await?;
    let variables: HashMap<_, _> = rows.iter().map(|it| (text(it, 0), text(it, 1))).collect();
    let value = |name: &str| variables.get(name).map_or("", String::as_str);
    let is_mariadb = link.is_mariadb().await?;

    let mut problems = Vec::new();
    if value("log_bin") != "ON" {
        problems.push(
            "the server writes no binlog; add log_bin = binlog to its config and restart it".into(),
        );
    }
    if value("binlog_format") != "ROW" {
        problems.push(format!(
            "the server's binlog_format is {}; run SET GLOBAL binlog_format = ROW, reconnect the \
             writers, and add binlog_format = ROW to its config",
            value("binlog_format")
        ));
    }
    if !is_mariadb && value("gtid_mode") != "ON" {
        problems.push(
            "the server does not give every transaction a GTID; add gtid_mode = ON and \
             enforce_gtid_consistency = ON to its config and restart it"
                .into(),
        );
    }
    let logs_replicated =
        [value("log_slave_updates"), value("log_replica_updates")].contains(&"ON");
    if !logs_replicated && is_replica(link).await? {
        let name = if is_mariadb { "slave" } else { "replica" };
        problems.push(format!(
            "the server is a replica whose binlog leaves out replicated changes; add \
             log_{name}_updates = ON to its config and restart it"
        ));
    }
    if !problems.is_empty() {
        return Err(FeedError::setup(problems.join(". Also, ")));
    }
    let status = binlog_status(link).await?;
    let list = |at| {
        text(&status, at)
            .split_terminator(',')
            .map(Into::into)
            .collect()
    };
    Ok(Server {
        is_mariadb,
        id: value("server_id").into(),
        account: account(link).await?,
        logs_cascades: value("innodb_native_foreign_keys") == "OFF",
        database: link.settings.url.options().get_database().map(Into::into),
        ignores_case: value("lower_case_table_names") != "0",
        only_logged: list(2),
        never_logged: list(3),
    })
}

/// The binlog's file, its length, and the databases that are included and left out.
pub async fn binlog_status(link: &mut Link) -> Result<MySqlRow, FeedError> {
    let names = ["SHOW MASTER STATUS", "SHOW BINARY LOG STATUS"];
    let rows = by_either_name(link, names).await?;
    (rows.into_iter().next()).ok_or_else(|| FeedError::setup("the server writes no binlog"))
}

async fn is_replica(link: &mut Link) -> Result<bool, FeedError> {
    if link.is_mariadb().await? {
        // SHOW SLAVE STATUS would need one more privilege.
        let rows = link.ask("SHOW GLOBAL STATUS LIKE 'Slaves_running'").await?;
        return Ok(rows.iter().any(|row| text(row, 1) != "0"));
    }
    let names = ["SHOW SLAVE STATUS", "SHOW REPLICA STATUS"];
    Ok(!by_either_name(link, names).await?.is_empty())
}

/// Runs a statement that MySQL 8.4 knows only by its new name.
async fn by_either_name(
    link: &mut Link,
    [old, new]: [&str; 2],
) -> Result<Vec<MySqlRow>, FeedError> {
    let answer = match link.ask(old).await {
        Err(fault) if fault.leaves_connection_usable() && !fault.is_access_denied() => {
            link.ask(new).await
        }
        answer => answer,
    };
    match answer {
        Err(fault) if fault.is_access_denied() => Err(missing_grant(&account(link).await?)),
        answer => Ok(answer?),
    }
}

async fn account(link: &mut Link) -> Result<String, FeedError> {
    Ok(quoted_account(&link.value("SELECT CURRENT_USER()").await?))
}

/// For a server whose other faults keep [`check`] from getting this far.
pub async fn lacking_grant(link: &mut Link) -> Option<FeedError> {
    let error = binlog_status(link).await.err()?;
    (error == missing_grant(&account(link).await.ok()?)).then_some(error)
}

pub fn missing_grant(account: &str) -> FeedError {
    FeedError::setup(format!(
        "the database user may not read the binlog; run GRANT REPLICATION SLAVE, REPLICATION \
         CLIENT ON *.* TO {account}"
    ))
}
