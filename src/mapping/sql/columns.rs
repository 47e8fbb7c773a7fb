//! Finding the table columns that each parameter is compared with.

use std::ops::ControlFlow::{self, Continue};

use sqlparser::ast::{
    BinaryOperator, Cte, Expr, Ident, Query, Select, SelectItem, SetExpr, TableFactor,
    TableWithJoins, Visit, Visitor,
};

use super::render::{equalities, split};
use super::unwrap;

/// A column that a table may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// As the SQL writes it, with any quotes and database.
    pub table: String,
    pub column: String,
}

/// For each parameter, the columns that it must equal or, with none, those that it is ordered by.
pub fn compared(query: &Query, parameters: usize) -> Vec<Vec<Vec<Source>>> {
    let mut finder = Finder {
        scopes: Vec::new(),
        ctes: Vec::new(),
        equal: vec![Vec::new(); parameters],
        ordered: vec![Vec::new(); parameters],
    };
    let _ = query.visit(&mut finder);
    (finder.equal.into_iter().zip(finder.ordered))
        .map(|(equal, ordered)| if equal.is_empty() { ordered } else { equal })
        .collect()
}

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

struct Finder {
    /// The FROM clause of each enclosing SELECT, innermost last.
    scopes: Vec<Vec<TableWithJoins>>,
    ctes: Vec<Cte>,
    equal: Vec<Vec<Vec<Source>>>,
    ordered: Vec<Vec<Vec<Source>>>,
}

impl Finder {
    fn column(&self, (left, right): (&Expr, &Expr)) -> Option<(usize, Vec<Source>)> {
        let (parameter, other) = split(left, right)?;
        let (table, name) = column_name(other)?;
        let sources: Vec<_> = (self.scopes.iter().rev())
            .flat_map(|from| in_tables(from, table, name, &self.ctes))
            .collect();
        (!sources.is_empty()).then_some((parameter, sources))
    }
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.extend(ctes.cloned());
        Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.scopes.push(select.from.clone());
        Continue(())
    }

    fn post_visit_select(&mut self, _: &Select) -> ControlFlow<()> {
        self.scopes.pop();
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        for pair in equalities(expr) {
            if let Some((parameter, sources)) = self.column(pair) {
                self.equal[parameter].push(sources);
            }
        }
        for pair in orderings(expr) {
            if let Some((parameter, sources)) = self.column(pair) {
                self.ordered[parameter].push(sources);
            }
        }
        Continue(())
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

pub fn same(a: &Ident, b: &Ident) -> bool {
    a.value.to_lowercase() == b.value.to_lowercase()
}

fn in_tables(
    from: &[TableWithJoins],
    qualifier: Option<&Ident>,
    column: &Ident,
    ctes: &[Cte],
) -> Vec<Source> {
    let is_meant = |name: Option<&Ident>| {
        qualifier.is_none_or(|wanted| name.is_some_and(|name| same(name, wanted)))
    };
    let in_factor = |factor: &TableFactor| match factor {
        TableFactor::Table { name, alias, .. } => {
            let own_name = name.0.last().and_then(|part| part.as_ident());
            if !is_meant(alias.as_ref().map(|alias| &alias.name).or(own_name)) {
                return Vec::new();
            }
            let is_it = |cte: &Cte| own_name.is_some_and(|name| same(name, &cte.alias.name));
            match ctes.iter().rposition(is_it).filter(|_| name.0.len() == 1) {
                // Renamed columns are not followed. Only earlier CTEs are, so that this ends.
                Some(at) if !ctes[at].alias.columns.is_empty() => Vec::new(),
                Some(at) => in_query(&ctes[at].query.body, column, &ctes[..at]),
                None => vec![Source {
                    table: name.to_string(),
                    column: column.value.clone(),
                }],
            }
        }
        TableFactor::Derived {
            subquery,
            alias: Some(alias),
            ..
        } if is_meant(Some(&alias.name)) && alias.columns.is_empty() => {
            in_query(&subquery.body, column, ctes)
        }
        TableFactor::NestedJoin {
            table_with_joins, ..
        } => in_tables(
            std::slice::from_ref(table_with_joins),
            qualifier,
            column,
            ctes,
        ),
        _ => Vec::new(),
    };
    from.iter()
        .flat_map(|it| std::iter::once(&it.relation).chain(it.joins.iter().map(|j| &j.relation)))
        .flat_map(in_factor)
        .collect()
}

/// Follows a column of a derived table to the table column that it selects.
fn in_query(body: &SetExpr, column: &Ident, ctes: &[Cte]) -> Vec<Source> {
    let SetExpr::Select(select) = body else {
        return Vec::new();
    };
    (select.projection.iter())
        .filter_map(|item| match item {
            SelectItem::UnnamedExpr(expr) => column_name(expr).filter(|it| same(it.1, column)),
            SelectItem::ExprWithAlias { expr, alias } if same(alias, column) => column_name(expr),
            SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..) => Some((None, column)),
            _ => None,
        })
        .flat_map(|(table, name)| in_tables(&select.from, table, name, ctes))
        .collect()
}
