//! The form of a query that loads many keys at once.
//!
//! `SELECT a FROM t WHERE id = :id AND live` becomes
//! `SELECT a, id FROM t WHERE (id IN (?, ?)) AND live`, and each row goes to the key that its last
//! column spells. That is the same query only if no row's fate depends on the other rows.

use std::ops::ControlFlow::{Break, Continue};

use sqlparser::ast::{
    BinaryOperator, Distinct, Expr, GroupByExpr, Ident, Query, Select, SelectItem, SetExpr,
    visit_expressions,
};

use super::columns::column_name;
use super::render::{self, MARK, Statement, marker};
use super::{tokens, unwrap, verbatim};
use crate::mapping::{Binding, Parameter};

#[derive(Debug)]
pub struct Batch {
    /// The query without its WHERE clause.
    query: Query,
    /// The column that each parameter must equal.
    key_columns: Vec<String>,
    other_conditions: Vec<String>,
}

impl Batch {
    pub fn derive(query: &Query, parameters: usize) -> Option<Self> {
        let has_one_use_each = query.to_string().matches(MARK).count() == 2 * parameters;
        let is_limited = query.limit_clause.is_some() || query.fetch.is_some();
        if parameters == 0 || !has_one_use_each || is_limited || sees_other_rows(query) {
            return None;
        }
        let mut query = query.clone();
        let select = ungrouped_select(&mut query)?;
        let selection = select.selection.take()?;
        let (mut key_columns, mut other_conditions) = (vec![None; parameters], Vec::new());
        for condition in conjuncts(&selection) {
            match key_condition(condition) {
                Some((index, column)) => key_columns[index] = Some(column.to_string()),
                None => other_conditions.push(format!(" AND ({condition})")),
            }
        }
        Some(Self {
            query,
            key_columns: key_columns.into_iter().collect::<Option<_>>()?,
            other_conditions,
        })
    }

    pub fn probe(&self) -> String {
        self.print(&self.key_columns, "FALSE")
    }

    pub fn statement(&self, parameters: &[Parameter], keys: usize) -> Statement {
        let condition = match &self.key_columns[..] {
            // MySQL 9.6 finds no TIME by `IN (?, ?)`.
            [only] if parameters[0].binding != Binding::Formatted => {
                format!("{only} IN ({})", join(keys, ", ", marker))
            }
            // Both servers turn this into index ranges more reliably than `(a, b) IN (…)`.
            columns => join(keys, " OR ", |key| {
                let equals = |at| format!("{} = {}", columns[at], marker(key * columns.len() + at));
                join(columns.len(), " AND ", equals)
            }),
        };
        let spellings: Vec<_> = (self.key_columns.iter().zip(parameters))
            .map(|(column, parameter)| match parameter.binding {
                Binding::Formatted => format!("CAST({column} AS CHAR)"),
                _ => column.clone(),
            })
            .collect();
        Statement {
            key_columns: spellings.len(),
            ..render::statement(&self.print(&spellings, &condition), parameters)
        }
    }

    fn print(&self, spellings: &[String], condition: &str) -> String {
        let mut query = self.query.clone();
        if let SetExpr::Select(select) = &mut *query.body {
            // Added last and under new names, so that ORDER BY means what it did.
            for (index, spelling) in spellings.iter().enumerate() {
                select.projection.push(SelectItem::ExprWithAlias {
                    expr: verbatim(spelling.clone()),
                    alias: Ident::new(format!("levee_key_{index}")),
                });
            }
            let others = self.other_conditions.concat();
            select.selection = Some(verbatim(format!("({condition}){others}")));
        }
        query.to_string()
    }
}

fn join(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn ungrouped_select(query: &mut Query) -> Option<&mut Select> {
    let SetExpr::Select(select) = &mut *query.body else {
        return None;
    };
    let is_plain = matches!(select.distinct, None | Some(Distinct::All))
        && matches!(&select.group_by, GroupByExpr::Expressions(by, _) if by.is_empty())
        && select.having.is_none()
        && select.qualify.is_none();
    is_plain.then_some(select)
}

/// Window functions, row numbers and variables carry something from one row to the next.
pub fn sees_other_rows(query: &Query) -> bool {
    let is_rownum = |name: &str| name.eq_ignore_ascii_case("rownum");
    let found = visit_expressions(query, |expr| match expr {
        Expr::Function(it) if it.over.is_some() || is_rownum(&it.name.to_string()) => Break(()),
        Expr::Identifier(it) if it.value.starts_with('@') || is_rownum(&it.value) => Break(()),
        _ => Continue(()),
    });
    found.is_break()
}

pub fn conjuncts(expr: &Expr) -> Vec<&Expr> {
    let expr = unwrap(expr);
    match expr {
        Expr::BinaryOp {
            left,
            op: BinaryOperator::And,
            right,
        } if !tokens::has_loose_operator(&expr.to_string()) => {
            [conjuncts(left), conjuncts(right)].concat()
        }
        other => vec![other],
    }
}

fn key_condition(condition: &Expr) -> Option<(usize, &Expr)> {
    match render::equalities(condition)[..] {
        [(left, right)] => render::split(left, right).filter(|it| column_name(it.1).is_some()),
        _ => None,
    }
}
