//! `changes.<table>`: what a mapping does about changes that its SQL does not tie to keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{KeyQuery, TableName};

#[derive(Clone, Debug, PartialEq)]
pub enum OnChange {
    /// Values stay until they expire.
    Ttl,
    /// Every key of the mapping goes.
    Sweep,
    Query(Arc<KeyQuery>),
}

pub fn parse(entries: &BTreeMap<String, String>) -> Result<Vec<(TableName, OnChange)>, String> {
    let entry = |(table, text): (&String, &String)| {
        let choice = match &*text.trim().to_lowercase() {
            "ttl" => OnChange::Ttl,
            "sweep" => OnChange::Sweep,
            _ => OnChange::Query(Arc::new(KeyQuery::parse(text).map_err(|cause| {
                format!("changes.{table} must be \"ttl\", \"sweep\" or a SELECT: {cause}")
            })?)),
        };
        Ok((TableName::of_setting(table), choice))
    };
    entries.iter().map(entry).collect()
}
