//! Reading tables from the server, and putting watches on them and on their parents.

use std::collections::HashMap;

use super::super::cell::Spelling;
use super::super::prerequisites::Server;
use super::cascade::ForeignKey;
use super::watch::Likeness;
use super::{Catalog, Facts, Watch};
use crate::mapping::{Mapping, TableName};
use crate::mysql::{Declared, Fault, Schema, Session};

const UNSEEN: &str = "changed, and its columns are unknown";

/// A table or a view that the user can see.
pub struct Known {
    pub facts: Facts,
    pub columns: Vec<Declared>,
}

pub struct Reader<'r> {
    pub session: &'r mut Session,
    pub schema: &'r mut Schema,
    pub server: &'r Server,
    pub catalog: Catalog,
    /// By their full names.
    known: HashMap<TableName, Option<Known>>,
}

impl<'r> Reader<'r> {
    pub fn new(session: &'r mut Session, schema: &'r mut Schema, server: &'r Server) -> Self {
        Self {
            session,
            schema,
            server,
            catalog: Catalog::default(),
            known: HashMap::new(),
        }
    }

    pub async fn load(&mut self, table: &TableName) -> Result<Option<&Known>, Fault> {
        if !self.known.contains_key(table) {
            let mut known = None;
            if let Some(facts) = Facts::read(self.session, table).await? {
                let columns = self.schema.columns(self.session, &table.quoted()).await;
                known = match columns.map_err(Fault::from) {
                    Ok(columns) => Some(Known {
                        facts,
                        columns: columns.into(),
                    }),
                    // It has just been dropped, or is a view of a table that has.
                    Err(fault) if fault.is_about_the_statement() => None,
                    Err(fault) => return Err(fault),
                };
            }
            self.known.insert(table.clone(), known);
        }
        Ok(self.known[table].as_ref())
    }

    /// A column of a table that has been loaded.
    pub fn column(&self, table: &TableName, name: &str) -> Option<&Declared> {
        let known = self.known.get(&self.server.full_name(table))?.as_ref()?;
        known.columns.iter().find(|it| it.name == name)
    }

    pub fn likeness(&self, a: (&TableName, &str), b: (&TableName, &str)) -> Likeness {
        let columns = self.column(a.0, a.1).zip(self.column(b.0, b.1));
        columns.map_or(Likeness::Unlike, |(a, b)| Likeness::of(a, b))
    }

    pub fn gap(&mut self, mapping: &Mapping, problem: &str) {
        let gap = format!("in the mapping {:?}, {problem}", mapping.name());
        if !self.catalog.gaps.contains(&gap) {
            self.catalog.gaps.push(gap);
        }
        self.catalog.incomplete.insert(mapping.index());
    }

    /// Sweeps at any sign of a table whose rows cannot be read.
    pub fn watch_blindly(&mut self, mapping: &Mapping, table: &TableName) {
        self.catalog.incomplete.insert(mapping.index());
        self.attach(table, Watch::sweep(mapping.index(), UNSEEN));
    }

    /// False if it was there already.
    pub fn attach(&mut self, table: &TableName, watch: Watch) -> bool {
        let watches = &mut self
            .catalog
            .tables
            .entry(table.clone())
            .or_default()
            .watches;
        let is_new = !watches.contains(&watch);
        watches.extend(is_new.then_some(watch));
        is_new
    }

    /// The answer to `SHOW CREATE TABLE`, or a gap that asks for `privilege`.
    pub async fn definition(
        &mut self,
        mapping: &Mapping,
        table: &TableName,
        privilege: &str,
    ) -> Result<Option<String>, Fault> {
        match self
            .schema
            .definition(self.session, &table.quoted())
            .await
            .map_err(Fault::from)
        {
            Ok(definition) => Ok(Some(definition.into())),
            Err(fault) if fault.is_access_denied() => {
                self.ask_for(mapping, table, privilege);
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    }

    pub fn ask_for(&mut self, mapping: &Mapping, table: &TableName, privilege: &str) {
        let grant = format!(
            "GRANT {privilege} ON {} TO {}",
            table.quoted(),
            self.server.account
        );
        self.gap(
            mapping,
            &format!("values depend on {table}, whose definition cannot be read; run {grant}"),
        );
        self.watch_blindly(mapping, table);
    }

    /// Puts `watch` on a plain table, and its like on every table whose changes cascade to it.
    pub async fn watch(
        &mut self,
        mapping: &Mapping,
        table: &TableName,
        watch: Watch,
    ) -> Result<(), Fault> {
        let mut queue = vec![(table.clone(), watch)];
        while let Some((table, watch)) = queue.pop() {
            if let Some(fix) = self
                .server
                .filter_fix(table.database.as_deref().unwrap_or_default())
            {
                self.gap(mapping, &fix);
            }
            // Without a grant on the whole table, some of its columns would be missing from the list.
            let Some(definition) = self.definition(mapping, &table, "SELECT").await? else {
                continue;
            };
            if !self.attach(&table, watch.clone()) {
                continue;
            }
            self.learn_spellings(&table, &watch.columns).await?;
            if self.server.logs_cascades {
                continue;
            }
            for key in ForeignKey::all(&definition, table.database.as_deref()) {
                let parent = self.server.full_name(&key.parent);
                for on in key.triggers(&watch.on) {
                    if self.load(&parent).await?.is_none() {
                        self.ask_for(mapping, &parent, "SELECT");
                        continue;
                    }
                    let likeness =
                        |own: &str, theirs: &str| self.likeness((&table, own), (&parent, theirs));
                    queue.push((parent.clone(), key.pass_on(&watch, on, likeness)));
                }
            }
        }
        Ok(())
    }

    async fn learn_spellings(&mut self, name: &TableName, columns: &[String]) -> Result<(), Fault> {
        let declared = self.load(name).await?.map(|it| it.columns.clone());
        let table = self.catalog.tables.entry(name.clone()).or_default();
        table.columns = declared.unwrap_or_default();
        for column in table.columns.iter().filter(|it| columns.contains(&it.name)) {
            if !table.spellings.contains_key(&column.name)
                && let Some(spelling) = Spelling::read(column, self.session, self.schema).await?
            {
                table.spellings.insert(column.name.clone(), spelling);
            }
        }
        Ok(())
    }
}
