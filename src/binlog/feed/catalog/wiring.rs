//! Choosing the watches for one mapping, from its SQL and its `changes` settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlx::{AssertSqlSafe, Executor, SqlSafeStr, Statement};

use super::super::lexer::tokens;
use super::reader::Reader;
use super::watch::Likeness;
use super::{Action, Watch};
use crate::mapping::{KeyQuery, Link, Mapping, OnChange, TableName};
use crate::mysql::{Declared, Fault};

/// How a mapping comes to depend on one table.
#[derive(Default)]
pub struct Need {
    /// For the places in the SQL where its rows are tied to the key.
    traced: Vec<Watch>,
    /// Why they are not, if there is another place.
    pub untraced: Option<String>,
}

pub type Needs = BTreeMap<TableName, Need>;

impl Reader<'_> {
    pub async fn add(&mut self, mapping: &Mapping) -> Result<(), Fault> {
        let mut needs = Needs::new();
        let mut is_whole = true;
        for used in mapping.sql().trace(None) {
            is_whole &= self
                .load(&self.server.full_name(&used.table))
                .await?
                .is_some();
        }
        let uses = (mapping.sql()).trace(Some(&|table, name| self.column(table, name).is_some()));
        for used in uses {
            let need = needs.entry(self.server.full_name(&used.table)).or_default();
            let links =
                (used.links).ok_or_else(|| "no equality ties its rows to the key".to_owned());
            match links.and_then(|links| self.watches(mapping, &used.table, &links)) {
                Ok(watches) => need.traced.extend(watches),
                Err(cause) => need.untraced = Some(cause),
            }
        }
        if !is_whole {
            // As before a migration. Nothing loads, and what the names mean cannot be told yet.
            needs
                .keys()
                .for_each(|table| self.watch_blindly(mapping, table));
            return Ok(());
        }
        let database = self.server.full_name(&TableName::new(None, "")).database;
        let sql = tokens(mapping.sql().untyped().text.as_bytes());
        self.check_functions(mapping, &sql, database.as_deref())
            .await?;
        for (table, _) in mapping.changes() {
            needs.entry(self.server.full_name(table)).or_default();
        }
        self.open_views(mapping, &mut needs).await?;
        for (table, need) in needs {
            self.cover(mapping, &table, need).await?;
        }
        Ok(())
    }

    pub fn choice<'m>(&self, mapping: &'m Mapping, table: &TableName) -> Option<&'m OnChange> {
        let mut entries = mapping.changes().iter();
        entries.find_map(|(it, choice)| (self.server.full_name(it) == *table).then_some(choice))
    }

    /// The watches for a place where `links` tie the rows of `table` to the key.
    fn watches(
        &self,
        mapping: &Mapping,
        table: &TableName,
        links: &[Link],
    ) -> Result<Vec<Watch>, String> {
        let likeness = |link: &Link| {
            let pairs = link.steps().windows(2);
            let each = pairs.map(|it| self.likeness((&it[0].0, &it[0].1), (&it[1].0, &it[1].1)));
            each.max().unwrap_or(Likeness::Same)
        };
        for link in links {
            let column = link.column();
            if self
                .column(table, column)
                .and_then(Declared::key_type)
                .is_none()
            {
                return Err(format!(
                    "the type of its column {column} cannot spell a key"
                ));
            }
            if likeness(link) == Likeness::Unlike {
                return Err(format!(
                    "its column {column} is joined to one of another type or collation"
                ));
            }
        }
        let is_collated = |link: &Link| likeness(link) == Likeness::Collated;
        let columns = links.iter().map(|link| link.column().into()).collect();
        let mut keys = Watch::new(mapping.index(), columns, Action::Keys);
        if !links.iter().any(is_collated) {
            return Ok(vec![keys]);
        }
        let is_spelled_elsewhere = |link: &&Link| is_collated(link) && link.compared().0 != *table;
        keys.collated = (links.iter().filter(is_spelled_elsewhere))
            .map(|it| it.column().into())
            .collect();
        let action = Action::Query(Arc::new(KeyQuery::spellings(links, is_collated)));
        Ok(vec![
            Watch {
                action,
                ..keys.clone()
            },
            keys,
        ])
    }

    async fn cover(
        &mut self,
        mapping: &Mapping,
        table: &TableName,
        need: Need,
    ) -> Result<(), Fault> {
        let (index, choice) = (mapping.index(), self.choice(mapping, table));
        let short = self.server.short_name(table);
        let Need {
            traced: mut watches,
            untraced,
        } = need;
        if choice == Some(&OnChange::Ttl) && (untraced.is_none() || watches.is_empty()) {
            return Ok(());
        }
        let Some(facts) = self.load(table).await?.map(|it| it.facts.clone()) else {
            if choice.is_some() {
                self.gap(
                    mapping,
                    &format!("changes names {short}, but Levee sees no such table"),
                );
            }
            self.watch_blindly(mapping, table);
            return Ok(());
        };
        if !facts.is_logged() {
            if choice != Some(&OnChange::Ttl) && (choice.is_some() || !facts.is_view()) {
                let problem = format!(
                    "the binlog shows no rows of {short}. Give the tables behind it their own \
                     entries in changes, or write {} = \"ttl\" to rely on expiry alone",
                    short.setting()
                );
                self.gap(mapping, &problem);
            }
            return Ok(());
        }
        let unusable = Watch::sweep(index, "changed, and cannot be traced to keys");
        match (choice, untraced) {
            (Some(OnChange::Ttl), _) | (None, None) => {}
            (Some(OnChange::Sweep), _) => watches.push(Watch::sweep(index, "changed")),
            (Some(OnChange::Query(query)), _) => {
                match self.fault_in(mapping, table, query).await? {
                    None => watches.push(Watch::new(
                        index,
                        query.columns.clone(),
                        Action::Query(query.clone()),
                    )),
                    Some(problem) => {
                        self.gap(
                            mapping,
                            &format!("the query in {} {problem}", short.setting()),
                        );
                        watches.push(unusable);
                    }
                }
            }
            (None, Some(_)) if mapping.parameter_names().is_empty() => {
                watches.push(Watch::new(index, Vec::new(), Action::Keys));
            }
            (None, Some(cause)) => {
                self.gap(mapping, &mapping.untraceable(&short, &cause));
                watches.push(unusable);
            }
        }
        for watch in watches {
            self.watch(mapping, table, watch).await?;
        }
        Ok(())
    }

    async fn fault_in(
        &mut self,
        mapping: &Mapping,
        table: &TableName,
        query: &KeyQuery,
    ) -> Result<Option<String>, Fault> {
        let is_unfit = |name: &&String| {
            self.column(table, name)
                .and_then(Declared::key_type)
                .is_none()
        };
        if let Some(name) = query.columns.iter().find(is_unfit) {
            return Ok(Some(format!(
                "uses :{name}, but {table} has no such column of a key's type"
            )));
        }
        let sql = AssertSqlSafe(query.text(|_| "NULL".into())).into_sql_str();
        let wanted = mapping.parameter_names();
        match self.session.wire.prepare(sql).await.map_err(Fault::from) {
            Ok(statement) if statement.columns().len() == wanted.len() => Ok(None),
            Ok(_) => Ok(Some(format!(
                "must select the key's parameters alone: {}",
                wanted.join(", ")
            ))),
            Err(fault) if fault.is_about_the_statement() => Ok(Some(format!("fails: {fault}"))),
            Err(fault) => Err(fault),
        }
    }
}
