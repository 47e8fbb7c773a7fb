//! A mapping's SELECT: parsed once, checked, and rewritten into the statements that are sent.

mod batch;
mod columns;
mod key_query;
mod parse;
mod render;
mod table_name;
#[cfg(test)]
mod tests;
mod tokens;
mod trace;

use sqlparser::ast::{Expr, Query, SelectItem, SetExpr, Value};

use super::Parameter;
use batch::Batch;

pub use key_query::KeyQuery;
pub use render::Statement;
pub use table_name::TableName;
pub use trace::{HasColumn, Link, Source, TableUse};

/// Functions whose result is a JSON document, which MariaDB's result sets do not say.
const JSON_FUNCTIONS: &str = "ARRAY ARRAYAGG ARRAY_APPEND ARRAY_INSERT COMPACT EXTRACT INSERT KEYS \
    MERGE MERGE_PATCH MERGE_PRESERVE OBJECT OBJECTAGG QUERY REMOVE REPLACE SEARCH SET";

#[derive(Debug)]
pub struct Sql {
    /// Each parameter in it is a [`render::marker`].
    query: Query,
    /// For each parameter, the columns that give it its type.
    compared: Vec<Vec<Vec<Source>>>,
    batch: Option<Batch>,
}

impl Sql {
    /// `names` are the key's parameters, all of which the SQL must use.
    pub fn parse(text: &str, names: &[String]) -> Result<Self, String> {
        let query = parse::select(text, names)?;
        Ok(Self {
            compared: trace::compared(&query, names.len()),
            batch: Batch::derive(&query, names.len()),
            query,
        })
    }

    /// The columns that a parameter is compared with. The SQL alone may not tell a column's table,
    /// so each comes as a list of places to look, and the first that exists is the one.
    pub fn compared_columns(&self, parameter: usize) -> &[Vec<Source>] {
        &self.compared[parameter]
    }

    /// Each place where the SQL reads a table, and how the rows there are tied to the key. Without
    /// `has_column`, a name is taken to be a column of any table that helps.
    pub fn trace(&self, has_column: Option<HasColumn>) -> Vec<TableUse> {
        trace::uses(&self.query, self.compared.len(), has_column)
    }

    /// Whether the SQL can give a row when its conditions pass none, as far as its text tells.
    pub fn answers_without_rows(&self) -> bool {
        trace::answers_without_rows(&self.query)
    }

    /// The SQL as written, for the server to check before the parameters have types.
    pub fn untyped(&self) -> Statement {
        render::statement(&self.query.to_string(), &[])
    }

    /// A query for no keys at all, if the SQL looks as if it could be batched. It returns a row
    /// exactly if the SQL aggregates, which only the server can tell: functions can be user-defined.
    pub fn batch_probe(&self) -> Option<String> {
        self.batch.as_ref().map(Batch::probe)
    }

    /// The aliases of the selected expressions that build JSON.
    pub fn json_aliases(&self) -> impl Iterator<Item = &str> {
        let items = match &*self.query.body {
            SetExpr::Select(select) => &select.projection[..],
            _ => &[],
        };
        items.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { expr, alias } if is_json(expr) => Some(&*alias.value),
            _ => None,
        })
    }

    pub(super) fn single(&self, parameters: &[Parameter]) -> Statement {
        render::single(self.query.clone(), parameters)
    }

    pub(super) fn batched(
        &self,
        parameters: &[Parameter],
        sizes: impl Iterator<Item = usize>,
    ) -> Option<Vec<Statement>> {
        let batch = self.batch.as_ref()?;
        Some(
            sizes
                .map(|keys| batch.statement(parameters, keys))
                .collect(),
        )
    }
}

fn is_json(expr: &Expr) -> bool {
    match unwrap(expr) {
        Expr::Function(function) => (function.name.to_string().to_uppercase())
            .strip_prefix("JSON_")
            .is_some_and(|name| JSON_FUNCTIONS.split(' ').any(|known| known == name)),
        Expr::Subquery(query) => matches!(&*query.body, SetExpr::Select(select)
            if matches!(&select.projection[..], [SelectItem::UnnamedExpr(only)] if is_json(only))),
        _ => false,
    }
}

/// Looks through brackets.
fn unwrap(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// An expression that prints as `text`.
fn verbatim(text: String) -> Expr {
    Expr::value(Value::Placeholder(text))
}
