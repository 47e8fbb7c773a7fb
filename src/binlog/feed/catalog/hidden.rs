//! The tables that a mapping reads without naming them: behind views and stored functions.

use super::super::lexer::{Token, calls, name_at, tokens};
use super::reader::Reader;
use super::wiring::Needs;
use super::{Watch, facts};
use crate::mapping::{Mapping, OnChange, TableName};
use crate::mysql::Fault;

const OPEN: Token = Token::Mark(b'(');

impl Reader<'_> {
    /// Adds the tables behind each view, and watches the view itself for a new definition.
    pub async fn open_views(&mut self, mapping: &Mapping, needs: &mut Needs) -> Result<(), Fault> {
        let mut queue: Vec<_> = needs.keys().cloned().collect();
        let mut opened = Vec::new();
        while let Some(view) = queue.pop() {
            let is_view = self.load(&view).await?.is_some_and(|it| it.facts.is_view());
            if !is_view
                || opened.contains(&view)
                || self.choice(mapping, &view) == Some(&OnChange::Ttl)
            {
                continue;
            }
            opened.push(view.clone());
            self.attach(&view, Watch::sweep(mapping.index(), "changed"));
            let Some(definition) = self.definition(mapping, &view, "SELECT, SHOW VIEW").await?
            else {
                continue;
            };
            let (sql, database) = (tokens(definition.as_bytes()), view.database.as_deref());
            self.check_functions(mapping, &sql, database).await?;
            for table in tables(&sql, database) {
                let table = self.server.full_name(&table);
                let cause = format!(
                    "it is read through the view {}",
                    self.server.short_name(&view)
                );
                needs.entry(table.clone()).or_default().untraced = Some(cause);
                if self.load(&table).await?.is_none()
                    && self.choice(mapping, &table) != Some(&OnChange::Ttl)
                {
                    self.ask_for(mapping, &table, "SELECT");
                }
                queue.push(table);
            }
        }
        Ok(())
    }

    /// A stored function may read any table, so the mapping must own up to it.
    pub async fn check_functions(
        &mut self,
        mapping: &Mapping,
        sql: &[Token],
        database: Option<&str>,
    ) -> Result<(), Fault> {
        for function in facts::functions(self.session, calls(sql, database)).await? {
            if !mapping.changes().iter().any(|(it, _)| it.may_be(&function)) {
                let setting = self
                    .server
                    .short_name(&self.server.full_name(&function))
                    .setting();
                let problem = format!(
                    "the stored function {function} may read tables unseen. Add {setting} = \
                     \"ttl\" to the mapping, and an entry in changes for each table to follow"
                );
                self.gap(mapping, &problem);
            }
        }
        Ok(())
    }
}

/// The tables in a view's definition. The server writes each after FROM or JOIN, never a comma.
fn tables(sql: &[Token], database: Option<&str>) -> Vec<TableName> {
    let is_cte = |name: &Token| {
        let defines = |it: &[Token]| it[2] == OPEN || it[2].is("AS") && it[3] == OPEN;
        let is_listed = |it: &Token| it.is("WITH RECURSIVE") || *it == Token::Mark(b',');
        (sql.windows(4))
            .any(|it| is_listed(&it[0]) && it[1].identifier() == name.identifier() && defines(it))
    };
    // For each open bracket, whether it holds a SELECT: FROM is also a word of TRIM and EXTRACT.
    let mut selects = vec![false];
    let mut found = Vec::new();
    for (at, token) in sql.iter().enumerate() {
        match token {
            Token::Mark(b'(') => selects.push(false),
            Token::Mark(b')') => drop(selects.pop()),
            _ if token.is("SELECT") => selects.iter_mut().rev().take(1).for_each(|it| *it = true),
            _ => {}
        }
        let is_join =
            token.is("JOIN STRAIGHT_JOIN") && !sql[..at].last().is_some_and(|it| it.is("SELECT"));
        if is_join || token.is("FROM") && selects.last() == Some(&true) {
            let rest = &sql[at + 1..];
            let rest = &rest[rest.iter().take_while(|it| **it == OPEN).count()..];
            if matches!(rest.first(), Some(name @ Token::Quoted(_)) if !is_cte(name)) {
                found.extend(name_at(rest, database));
            }
        }
    }
    found
}
