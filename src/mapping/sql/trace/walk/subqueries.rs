//! Walking a clause's expressions, and the subqueries in them.

use std::ops::ControlFlow::{self, Continue};

use sqlparser::ast::{Expr, Query, Visit, Visitor};

use super::{Item, Walk};

/// Tells one query from an equal one elsewhere.
pub fn address(query: &Query) -> usize {
    std::ptr::from_ref(query).addr()
}

impl Walk<'_> {
    /// Walks the queries directly inside `clause`, which see the items of `from`.
    pub(super) fn subqueries(&mut self, clause: &impl Visit, from: Vec<Item>) {
        self.scopes.push(from);
        let _ = clause.visit(&mut Finder {
            walk: self,
            depth: 0,
        });
        self.scopes.pop();
    }
}

struct Finder<'f, 'w> {
    walk: &'f mut Walk<'w>,
    depth: usize,
}

impl Visitor for Finder<'_, '_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if self.depth == 0 {
            self.walk.note_comparisons(expr);
        }
        Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if self.depth == 0 && !self.walk.derived.contains(&address(query)) {
            self.walk.query(query, false);
        }
        self.depth += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        Continue(())
    }
}
