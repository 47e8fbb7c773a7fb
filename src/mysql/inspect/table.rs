//! A table's columns and indexes.

use sqlx::Row;

use super::{Inspector, Trouble};
use crate::mapping::{Charset, KeyType};
use crate::mysql::connection::text;

pub struct Table {
    /// Each name as the schema spells it, and the column's type if it can be a key's.
    pub columns: Vec<(String, Option<KeyType>)>,
    /// The primary key comes first. A view has none.
    pub indexes: Vec<Index>,
    pub is_view: bool,
}

pub struct Index {
    name: String,
    pub is_unique: bool,
    /// An expression has an empty name.
    pub columns: Vec<String>,
}

impl Index {
    /// Whether at most one row can have given values in `columns`.
    pub fn pins_a_row(&self, columns: &[String]) -> bool {
        self.is_unique && self.columns.iter().all(|it| includes(columns, it))
    }

    pub fn starts_with_any(&self, columns: &[String]) -> bool {
        includes(columns, &self.columns[0])
    }
}

fn includes(columns: &[String], name: &str) -> bool {
    (columns.iter()).any(|it| it.to_lowercase() == name.to_lowercase())
}

impl Inspector {
    /// The tables and views of the URL's database that the user may look at.
    pub async fn table_names(&mut self) -> Result<Vec<String>, Trouble> {
        let rows = self.ask("SHOW TABLES").await?;
        Ok(rows.iter().map(|row| text(row, 0)).collect())
    }

    /// `name` is SQL, quoted where it needs to be.
    pub async fn table(&mut self, name: &str) -> Result<Table, Trouble> {
        let rows = self.ask(&format!("SHOW COLUMNS FROM {name}")).await?;
        let key_type = |row| KeyType::of_column(&text(row, 1), Charset::Unicode);
        let columns = rows.iter().map(|row| (text(row, 0), key_type(row)));
        let mut table = Table {
            columns: columns.collect(),
            indexes: Vec::new(),
            is_view: false,
        };
        for row in self.ask(&format!("SHOW INDEX FROM {name}")).await? {
            let [repeats, name, column, kind] = [1, 2, 4, 10].map(|at| text(&row, at));
            match table.indexes.last_mut() {
                _ if matches!(&*kind, "FULLTEXT" | "SPATIAL") => {}
                Some(index) if index.name == name => index.columns.push(column),
                _ => table.indexes.push(Index {
                    name,
                    is_unique: repeats == "0",
                    columns: vec![column],
                }),
            }
        }
        if table.indexes.is_empty() {
            // A view's answer has four columns. Without SHOW VIEW it is refused, and a table's is not.
            let created = self.ask(&format!("SHOW CREATE TABLE {name}")).await;
            table.is_view = !created.is_ok_and(|rows| rows.iter().all(|row| row.len() == 2));
        }
        Ok(table)
    }
}
