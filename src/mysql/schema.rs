//! Questions about tables and character sets.

use std::collections::HashMap;

use super::connection::{Session, text};
use crate::mapping::Charset;

/// What a column's type is, in the words of `SHOW FULL COLUMNS`.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub definition: String,
    pub charset: Charset,
}

/// Remembers answers: about tables until [`Schema::forget_tables`], about character sets for good.
#[derive(Default)]
pub struct Schema {
    /// The type and the collation of each column, by its name in lower case.
    tables: HashMap<String, HashMap<String, (String, String)>>,
    definitions: HashMap<String, String>,
    charsets: HashMap<String, Charset>,
}

impl Schema {
    pub fn forget_tables(&mut self) {
        self.tables.clear();
        self.definitions.clear();
    }

    /// `table` is SQL, quoted where it needs to be.
    pub async fn column(
        &mut self,
        session: &mut Session,
        table: &str,
        name: &str,
    ) -> sqlx::Result<Option<Column>> {
        if !self.tables.contains_key(table) {
            let question = format!("SHOW FULL COLUMNS FROM {table}");
            let rows = session.ask(question).await?;
            let columns = (rows.iter())
                .map(|row| (text(row, 0).to_lowercase(), (text(row, 1), text(row, 2))));
            self.tables.insert(table.into(), columns.collect());
        }
        let Some((definition, collation)) = self.tables[table].get(&name.to_lowercase()).cloned()
        else {
            return Ok(None);
        };
        let charset = collation.split('_').next().unwrap_or_default();
        Ok(Some(Column {
            definition,
            charset: self.charset(session, charset).await?,
        }))
    }

    /// MariaDB's JSON is text with a check, which `information_schema` hides from read-only users.
    pub async fn has_json_check(
        &mut self,
        session: &mut Session,
        table: &str,
        name: &str,
    ) -> sqlx::Result<bool> {
        if !self.definitions.contains_key(table) {
            let rows = session.ask(format!("SHOW CREATE TABLE {table}")).await?;
            let definition = rows.iter().map(|row| text(row, 1)).collect::<String>();
            let unquoted = definition.replace(['`', '"'], "");
            self.definitions.insert(table.into(), unquoted);
        }
        Ok(self.definitions[table].contains(&format!("CHECK (json_valid({name}))")))
    }

    async fn charset(&mut self, session: &mut Session, name: &str) -> sqlx::Result<Charset> {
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
