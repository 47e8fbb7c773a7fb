//! Matching what events say of tables with the catalog.

use std::collections::HashMap;
use std::sync::Arc;

use super::super::catalog::Catalog;
use super::super::found::Found;
use super::super::prerequisites::Server;
use super::event::{RowsEvent, TableMap};
use super::rows::Layout;
use crate::mapping::{Mappings, TableName};

const RESHAPED: &str = "changed, and its columns are not those that the schema has";

pub struct Tables {
    server: Server,
    catalog: Catalog,
    /// Whether a table has been redefined since the catalog was read.
    pub is_stale: bool,
    /// Whether rows have come that did not fit the catalog.
    has_misfits: bool,
    /// Each table's latest shape, so that it is parsed once.
    layouts: HashMap<TableName, (Vec<u8>, Arc<Layout>)>,
    /// The table ids of the current transaction; `None` for a table whose rows need no reading.
    ids: HashMap<u64, Option<Arc<Layout>>>,
}

impl Tables {
    pub fn new(server: Server, catalog: Catalog) -> Self {
        Self {
            server,
            catalog,
            is_stale: false,
            has_misfits: false,
            layouts: HashMap::new(),
            ids: HashMap::new(),
        }
    }

    /// Whether a later look at the schema may do better.
    pub fn is_in_doubt(&self) -> bool {
        self.has_misfits || !self.catalog.incomplete.is_empty()
    }

    pub fn replace_catalog(&mut self, catalog: Catalog, found: &mut Found) {
        // What was hidden until now, such as a table behind a view, may have changed unseen.
        for mapping in self.catalog.incomplete.difference(&catalog.incomplete) {
            found.sweep(*mapping, "its tables have become known");
        }
        if catalog.gaps != self.catalog.gaps {
            catalog.warn();
        }
        *self = Self::new(self.server.clone(), catalog);
    }

    pub fn end_transaction(&mut self) {
        self.ids.clear();
    }

    pub fn map(&mut self, map: &TableMap, found: &mut Found) {
        let layout = self.layout(map, found);
        self.ids.insert(map.id, layout);
    }

    fn layout(&mut self, map: &TableMap, found: &mut Found) -> Option<Arc<Layout>> {
        let name = self.server.full_name(&map.table);
        let table = self.catalog.tables.get(&name)?;
        let earlier = self.layouts.get(&name);
        if let Some((_, layout)) = earlier.filter(|(shape, _)| shape == map.shape) {
            return Some(layout.clone());
        }
        let layout = map
            .columns()
            .and_then(|it| Layout::new(name.clone(), table, it));
        // A table can be altered out of the binlog's sight. Hidden columns come and go with indexes.
        let declared = ..table.columns.len();
        let was_altered = |new: &Layout| {
            earlier.is_some_and(|(_, it)| it.columns[declared] != new.columns[declared])
        };
        self.is_stale |= layout.as_ref().map_or(earlier.is_some(), was_altered);
        let Some(layout) = layout.filter(|it| !was_altered(it)) else {
            self.has_misfits = true;
            table
                .mappings()
                .for_each(|it| found.sweep(it, format_args!("{name} {RESHAPED}")));
            return None;
        };
        let layout = Arc::new(layout);
        self.layouts
            .insert(name, (map.shape.into(), layout.clone()));
        Some(layout)
    }

    /// `None` if no table map came before the event.
    pub fn rows(&self, event: RowsEvent, mappings: &Mappings, found: &mut Found) -> Option<()> {
        if let Some(layout) = self.ids.get(&event.table_id)?
            && layout.find(event, mappings, found).is_none()
        {
            layout.sweep("changed, and its rows cannot be read", found);
        }
        Some(())
    }

    /// Sweeps the mappings that depend on the tables for which `is_meant` holds. False if none do.
    pub fn sweep(
        &self,
        is_meant: impl Fn(&TableName) -> bool,
        reason: &str,
        found: &mut Found,
    ) -> bool {
        let mut any = false;
        for (name, table) in self
            .catalog
            .tables
            .iter()
            .filter(|(name, _)| is_meant(name))
        {
            table
                .mappings()
                .for_each(|it| found.sweep(it, format_args!("{name} {reason}")));
            any = true;
        }
        any
    }
}

/// Whether a statement that names `names` may mean `table`. It is in its client's character set,
/// so a name that is not UTF-8 may be any that is not ASCII.
pub fn is_among(table: &TableName, names: &[TableName]) -> bool {
    let is_garbled = |name: &TableName| name.to_string().contains(char::REPLACEMENT_CHARACTER);
    (names.iter())
        .any(|name| name.may_be(table) || is_garbled(name) && !table.to_string().is_ascii())
}
