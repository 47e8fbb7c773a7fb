//! The name of a table or a view.

use std::fmt;

use sqlparser::ast::ObjectName;

use super::columns::unquoted;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName {
    /// `None` for the connection's own database.
    pub database: Option<String>,
    pub name: String,
}

impl TableName {
    pub fn new(database: Option<&str>, name: &str) -> Self {
        Self {
            database: database.map(Into::into),
            name: name.into(),
        }
    }

    pub(super) fn of_sql(name: &ObjectName) -> Self {
        let mut parts = (name.0.iter().rev()).filter_map(|part| part.as_ident().map(unquoted));
        let name = parts.next().unwrap_or_default();
        Self {
            name,
            database: parts.next(),
        }
    }

    /// Reads `table` or `database.table`.
    pub fn of_setting(text: &str) -> Self {
        match text.split_once('.') {
            Some((database, name)) => Self::new(Some(database), name),
            None => Self::new(None, text),
        }
    }

    /// Its entry in a mapping's `changes`, as TOML.
    pub fn setting(&self) -> String {
        let name = self.to_string();
        match name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            true => format!("changes.{name}"),
            false => format!("changes.{}", serde_json::Value::from(name)),
        }
    }

    /// Whether some server, with some default database, takes both for the same table.
    pub fn may_be(&self, other: &Self) -> bool {
        let same = |a: &String, b: &String| a.to_lowercase() == b.to_lowercase();
        let databases = self.database.as_ref().zip(other.database.as_ref());
        same(&self.name, &other.name) && databases.is_none_or(|(a, b)| same(a, b))
    }

    /// The name as SQL.
    pub fn quoted(&self) -> String {
        match &self.database {
            Some(database) => format!("{}.{}", Self::quote(database), Self::quote(&self.name)),
            None => Self::quote(&self.name),
        }
    }

    /// Any identifier as SQL.
    pub fn quote(identifier: &str) -> String {
        format!("`{}`", identifier.replace('`', "``"))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{database}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
