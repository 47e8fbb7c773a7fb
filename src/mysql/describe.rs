//! Asking the database what a mapping's SQL works on, and making a plan of the answer.

use std::collections::HashMap;

use sqlx::mysql::MySqlColumn;
use sqlx::{AssertSqlSafe, Column as _, Executor, SqlSafeStr, Statement, TypeInfo};

use super::connection::Session;
use super::error::Fault;
use super::fetch::layout;
use super::schema::{Column, Schema};
use crate::mapping::{Hint, KeyType, Mapping, Plan, Source};

/// All that a plan depends on. While it stays the same, so does the plan.
#[derive(PartialEq)]
pub struct Description {
    /// For each parameter, the columns that it is compared with.
    compared: Vec<Vec<Column>>,
    hints: HashMap<String, Hint>,
}

impl Description {
    pub async fn read(
        mapping: &Mapping,
        session: &mut Session,
        schema: &mut Schema,
    ) -> Result<Self, Fault> {
        let sql = mapping.sql();
        let text = AssertSqlSafe(sql.untyped().text).into_sql_str();
        let statement = session.wire.prepare(text).await?;
        let mut hints: HashMap<_, _> = (sql.json_aliases())
            .map(|alias| (alias.to_owned(), Hint::Json))
            .collect();
        layout(statement.columns(), &hints)?;
        for column in statement.columns() {
            // The origin can be a derived table, or one that the user may not look at whole.
            if let Some(hint) = unless_refused(hint(column, session, schema).await)? {
                hints.insert(column.name().into(), hint);
            }
        }
        let mut compared = Vec::new();
        for parameter in 0..mapping.parameter_names().len() {
            let mut columns = Vec::new();
            for sources in sql.compared_columns(parameter) {
                columns.extend(first_found(sources, session, schema).await?);
            }
            compared.push(columns);
        }
        Ok(Self { compared, hints })
    }

    pub async fn plan(&self, mapping: &Mapping, session: &mut Session) -> Result<Plan, Fault> {
        let parameters = (self.compared.iter().enumerate())
            .map(|(index, columns)| {
                let key_type = |it: &Column| KeyType::of_column(&it.definition, it.charset.clone());
                mapping.parameter(index, columns.iter().filter_map(key_type).collect())
            })
            .collect::<Result<_, _>>()
            .map_err(Fault::Mapping)?;
        let mut plan = Plan::new(mapping.sql(), parameters);
        plan.hints = self.hints.clone();
        // A row finds its key by spelling, which only the type of its own column foretells.
        let is_spelled = |columns: &Vec<Column>| {
            matches!(&columns[..], [only]
            if KeyType::of_column(&only.definition, only.charset.clone()).is_some())
        };
        if let Some(probe) = mapping.sql().batch_probe()
            && self.compared.iter().all(is_spelled)
            && unless_refused(session.ask(probe).await.map(Some))?.is_some_and(|it| it.is_empty())
        {
            plan.batch(mapping.sql());
        }
        Ok(plan)
    }
}

/// Takes it as "no" when the server finds fault with the question itself.
fn unless_refused<T>(answer: sqlx::Result<Option<T>>) -> Result<Option<T>, Fault> {
    match answer.map_err(Fault::from) {
        Err(fault) if fault.is_about_the_statement() => Ok(None),
        other => other,
    }
}

async fn first_found(
    sources: &[Source],
    session: &mut Session,
    schema: &mut Schema,
) -> sqlx::Result<Option<Column>> {
    for Source { table, column } in sources {
        if let Some(found) = schema.column(session, &table.quoted(), column).await? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

async fn hint(
    column: &MySqlColumn,
    session: &mut Session,
    schema: &mut Schema,
) -> sqlx::Result<Option<Hint>> {
    let origin = column.origin();
    let Some(origin) = origin.table_column() else {
        return Ok(None);
    };
    let table = format!("`{}`", origin.table.replace('`', "``")).replacen('.', "`.`", 1);
    Ok(match column.type_info().name() {
        "DATETIME" | "TIMESTAMP" | "TIME" => {
            let found = schema.column(session, &table, &origin.name).await?;
            found.map(|column| Hint::of_temporal(&column.definition))
        }
        name if session.is_mariadb && (name.ends_with("BLOB") || name.ends_with("TEXT")) => {
            let is_json = schema.has_json_check(session, &table, &origin.name).await?;
            is_json.then_some(Hint::Json)
        }
        _ => None,
    })
}
