//! Printing a parsed query as a statement with `?` for each parameter.

use std::ops::ControlFlow;
use std::sync::Arc;

use sqlparser::ast::{BinaryOperator, Expr, InTarget, Query, Value, visit_expressions_mut};

use super::columns::column_name;
use super::{unwrap, verbatim};
use crate::mapping::{Binding, Parameter};

/// Encloses a parameter's index in printed SQL, where it appears nowhere else.
pub const MARK: char = '\0';

#[derive(Debug)]
pub struct Statement {
    pub text: Arc<str>,
    /// For each `?`, which key of the batch and which of its parameters to bind.
    pub slots: Vec<(usize, usize)>,
    /// How many columns were added, after the selected ones, to tell whose each row is.
    pub key_columns: usize,
}

pub fn marker(index: usize) -> String {
    format!("{MARK}{index}{MARK}")
}

/// The index of the parameter that `expr` is.
pub fn parameter(expr: &Expr) -> Option<usize> {
    match unwrap(expr) {
        Expr::Value(value) => match &value.value {
            Value::Placeholder(text) => text.trim_matches(MARK).parse().ok(),
            _ => None,
        },
        _ => None,
    }
}

/// Of two operands, the parameter and the other one.
pub fn split<'e>(left: &'e Expr, right: &'e Expr) -> Option<(usize, &'e Expr)> {
    match (parameter(left), parameter(right)) {
        (Some(index), None) => Some((index, right)),
        (None, Some(index)) => Some((index, left)),
        _ => None,
    }
}

/// Markers are numbered through the parameters of the first key, then of the second, and so on.
pub fn statement(marked: &str, parameters: &[Parameter]) -> Statement {
    let (mut text, mut slots) = (String::new(), Vec::new());
    let per_key = parameters.len().max(1);
    for (nth, piece) in marked.split(MARK).enumerate() {
        let (1, Ok(index)) = (nth % 2, piece.parse::<usize>()) else {
            text += piece;
            continue;
        };
        slots.push((index / per_key, index % per_key));
        match parameters.get(index % per_key).map(|it| it.binding) {
            Some(Binding::Decimal { scale }) => text += &format!("CAST(? AS DECIMAL(65, {scale}))"),
            _ => text.push('?'),
        }
    }
    Statement {
        text: text.into(),
        slots,
        key_columns: 0,
    }
}

/// The query for one key. An equality that could hold for another spelling of the key stays, for
/// the index's sake, and is joined by a comparison of the bytes.
pub fn single(mut query: Query, parameters: &[Parameter]) -> Statement {
    let same_bytes = |left: &Expr, right: &Expr| {
        let (index, other) = split(left, right)?;
        let is_column = column_name(other).is_some();
        let has_aliases = match parameters[index].binding {
            Binding::Text => is_column || matches!(unwrap(other), Expr::Function(_)),
            Binding::Formatted => is_column,
            _ => false,
        };
        let bytes = |of: String| format!("CAST(CONVERT({of} USING utf8mb4) AS BINARY)");
        has_aliases.then(|| format!("{} = {}", bytes(other.to_string()), bytes(marker(index))))
    };
    let _: ControlFlow<()> = visit_expressions_mut(&mut query, |expr| {
        let pairs = equalities(expr);
        let guards: Vec<_> = pairs.iter().map(|(a, b)| same_bytes(a, b)).collect();
        if guards.iter().any(Option::is_some) {
            let exact: Vec<_> = (pairs.iter().zip(guards))
                .map(|((a, b), guard)| guard.unwrap_or_else(|| format!("{a} = {b}")))
                .collect();
            *expr = verbatim(format!("({expr} AND ({}))", exact.join(" OR ")));
        }
        ControlFlow::Continue(())
    });
    statement(&query.to_string(), parameters)
}

/// The pairs of operands of which `expr` asks that one be equal.
pub fn equalities(expr: &Expr) -> Vec<(&Expr, &Expr)> {
    match expr {
        Expr::BinaryOp {
            left,
            op: BinaryOperator::Eq | BinaryOperator::Spaceship,
            right,
        } => vec![(left, right)],
        Expr::In {
            expr,
            target: InTarget::List(list),
            negated: false,
            ..
        } => list.iter().map(|item| (&**expr, item)).collect(),
        _ => Vec::new(),
    }
}
