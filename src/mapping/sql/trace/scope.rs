//! Finding the table column that a name stands for.

use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, Query, Select, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::super::TableName;
use super::super::batch::sees_other_rows;
use super::super::columns::{column_name, same, unquoted};
use super::{HasColumn, answers_without_rows};

/// A column at one of the places where the query reads a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub table: usize,
    pub column: String,
}

pub struct Column {
    pub place: Place,
    /// Whether a condition on it could as well be put on the table's rows.
    pub can_filter: bool,
    /// Whether it passed a GROUP BY or DISTINCT, where equal spellings become one.
    pub is_merged: bool,
}

/// An item of a FROM clause.
#[derive(Clone)]
pub struct Item {
    pub name: Option<Ident>,
    pub rows: Rows,
}

#[derive(Clone)]
pub enum Rows {
    Table(usize),
    Derived(Box<Derived>),
    /// Its columns cannot be followed to a table's.
    Opaque,
}

#[derive(Clone)]
pub struct Derived {
    select: Select,
    from: Vec<Item>,
    /// Whether a row's fate depends on rows outside its group.
    is_entangled: bool,
}

impl Derived {
    pub fn new(select: &Select, from: Vec<Item>) -> Self {
        let has_rollup =
            !matches!(&select.group_by, GroupByExpr::Expressions(_, with) if with.is_empty());
        Self {
            select: select.clone(),
            from,
            is_entangled: has_rollup,
        }
    }

    /// Takes account of the query around the SELECT.
    pub fn wrap(&mut self, query: &Query) {
        self.is_entangled |= query.limit_clause.is_some()
            || query.fetch.is_some()
            || sees_other_rows(query)
            || answers_without_rows(query);
    }
}

pub struct Resolver<'r> {
    pub tables: &'r [TableName],
    /// Without it, a name stands for every column that it might.
    pub has_column: Option<HasColumn<'r>>,
}

impl Resolver<'_> {
    /// What `expr` is, given the FROM clauses around it, innermost last.
    pub fn column(&self, scopes: &[Vec<Item>], expr: &Expr) -> Vec<Column> {
        let Some((qualifier, name)) = column_name(expr) else {
            return Vec::new();
        };
        let found = (scopes.iter().rev()).filter_map(|from| self.in_from(from, qualifier, name));
        self.choose(found).unwrap_or_default()
    }

    fn choose(&self, mut found: impl Iterator<Item = Vec<Column>>) -> Option<Vec<Column>> {
        let mut first = found.next()?;
        if self.has_column.is_none() {
            first.extend(found.flatten());
        }
        Some(first)
    }

    /// `None` if the name is not here, and nothing if it is here but is no table's column.
    fn in_from(
        &self,
        from: &[Item],
        qualifier: Option<&Ident>,
        name: &Ident,
    ) -> Option<Vec<Column>> {
        let is_meant = |item: &&Item| {
            qualifier.is_none_or(|wanted| item.name.as_ref().is_some_and(|it| same(it, wanted)))
        };
        let meant = || from.iter().filter(is_meant);
        if qualifier.is_some() && meant().count() > 1 && self.has_column.is_some() {
            return Some(Vec::new());
        }
        self.choose(meant().filter_map(|item| self.in_rows(&item.rows, name)))
    }

    fn in_rows(&self, rows: &Rows, name: &Ident) -> Option<Vec<Column>> {
        match rows {
            Rows::Opaque => Some(Vec::new()),
            Rows::Derived(derived) => self.in_derived(derived, name),
            &Rows::Table(table) => {
                let column = unquoted(name).to_lowercase();
                let exists = (self.has_column).is_none_or(|has| has(&self.tables[table], &column));
                exists.then(|| {
                    vec![Column {
                        place: Place { table, column },
                        can_filter: true,
                        is_merged: false,
                    }]
                })
            }
        }
    }

    fn in_derived(&self, derived: &Derived, name: &Ident) -> Option<Vec<Column>> {
        let Derived { select, from, .. } = derived;
        let inner = |expr| self.column(std::slice::from_ref(from), expr);
        let found = select.projection.iter().filter_map(|item| match item {
            SelectItem::UnnamedExpr(expr) => same(column_name(expr)?.1, name).then(|| inner(expr)),
            SelectItem::ExprWithAlias { expr, alias } => same(alias, name).then(|| inner(expr)),
            SelectItem::Wildcard(_) => self.in_from(from, None, name),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(of), _) => {
                self.in_from(from, of.0.last()?.as_ident(), name)
            }
            _ => Some(Vec::new()),
        });
        let mut columns = self.choose(found)?;
        let groups = match &select.group_by {
            GroupByExpr::Expressions(by, _) => &by[..],
            GroupByExpr::All(_) => &[],
        };
        let grouped: Vec<_> = groups.iter().flat_map(inner).map(|it| it.place).collect();
        let is_distinct = !matches!(select.distinct, None | Some(Distinct::All));
        for column in &mut columns {
            let keeps_groups_whole = groups.is_empty() || grouped.contains(&column.place);
            column.can_filter &= keeps_groups_whole && !derived.is_entangled;
            column.is_merged |= is_distinct || !groups.is_empty();
        }
        Some(columns)
    }
}
