//! Names in SQL.

use sqlparser::ast::{Expr, Ident};

use super::unwrap;

/// The qualifier and the name of the column that `expr` is.
pub fn column_name(expr: &Expr) -> Option<(Option<&Ident>, &Ident)> {
    match unwrap(expr) {
        Expr::Identifier(name) if !name.value.starts_with('@') => Some((None, name)),
        Expr::CompoundIdentifier(parts) => match &parts[..] {
            [.., table, name] if !table.value.starts_with('@') => Some((Some(table), name)),
            _ => None,
        },
        _ => None,
    }
}

/// The name itself. The parser leaves its quotes doubled, so that the SQL prints as it was written.
pub fn unquoted(name: &Ident) -> String {
    match name.quote_style {
        Some(quote) => name
            .value
            .replace(&format!("{quote}{quote}"), &quote.to_string()),
        None => name.value.clone(),
    }
}

pub fn same(a: &Ident, b: &Ident) -> bool {
    a.value.to_lowercase() == b.value.to_lowercase()
}
