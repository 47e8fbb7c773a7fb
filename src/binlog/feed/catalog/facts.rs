//! What `information_schema` says of a name.

use super::super::values::text_literal;
use crate::mapping::TableName;
use crate::mysql::{Session, text};

/// Engines whose rows change elsewhere.
const UNLOGGED_ENGINES: [&str; 6] = [
    "connect",
    "federated",
    "mrg_myisam",
    "performance_schema",
    "sphinx",
    "spider",
];

#[derive(Clone)]
pub struct Facts {
    kind: String,
    engine: String,
    /// An estimate.
    pub rows: u64,
}

impl Facts {
    /// `None` if there is no such table or view, or the user may not see it.
    pub async fn read(session: &mut Session, table: &TableName) -> sqlx::Result<Option<Self>> {
        let sql = format!(
            "SELECT table_type, engine, table_rows FROM information_schema.TABLES WHERE {}",
            is_named(table, "table_schema", "table_name")
        );
        Ok(session.ask(sql).await?.first().map(|row| Self {
            kind: text(row, 0),
            engine: text(row, 1).to_lowercase(),
            rows: text(row, 2).parse().unwrap_or(0),
        }))
    }

    pub fn is_view(&self) -> bool {
        self.kind == "VIEW"
    }

    /// Whether changes to its rows are in the binlog under its own name.
    pub fn is_logged(&self) -> bool {
        !self.kind.ends_with("VIEW") && !UNLOGGED_ENGINES.contains(&&*self.engine)
    }
}

/// The condition that two columns of `information_schema` hold `name`.
pub fn is_named(name: &TableName, database_column: &str, name_column: &str) -> String {
    let database = (name.database.as_deref()).map_or("DATABASE()".into(), text_literal);
    let name = text_literal(&name.name);
    format!("{database_column} = {database} AND {name_column} = {name}")
}

/// Those of `names` that are stored functions.
pub async fn functions(
    session: &mut Session,
    names: Vec<TableName>,
) -> sqlx::Result<Vec<TableName>> {
    if names.is_empty() {
        return Ok(names);
    }
    let conditions = names
        .iter()
        .map(|it| is_named(it, "routine_schema", "routine_name"));
    let sql = format!(
        "SELECT routine_schema, routine_name FROM information_schema.ROUTINES \
         WHERE routine_type = 'FUNCTION' AND ({})",
        conditions.collect::<Vec<_>>().join(" OR ")
    );
    let rows = session.ask(sql).await?;
    Ok((rows
        .iter()
        .map(|row| TableName::new(Some(&text(row, 0)), &text(row, 1))))
    .collect())
}
