//! Reading a mapping's SQL, and refusing all but a plain SELECT.

use std::ops::ControlFlow::{self, Break, Continue};

use sqlparser::ast::{Query, Select, Statement, Value, ValueWithSpan, VisitMut, VisitorMut};
use sqlparser::dialect::MySqlDialect;
use sqlparser::parser::{Parser, ParserError};

use super::render::{MARK, marker};
use super::tokens;

const ONE_SELECT: &str = "the SQL must be one SELECT";

/// Parses `text`, and puts a marker in the place of each `:name`.
pub fn select(text: &str, names: &[String]) -> Result<Query, String> {
    if text.contains(MARK) {
        return Err("the SQL holds a NUL character".into());
    }
    let statements = tokens::read(text)
        .map_err(ParserError::from)
        .and_then(|tokens| {
            let mut parser = Parser::new(&MySqlDialect {}).with_tokens_with_locations(tokens);
            parser.parse_statements()
        })
        .map_err(|cause| {
            let cause = cause.to_string().replace("sql parser error: ", "");
            let hint = match text.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
                true => "; it has a no-break or other special space, so retype its spaces",
                false => "",
            };
            format!("cannot read the SQL: {cause}{hint}")
        })?;
    let Ok([Statement::Query(mut query)]) = <[_; 1]>::try_from(statements) else {
        return Err(ONE_SELECT.into());
    };
    tokens::check_reprint(text, &query.to_string())?;
    let mut check = Check {
        names,
        used: vec![false; names.len()],
    };
    if let Break(cause) = query.visit(&mut check) {
        return Err(cause);
    }
    match names.iter().zip(check.used).find(|(_, used)| !used) {
        Some((name, _)) => Err(format!(
            "the SQL does not use the key's <{name}>; write :{name}, outside quotes"
        )),
        None => Ok(*query),
    }
}

struct Check<'n> {
    names: &'n [String],
    used: Vec<bool>,
}

impl VisitorMut for Check<'_> {
    type Break = String;

    fn pre_visit_statement(&mut self, _: &mut Statement) -> ControlFlow<String> {
        Break(ONE_SELECT.into())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<String> {
        match query.locks.first() {
            Some(lock) => Break(format!("a load takes no locks; remove {lock}")),
            None => Continue(()),
        }
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<String> {
        match select.into {
            Some(_) => Break("a load must return its rows; remove INTO".into()),
            None => Continue(()),
        }
    }

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<String> {
        let Value::Placeholder(text) = &mut value.value else {
            return Continue(());
        };
        let Some(name) = text.strip_prefix(':') else {
            return Break(format!("write a parameter as :name, not as {text}"));
        };
        let Some(index) = self.names.iter().position(|known| known == name) else {
            return Break(format!("the SQL uses :{name}, but the key has no <{name}>"));
        };
        self.used[index] = true;
        *text = marker(index);
        Continue(())
    }
}
