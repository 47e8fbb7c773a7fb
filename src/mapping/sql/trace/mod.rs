//! Tying the rows of each table in a query to the key.
//!
//! A column is tied to a parameter if the rows in which the two differ could be deleted without
//! changing the result. A change to a row then concerns only the key that its tied columns spell.
//! [`walk`] collects the equalities that pass this on, and a search from each parameter follows them.

mod scope;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Break, Continue};

use sqlparser::ast::{Expr, GroupByExpr, Query, SetExpr, Visit, Visitor};

use super::TableName;
use scope::Place;
use walk::{Equality, Origin, Walk};

pub use walk::{Source, compared};

const AGGREGATES: &str = "AVG BIT_AND BIT_OR BIT_XOR COUNT GROUP_CONCAT JSON_ARRAYAGG \
    JSON_OBJECTAGG MAX MIN STD STDDEV STDDEV_POP STDDEV_SAMP ST_COLLECT SUM VARIANCE VAR_POP VAR_SAMP";

/// Tells whether a table has a column, named in lower case.
pub type HasColumn<'f> = &'f dyn Fn(&TableName, &str) -> bool;

/// One place where a query reads a table.
#[derive(Clone, Debug)]
pub struct TableUse {
    pub table: TableName,
    /// One for each parameter, or `None` unless all of them are tied.
    pub links: Option<Vec<Link>>,
    /// Whether the outer WHERE passes only rows of this table that spell the key.
    pub drives: bool,
}

/// Columns that equal each other, from one that is compared with a parameter to the tied one.
#[derive(Clone, Debug)]
pub struct Link(Vec<(TableName, String)>);

impl Link {
    pub fn steps(&self) -> &[(TableName, String)] {
        &self.0
    }

    /// The column whose bytes spell the parameter.
    pub fn compared(&self) -> &(TableName, String) {
        &self.0[0]
    }

    /// The tied column, in lower case.
    pub fn column(&self) -> &str {
        &self.0[self.0.len() - 1].1
    }
}

pub fn uses(query: &Query, parameters: usize, has_column: Option<HasColumn>) -> Vec<TableUse> {
    let (tables, equalities) = Walk::run(query, has_column);
    let paths: Vec<_> = (0..parameters).map(|it| paths(it, &equalities)).collect();
    let describe = |(index, table): (usize, &TableName)| {
        let step = |place: &Place| (tables[place.table].clone(), place.column.clone());
        let link = |paths: &Vec<Vec<Place>>| {
            let ends_here = |path: &&Vec<Place>| path.last().is_some_and(|it| it.table == index);
            let shortest = paths.iter().filter(ends_here).min_by_key(|it| it.len())?;
            Some(Link(shortest.iter().map(step).collect()))
        };
        let is_required = |parameter| {
            equalities.iter().any(|it| {
                let is_it = it.from == Origin::Parameter(parameter) && it.to.table == index;
                is_it && it.is_outermost && !it.is_merged
            })
        };
        TableUse {
            table: table.clone(),
            links: paths.iter().map(link).collect(),
            drives: (0..parameters).all(is_required),
        }
    };
    tables.iter().enumerate().map(describe).collect()
}

/// A way from `parameter` to each column that is tied to it.
fn paths(parameter: usize, equalities: &[Equality]) -> Vec<Vec<Place>> {
    let mut found = Vec::<Vec<Place>>::new();
    let mut queue = VecDeque::from([(Origin::Parameter(parameter), Vec::new())]);
    while let Some((origin, path)) = queue.pop_front() {
        for equality in equalities.iter().filter(|it| it.from == origin) {
            if found.iter().any(|it| it.last() == Some(&equality.to)) {
                continue;
            }
            let mut path = path.clone();
            // Grouping compares the column with itself, under its collation.
            path.extend(equality.is_merged.then(|| equality.to.clone()));
            path.push(equality.to.clone());
            found.push(path.clone());
            queue.push_back((Origin::Column(equality.to.clone()), path));
        }
    }
    found
}

pub fn answers_without_rows(query: &Query) -> bool {
    match &*query.body {
        SetExpr::Select(select) => {
            matches!(&select.group_by, GroupByExpr::Expressions(by, _) if by.is_empty())
                && query.visit(&mut OuterAggregate { depth: 0 }).is_break()
        }
        SetExpr::Query(inner) => answers_without_rows(inner),
        _ => false,
    }
}

struct OuterAggregate {
    depth: usize,
}

impl Visitor for OuterAggregate {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let Expr::Function(call) = expr else {
            return Continue(());
        };
        let name = call.name.to_string().to_uppercase();
        let is_aggregate = call.over.is_none() && AGGREGATES.split(' ').any(|it| it == name);
        match is_aggregate && self.depth == 1 {
            true => Break(()),
            false => Continue(()),
        }
    }
}
