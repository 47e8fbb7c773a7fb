//! Collecting the tables of a query, and the equalities that narrow their rows.

mod comparisons;
mod subqueries;

use std::ops::Range;

use sqlparser::ast::{
    BinaryOperator, Cte, Expr, JoinConstraint, JoinOperator, Query, Select, SetExpr, TableAlias,
    TableFactor, TableWithJoins,
};

use self::comparisons::Comparison;
pub use self::comparisons::{Source, compared};
use super::super::TableName;
use super::super::batch::conjuncts;
use super::super::columns::{same, unquoted};
use super::super::render::{equalities, parameter};
use super::HasColumn;
use super::scope::{Column, Derived, Item, Place, Resolver, Rows};

#[derive(Clone, PartialEq)]
pub enum Origin {
    Parameter(usize),
    Column(Place),
}

/// Rows in which `to` differs from `from` do not count.
pub struct Equality {
    pub from: Origin,
    pub to: Place,
    pub is_merged: bool,
    /// Whether it is in the WHERE that every row of the result must pass.
    pub is_outermost: bool,
}

#[derive(Clone)]
struct Named {
    cte: Cte,
    /// How many of the CTEs and of the scopes its own query sees.
    ctes: usize,
    scopes: usize,
    /// Whether its query is being walked, so that a mention is a recursion.
    is_open: bool,
}

#[derive(Default)]
pub struct Walk<'w> {
    has_column: Option<HasColumn<'w>>,
    /// In the order met, so that the tables inside any one clause are a range.
    tables: Vec<TableName>,
    equalities: Vec<Equality>,
    comparisons: Vec<Comparison>,
    scopes: Vec<Vec<Item>>,
    ctes: Vec<Named>,
    /// Where the queries lie that have been walked as items of a FROM clause.
    derived: Vec<usize>,
}

impl<'w> Walk<'w> {
    pub fn run(
        query: &Query,
        has_column: Option<HasColumn<'w>>,
    ) -> (Vec<TableName>, Vec<Equality>) {
        let mut walk = Self {
            has_column,
            ..Self::default()
        };
        walk.query(query, true);
        (walk.tables, walk.equalities)
    }

    fn query(&mut self, query: &Query, is_outermost: bool) -> Rows {
        let outer_ctes = self.ctes.len();
        if let Some(with) = &query.with {
            let all = outer_ctes + with.cte_tables.len();
            for cte in &with.cte_tables {
                self.ctes.push(Named {
                    cte: cte.clone(),
                    ctes: if with.recursive { all } else { self.ctes.len() },
                    scopes: self.scopes.len(),
                    is_open: false,
                });
            }
        }
        let mut rows = self.body(&query.body, is_outermost);
        if let Rows::Derived(derived) = &mut rows {
            derived.wrap(query);
        }
        let (name, rows_above) = (None, Rows::Opaque);
        self.subqueries(
            &query.order_by,
            vec![Item {
                name,
                rows: rows_above,
            }],
        );
        self.ctes.truncate(outer_ctes);
        rows
    }

    fn body(&mut self, body: &SetExpr, is_outermost: bool) -> Rows {
        match body {
            SetExpr::Select(select) => return self.select(select, is_outermost),
            SetExpr::Query(query) => return self.query(query, is_outermost),
            SetExpr::SetOperation { left, right, .. } => {
                self.body(left, false);
                self.body(right, false);
            }
            SetExpr::Table(table) => {
                let database = table.schema_name.as_ref().map(unquoted);
                let name = table.table_name.as_ref();
                (self.tables)
                    .extend(name.map(|it| TableName::new(database.as_deref(), &unquoted(it))));
            }
            other => self.subqueries(other, Vec::new()),
        }
        Rows::Opaque
    }

    fn select(&mut self, select: &Select, is_outermost: bool) -> Rows {
        let (first, outer_derived) = (self.tables.len(), self.derived.len());
        let mut from = Vec::new();
        for joined in &select.from {
            from.extend(self.joins(joined, &from));
        }
        if let Some(condition) = &select.selection {
            self.condition(condition, &from, first..self.tables.len(), is_outermost);
        }
        self.subqueries(select, from.clone());
        self.derived.truncate(outer_derived);
        Rows::Derived(Box::new(Derived::new(select, from)))
    }

    /// Returns the items in the order in which a name that several have is looked for.
    fn joins(&mut self, joined: &TableWithJoins, earlier: &[Item]) -> Vec<Item> {
        use JoinOperator::*;
        let first = self.tables.len();
        let mut left = self.factor(&joined.relation, earlier);
        for join in &joined.joins {
            let middle = self.tables.len();
            let mut right = self.factor(&join.relation, &[earlier, &left].concat());
            let end = self.tables.len();
            // An outer join keeps the rows of one side whatever its condition says.
            let (constraint, narrowed) = match &join.join_operator {
                Join(it) | Inner(it) | CrossJoin(it) | StraightJoin(it) => (it, first..end),
                Left(it) | LeftOuter(it) => (it, middle..end),
                Right(it) | RightOuter(it) => {
                    std::mem::swap(&mut left, &mut right);
                    (it, first..middle)
                }
                _ => (&JoinConstraint::None, end..end),
            };
            if let JoinConstraint::Using(names) = constraint {
                for name in names.iter().filter_map(|it| it.0.last()?.as_ident()) {
                    let name = Expr::Identifier(name.clone());
                    let [a, b] = [&left, &right]
                        .map(|side| self.resolver().column(std::slice::from_ref(side), &name));
                    self.equate_columns(&a, &b, &narrowed);
                }
            }
            left.extend(right);
            if let JoinConstraint::On(condition) = constraint {
                self.condition(condition, &left, narrowed, false);
            }
        }
        left
    }

    fn factor(&mut self, factor: &TableFactor, earlier: &[Item]) -> Vec<Item> {
        let item = |alias: &Option<TableAlias>, own_name, rows| match alias {
            Some(TableAlias { name, columns, .. }) => vec![Item {
                name: Some(name.clone()),
                rows: if columns.is_empty() {
                    rows
                } else {
                    Rows::Opaque
                },
            }],
            None => vec![Item {
                name: own_name,
                rows,
            }],
        };
        match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                ..
            } => {
                let own_name = name.0.last().and_then(|part| part.as_ident());
                let is_it = |it: &Named| own_name.is_some_and(|own| same(own, &it.cte.alias.name));
                let rows = match self.ctes.iter().rposition(is_it) {
                    Some(at) if name.0.len() == 1 => self.cte(at),
                    _ if name.to_string().eq_ignore_ascii_case("dual") => return Vec::new(),
                    _ => {
                        self.tables.push(TableName::of_sql(name));
                        Rows::Table(self.tables.len() - 1)
                    }
                };
                item(alias, own_name.cloned(), rows)
            }
            TableFactor::Derived {
                lateral,
                subquery,
                alias,
                ..
            } => {
                self.derived.push(subqueries::address(subquery));
                (self.scopes).push(if *lateral { earlier.into() } else { Vec::new() });
                let rows = self.query(subquery, false);
                self.scopes.pop();
                item(alias, None, rows)
            }
            TableFactor::NestedJoin {
                table_with_joins, ..
            } => self.joins(table_with_joins, earlier),
            TableFactor::JsonTable { alias, .. } => item(alias, None, Rows::Opaque),
            _ => item(&None, None, Rows::Opaque),
        }
    }

    /// Each mention of a CTE reads its tables anew, as a derived table would.
    fn cte(&mut self, at: usize) -> Rows {
        let Named {
            cte,
            ctes,
            scopes,
            is_open,
        } = self.ctes[at].clone();
        if is_open {
            return Rows::Opaque;
        }
        self.ctes[at].is_open = true;
        let hidden = (self.ctes.split_off(ctes), self.scopes.split_off(scopes));
        let rows = self.query(&cte.query, false);
        self.ctes.extend(hidden.0);
        self.scopes.extend(hidden.1);
        self.ctes[at].is_open = false;
        if cte.alias.columns.is_empty() {
            rows
        } else {
            Rows::Opaque
        }
    }

    /// Notes the equalities by which `condition` narrows the rows of the tables in `narrowed`.
    fn condition(
        &mut self,
        condition: &Expr,
        from: &[Item],
        narrowed: Range<usize>,
        is_outermost: bool,
    ) {
        self.scopes.push(from.into());
        for conjunct in conjuncts(condition) {
            let [(left, right)] = equalities(conjunct)[..] else {
                continue;
            };
            let [a, b] = [left, right].map(|it| self.resolver().column(&self.scopes, it));
            match (parameter(left), parameter(right)) {
                (Some(it), _) => self.equate(Origin::Parameter(it), &b, &narrowed, is_outermost),
                (_, Some(it)) => self.equate(Origin::Parameter(it), &a, &narrowed, is_outermost),
                // `<=>` also joins the NULLs that an outer join makes up.
                _ if matches!(
                    conjunct,
                    Expr::BinaryOp {
                        op: BinaryOperator::Spaceship,
                        ..
                    }
                ) => {}
                _ => self.equate_columns(&a, &b, &narrowed),
            }
        }
        self.scopes.pop();
    }

    fn equate_columns(&mut self, a: &[Column], b: &[Column], narrowed: &Range<usize>) {
        for (origins, others) in [(a, b), (b, a)] {
            for origin in origins {
                self.equate(
                    Origin::Column(origin.place.clone()),
                    others,
                    narrowed,
                    false,
                );
            }
        }
    }

    fn equate(&mut self, from: Origin, to: &[Column], narrowed: &Range<usize>, is_outermost: bool) {
        let is_narrowed = |it: &&Column| it.can_filter && narrowed.contains(&it.place.table);
        for column in to.iter().filter(is_narrowed) {
            self.equalities.push(Equality {
                from: from.clone(),
                to: column.place.clone(),
                is_merged: column.is_merged,
                is_outermost,
            });
        }
    }

    fn resolver(&self) -> Resolver<'_> {
        Resolver {
            tables: &self.tables,
            has_column: self.has_column,
        }
    }
}
