//! Listing every key of a mapping that can have a row.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
use sqlx::mysql::MySqlRow;
use tokio::sync::mpsc::Sender;

use super::FeedError;
use super::catalog::Facts;
use super::link::Link;
use super::producer::Producer;
use super::values::{key, literal, spelled};
use crate::mapping::{Binding, KeyType, Mapping, TableName};
use crate::mysql::{Declared, Fault, Schema, Settings, text, within};

/// Rows in a page: enough to hide the round trip, and a few milliseconds of work for the server.
const PAGE_ROWS: usize = 10_000;

/// Pages of keys, read on a connection of their own.
///
/// A key that has a row is in a page, or else in the changes of a feed from a
/// [settled](super::Probe::settled) position of before the scan, as a key or a sweep. Pages may also
/// repeat keys, and hold some that the mapping's other conditions deny.
pub struct KeyScan {
    pages: Producer<Vec<Bytes>>,
    estimate: u64,
}

impl KeyScan {
    /// Fails with [`FeedError::Setup`] and the reason if the keys cannot be listed.
    pub async fn open(settings: &Settings, mapping: Arc<Mapping>) -> Result<Self, FeedError> {
        let mut link = Link::new(Arc::new(settings.clone()));
        let plan = match within(settings.timeout, Plan::read(&mut link, &mapping)).await {
            Err(Fault::Mapping(cause)) => Err(FeedError::Setup(format!(
                "the keys of {} cannot be listed: {cause}",
                mapping.name()
            ))),
            outcome => Ok(outcome?),
        }?;
        Ok(Self {
            estimate: plan.estimate,
            pages: Producer::spawn(
                |output| async move { Ok(plan.run(link, &mapping, output).await?) },
            ),
        })
    }

    /// The server's guess at the number of rows. It can be off by half, or more after a bulk load.
    pub fn estimate(&self) -> u64 {
        self.estimate
    }

    /// The next page, which may be empty, or `None` after the last. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Vec<Bytes>>, FeedError> {
        self.pages.next().await
    }
}

struct Plan {
    /// Selects the key's columns, then those of `order`.
    select: String,
    /// The primary key, as SQL. Empty if there is none to page by.
    order: Vec<(String, Binding)>,
    estimate: u64,
}

impl Plan {
    async fn read(link: &mut Link, mapping: &Mapping) -> Result<Self, Fault> {
        let (session, mut schema) = (link.session().await?, Schema::default());
        let mut tables = Vec::new();
        for used in mapping.sql().trace(None) {
            let columns = schema.columns(session, &used.table.quoted()).await?;
            tables.push((used.table, columns.to_vec()));
        }
        let column = |table: &TableName, name: &str| -> Option<&Declared> {
            let (_, columns) = tables.iter().find(|(it, _)| it == table)?;
            columns.iter().find(|it| it.name == name)
        };
        let uses = (mapping.sql()).trace(Some(&|table, name| column(table, name).is_some()));
        let driver = mapping.driving_table(uses).map_err(Fault::Mapping)?;
        let table = &driver.table;
        let facts = Facts::read(session, table).await?.filter(Facts::is_logged);
        let facts = facts.ok_or_else(|| Fault::Mapping(format!("{table} is not a plain table")))?;
        if let Some(probe) = mapping.sql().batch_probe()
            && !session.ask(probe).await?.is_empty()
        {
            return Err(Fault::Mapping(
                "the SQL gives a row even for an unknown key".into(),
            ));
        }
        let mut selected = Vec::new();
        for name in driver.links.iter().flatten().map(|link| link.column()) {
            let unfit = || Fault::Mapping(format!("the type of {table}.{name} cannot spell a key"));
            column(table, name)
                .and_then(Declared::key_type)
                .ok_or_else(unfit)?;
            selected.push(TableName::quote(name));
        }

        // The key's own columns may lack an index, or have a page end among equal values.
        let primary = format!(
            "SHOW INDEX FROM {} WHERE Key_name = 'PRIMARY'",
            table.quoted()
        );
        let part = |row: &MySqlRow| {
            let (name, is_ascending, is_whole) =
                (text(row, 4), text(row, 5) == "A", text(row, 7).is_empty());
            let key_type = column(table, &name.to_lowercase())?.key_type()?;
            // An ENUM sorts by its number, and compares by its text.
            let can_page = is_ascending && is_whole && !matches!(key_type, KeyType::Enum(_));
            can_page.then(|| (TableName::quote(&name), key_type.binding()))
        };
        let order: Option<Vec<_>> = session.ask(primary).await?.iter().map(part).collect();
        let order = order.unwrap_or_default();
        selected.extend(order.iter().map(|(name, _)| name.clone()));
        Ok(Self {
            select: format!("SELECT {} FROM {}", selected.join(", "), table.quoted()),
            order,
            estimate: facts.rows,
        })
    }

    async fn run(
        self,
        mut link: Link,
        mapping: &Mapping,
        output: Sender<Vec<Bytes>>,
    ) -> Result<(), Fault> {
        if self.order.is_empty() {
            return self.stream(link, mapping, output).await;
        }
        let names: Vec<_> = self.order.iter().map(|(name, _)| &**name).collect();
        let (order, mut condition) = (names.join(", "), "TRUE".to_owned());
        loop {
            let sql = format!(
                "{} WHERE {condition} ORDER BY {order} LIMIT {PAGE_ROWS}",
                self.select
            );
            let rows = link.ask(&sql).await?;
            let page = rows.iter().filter_map(|row| key(mapping, row));
            let _ = output.send(page.collect()).await;
            match rows.get(PAGE_ROWS - 1) {
                Some(last) => condition = self.after(last, mapping.parameter_names().len()),
                None => return Ok(()),
            }
        }
    }

    /// The condition for the rows after `last`, whose primary key begins at the cell `first`. Both
    /// servers make index ranges of this form, and not of `(a, b) > (1, 2)`.
    fn after(&self, last: &MySqlRow, first: usize) -> String {
        let parts = self.order.iter().enumerate().rev();
        parts.fold("FALSE".into(), |rest, (at, (name, binding))| {
            let value = literal(*binding, &spelled(last, first + at).unwrap_or_default());
            format!("({name} > {value} OR {name} = {value} AND {rest})")
        })
    }

    /// Reads the table in one query, which may take as long as it needs while rows keep coming.
    async fn stream(
        &self,
        mut link: Link,
        mapping: &Mapping,
        output: Sender<Vec<Bytes>>,
    ) -> Result<(), Fault> {
        let limit = link.settings.timeout;
        let unlimited = match link.is_mariadb().await? {
            true => "SET max_statement_time = 0",
            false => "SET max_execution_time = 0",
        };
        link.ask(unlimited).await?;
        let rows =
            sqlx::raw_sql(AssertSqlSafe(&*self.select)).fetch(&mut link.session().await?.wire);
        let mut pages = rows.try_chunks(PAGE_ROWS).map_err(|it| Fault::from(it.1));
        while let Some(rows) = within(limit, pages.try_next()).await? {
            let page = rows.iter().filter_map(|row| key(mapping, row));
            let _ = output.send(page.collect()).await;
        }
        Ok(())
    }
}
