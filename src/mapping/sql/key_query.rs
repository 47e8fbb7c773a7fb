//! A query that finds keys from the columns of a changed row.

use super::render::{MARK, marker};
use super::{Link, TableName, parse, tokens};

/// It selects the key's parameters, in the pattern's order.
#[derive(Debug, PartialEq)]
pub struct KeyQuery {
    /// The changed row's columns that it uses, in lower case.
    pub columns: Vec<String>,
    marked: String,
}

impl KeyQuery {
    /// In `text`, `:name` is a column of the changed row.
    pub fn parse(text: &str) -> Result<Self, String> {
        let names = tokens::parameter_names(text);
        Ok(Self {
            marked: parse::select(text, &names)?.to_string(),
            columns: names.iter().map(|name| name.to_lowercase()).collect(),
        })
    }

    /// Finds the keys that a row belongs to when it was joined under a collation, and so may spell
    /// a parameter differently. The column that was compared with the parameter has the spellings.
    pub fn spellings(links: &[Link], is_collated: impl Fn(&Link) -> bool) -> Self {
        let (mut selected, mut tables, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
        for (index, link) in links.iter().enumerate() {
            if !is_collated(link) {
                selected.push(marker(index));
                continue;
            }
            let (table, column) = link.compared();
            let column = format!("t{index}.{}", TableName::quote(column));
            selected.push(format!("CAST(CONVERT({column} USING utf8mb4) AS BINARY)"));
            tables.push(format!("{} t{index}", table.quoted()));
            conditions.push(format!("{column} = {}", marker(index)));
        }
        Self {
            columns: links.iter().map(|link| link.column().into()).collect(),
            marked: format!(
                "SELECT DISTINCT {} FROM {} WHERE {}",
                selected.join(", "),
                tables.join(", "),
                conditions.join(" AND ")
            ),
        }
    }

    /// The SQL, with what `literal` gives for the index of each of [`Self::columns`].
    pub fn text(&self, literal: impl Fn(usize) -> String) -> String {
        let piece = |(nth, piece): (usize, &str)| match (nth % 2, piece.parse()) {
            (1, Ok(index)) => format!("({})", literal(index)),
            _ => piece.into(),
        };
        self.marked.split(MARK).enumerate().map(piece).collect()
    }
}
