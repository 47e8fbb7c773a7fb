//! Finding the table columns that each parameter is compared with.

use sqlparser::ast::{BinaryOperator, Expr, Query};

use super::Walk;
use crate::mapping::sql::TableName;
use crate::mapping::sql::render::{equalities, split};

/// A column that a table may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub table: TableName,
    /// In lower case.
    pub column: String,
}

pub(super) struct Comparison {
    parameter: usize,
    is_equality: bool,
    sources: Vec<Source>,
}

/// For each parameter, the columns that it must equal or, with none, those that it is ordered by.
pub fn compared(query: &Query, parameters: usize) -> Vec<Vec<Vec<Source>>> {
    let mut walk = Walk::default();
    walk.query(query, true);
    let columns_of = |parameter| {
        let own = (walk.comparisons.iter()).filter(move |it| it.parameter == parameter);
        let has_equality = own.clone().any(|it| it.is_equality);
        let decisive = own.filter(|it| it.is_equality == has_equality);
        decisive.map(|it| it.sources.clone()).collect()
    };
    (0..parameters).map(columns_of).collect()
}

impl Walk<'_> {
    pub(super) fn note_comparisons(&mut self, expr: &Expr) {
        for (pairs, is_equality) in [(equalities(expr), true), (orderings(expr), false)] {
            for (parameter, other) in pairs.into_iter().filter_map(|(a, b)| split(a, b)) {
                let columns = self.resolver().column(&self.scopes, other).into_iter();
                let sources = Vec::from_iter(columns.map(|it| Source {
                    table: self.tables[it.place.table].clone(),
                    column: it.place.column,
                }));
                if !sources.is_empty() {
                    self.comparisons.push(Comparison {
                        parameter,
                        is_equality,
                        sources,
                    });
                }
            }
        }
    }
}

fn orderings(expr: &Expr) -> Vec<(&Expr, &Expr)> {
    use BinaryOperator::{Gt, GtEq, Lt, LtEq, NotEq};
    match expr {
        Expr::BinaryOp {
            left,
            op: Gt | GtEq | Lt | LtEq | NotEq,
            right,
        } => vec![(left, right)],
        Expr::Between {
            expr, low, high, ..
        } => vec![(expr, low), (expr, high)],
        _ => Vec::new(),
    }
}
