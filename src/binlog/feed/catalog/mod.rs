//! The tables that the mappings depend on, as the server has them now, and what a change to each
//! one's rows means.

mod cascade;
mod facts;
mod hidden;
mod reader;
mod watch;
mod wiring;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::FeedError;
use super::cell::Spelling;
use super::link::Link;
use super::prerequisites::Server;
use crate::mapping::{Mappings, TableName};
use crate::mysql::{Declared, Schema, Settings, within};
use reader::Reader;

pub use facts::{Facts, is_named};
pub use watch::{Action, Trigger, Watch};

/// Names are to be quoted, and a generated primary key shown: it is in the binlog even if hidden.
const SHOW_ALL: &str = "SET sql_quote_show_create = ON \
    /*!80030 , show_gipk_in_create_table_and_information_schema = ON */";

#[derive(Default)]
pub struct Catalog {
    /// By their [full names](Server::full_name).
    pub tables: HashMap<TableName, Table>,
    /// For each change that leads to no keys though it should, why and how to fix it.
    pub gaps: Vec<String>,
    /// The mappings that have a gap, or a table that cannot be seen.
    pub incomplete: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Table {
    /// None for a view, and for a table that cannot be seen.
    pub columns: Vec<Declared>,
    pub watches: Vec<Watch>,
    /// For each column that a watch reads, by its name.
    pub spellings: HashMap<String, Spelling>,
}

impl Table {
    pub fn mappings(&self) -> impl Iterator<Item = usize> {
        self.watches.iter().map(|watch| watch.mapping)
    }
}

impl Catalog {
    /// Reads on a new connection, since an old one may not see new grants.
    pub async fn read(
        settings: &Arc<Settings>,
        server: &Server,
        mappings: &Mappings,
        schema: &mut Schema,
    ) -> Result<Self, FeedError> {
        let mut link = Link::new(settings.clone());
        link.ask(SHOW_ALL).await?;
        schema.forget_tables();
        let mut reader = Reader::new(link.session().await?, schema, server);
        for mapping in mappings.all() {
            within(settings.timeout, reader.add(mapping)).await?;
        }
        Ok(reader.catalog)
    }

    pub fn warn(&self) {
        for gap in &self.gaps {
            tracing::warn!("{gap}");
        }
    }
}
