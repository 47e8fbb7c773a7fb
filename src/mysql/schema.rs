//! Questions about tables and character sets.

use std::collections::HashMap;

use super::connection::{Session, text};
use crate::mapping::{Charset, KeyType};

/// What a column's type is, in the words of `SHOW FULL COLUMNS`.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub definition: String,
    pub charset: Charset,
}

/// A row of `SHOW FULL COLUMNS`.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    /// In lower case.
    pub name: String,
    pub definition: String,
    pub collation: String,
}

impl Declared {
    pub fn charset(&self) -> &str {
        self.collation.split('_').next().unwrap_or_default()
    }

    /// Its type as a key, whatever its character set. `None` if it cannot be a key.
    pub fn key_type(&self) -> Option<KeyType> {
        KeyType::of_column(&self.definition, Charset::Unicode)
    }
}

/// Remembers answers: about tables until [`Schema::forget_tables`], about character sets for good.
#[derive(Default)]
pub struct Schema {
    tables: HashMap<String, Vec<Declared>>,
    definitions: HashMap<String, String>,
    charsets: HashMap<String, Charset>,
}

impl Schema {
    pub fn forget_tables(&mut self) {
        self.tables.clear();
        self.definitions.clear();
    }

    /// A table's columns, in their order. `table` is SQL, quoted where it needs to be.
    pub async fn columns(
        &mut self,
        session: &mut Session,
        table: &str,
    ) -> sqlx::Result<&[Declared]> {
        if !self.tables.contains_key(table) {
            let question = format!("SHOW FULL COLUMNS FROM {table}");
            let rows = session.ask(question).await?;
            let columns = rows.iter().map(|row| Declared {
                name: text(row, 0).to_lowercase(),
                definition: text(row, 1),
                collation: text(row, 2),
            });
            self.tables.insert(table.into(), columns.collect());
        }
        Ok(&self.tables[table])
    }

    pub async fn column(
        &mut self,
        session: &mut Session,
        table: &str,
        name: &str,
    ) -> sqlx::Result<Option<Column>> {
        let (columns, name) = (self.columns(session, table).await?, name.to_lowercase());
        let Some(found) = columns.iter().find(|it| it.name == name).cloned() else {
            return Ok(None);
        };
        Ok(Some(Column {
            charset: self.charset(session, found.charset()).await?,
            definition: found.definition,
        }))
    }

    /// The statement that would create `table`. It shows constraints, which `information_schema`
    /// hides from MariaDB's read-only users.
    pub async fn definition(&mut self, session: &mut Session, table: &str) -> sqlx::Result<&str> {
        if !self.definitions.contains_key(table) {
            let rows = session.ask(format!("SHOW CREATE TABLE {table}")).await?;
            let definition = rows.iter().map(|row| text(row, 1)).collect();
            self.definitions.insert(table.into(), definition);
        }
        Ok(&self.definitions[table])
    }

    /// MariaDB's JSON is text with a check.
    pub async fn has_json_check(
        &mut self,
        session: &mut Session,
        table: &str,
        name: &str,
    ) -> sqlx::Result<bool> {
        let unquoted = (self.definition(session, table).await?).replace(['`', '"'], "");
        Ok(unquoted.contains(&format!("CHECK (json_valid({name}))")))
    }

    pub async fn charset(&mut self, session: &mut Session, name: &str) -> sqlx::Result<Charset> {
        match name {
            "" | "binary" | "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030" => {
                return Ok(Charset::Unicode);
            }
            "utf8" | "utf8mb3" | "ucs2" => return Ok(Charset::BasicPlane),
            _ => {}
        }
        if !self.charsets.contains_key(name) {
            // The server's tables differ from the standards in places, so see what survives it.
            let sent = '\u{80}'..='\u{ffff}';
            let all: String = sent.clone().collect();
            let trip = format!("SELECT CONVERT(CONVERT('{all}' USING `{name}`) USING utf8mb4)");
            let rows = session.ask(trip).await?;
            let back: String = rows.iter().map(|row| text(row, 0)).collect();
            let kept = sent.zip(back.chars()).filter(|(sent, back)| sent == back);
            let charset = Charset::AsciiAnd(kept.map(|(sent, _)| sent).collect());
            self.charsets.insert(name.into(), charset);
        }
        Ok(self.charsets[name].clone())
    }
}
