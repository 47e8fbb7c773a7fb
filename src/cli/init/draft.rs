//! One table's `[[mapping]]`.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};

use crate::mapping::{KeyType, TableName};
use crate::mysql::Table;
use crate::text::readable;

/// Whoever may read a key reads its row, so columns with these words in their names stay out.
const SECRET_WORDS: [&str; 5] = ["password", "passwd", "secret", "token", "api_key"];

const VIEW_NOTES: [&str; 2] = [
    "The binlog does not show a view's rows change, so its values stay until they expire.",
    "If a key can have several rows, add rows = \"many\".",
];

pub struct Draft {
    pub key: String,
    /// What the user should know. They are comments in the section too.
    pub notes: Vec<String>,
    pub section: String,
}

impl Draft {
    /// `chosen` lists key columns. `prefixes` are those of the earlier drafts.
    pub fn new(
        name: &str,
        table: &Table,
        chosen: Option<&str>,
        prefixes: &mut HashSet<String>,
    ) -> Result<Self> {
        let columns = key_columns(name, table, chosen)?;
        let names = Vec::from_iter(columns.iter().map(|(name, _)| (*name).clone()));
        let is_many = !table.is_view && !table.indexes.iter().any(|it| it.pins_a_row(&names));
        let mut notes = Vec::new();
        let mut more = String::new();
        if is_many {
            more += "rows = \"many\"    # a JSON array of the rows\n";
        }
        if table.is_view {
            notes.extend(VIEW_NOTES.map(String::from));
            more += &format!("{} = \"ttl\"\n", TableName::new(None, name).setting());
        } else if !table.indexes.iter().any(|it| it.starts_with_any(&names)) {
            notes.push(format!(
                "Add an index on {}, or each load reads the whole table.",
                list(&names)
            ));
        }

        let stem = match chosen {
            Some(_) if !table.is_view => format!("{name}_by_{}", names.join("_")),
            _ => name.into(),
        };
        let mut key = unused(
            word(&stem, char::is_alphanumeric).unwrap_or("table".into()),
            prefixes,
        );
        let (mut conditions, mut parameters) = (Vec::new(), HashSet::new());
        let mut follows_colons = false;
        for (column, key_type) in columns {
            let ascii = word(column, |c| c.is_ascii_alphanumeric());
            let ascii = ascii.filter(|it| !it.starts_with(|c: char| c.is_ascii_digit()));
            let parameter = unused(ascii.unwrap_or("key".into()), &mut parameters);
            // A parameter ends at the text that follows it, so that text must be unlikely inside it.
            if follows_colons {
                key += &format!(":{parameter}");
            }
            follows_colons = !matches!(key_type, KeyType::Integer(_) | KeyType::Decimal { .. });
            key += &format!(":<{parameter}>");
            conditions.push(format!("{} = :{parameter}", TableName::quote(column)));
            if let KeyType::Binary(_) = key_type {
                notes.push(format!("<{parameter}> is {key_type}, not their hex form."));
            }
        }

        let all = table.columns.iter().map(|(name, _)| name);
        let (secret, selected): (Vec<_>, Vec<_>) =
            all.partition(|it| looks_secret(it) && !names.contains(it));
        if !secret.is_empty() {
            notes.push(format!("Left out, as they look secret: {}.", list(secret)));
        }
        let (selected, from, conditions) = (
            list(selected),
            TableName::quote(name),
            conditions.join(" AND "),
        );
        let mut sql = format!("SELECT {selected} FROM {from} WHERE {conditions}");
        if let Some(order) = table.indexes.iter().find(|it| it.is_unique && is_many) {
            sql += &format!(" ORDER BY {}", list(&order.columns));
        }

        let comments = String::from_iter(notes.iter().map(|note| comment(note)));
        let section = format!(
            "\n{comments}[[mapping]]\nkey = {}\nsql = {}\n{more}\
             ttl = \"1h\"    # plus up to a tenth, at random\n",
            toml_string(&key),
            toml_string(&sql),
        );
        Ok(Self {
            key,
            notes,
            section,
        })
    }
}

fn key_columns<'t>(
    name: &str,
    table: &'t Table,
    chosen: Option<&str>,
) -> Result<Vec<(&'t String, &'t KeyType)>> {
    let unique =
        (table.indexes.iter()).find(|it| it.is_unique && !it.columns.contains(&String::new()));
    let wanted: Vec<_> = match (chosen, unique) {
        (Some(chosen), _) => chosen.split(',').map(str::trim).collect(),
        (None, Some(index)) => index.columns.iter().map(String::as_str).collect(),
        (None, None) => {
            let kind = if table.is_view {
                "is a view"
            } else {
                "has no primary key or unique index"
            };
            let first = table.columns.first().map_or("COLUMN", |(name, _)| name);
            bail!("it {kind}, so name its key columns, as in {name}:{first}");
        }
    };
    let column = |wanted: &str| {
        let found =
            (table.columns.iter()).find(|(it, _)| it.to_lowercase() == wanted.to_lowercase());
        let (column, key_type) = found.with_context(|| {
            let all = list(table.columns.iter().map(|(name, _)| name));
            format!("it has no column {wanted:?}; its columns are {all}")
        })?;
        let key_type = key_type.as_ref().with_context(|| {
            format!("the type of {column} cannot spell a key; name other key columns, as in {name}:COLUMN")
        })?;
        Ok((column, key_type))
    };
    wanted.into_iter().map(column).collect()
}

fn looks_secret(column: &str) -> bool {
    SECRET_WORDS
        .iter()
        .any(|word| column.to_lowercase().contains(word))
}

/// The runs of `fit` characters in `name`, joined by `_`.
fn word(name: &str, fit: impl Fn(char) -> bool) -> Option<String> {
    let runs = name.split(|c| !fit(c)).filter(|run| !run.is_empty());
    Some(Vec::from_iter(runs).join("_")).filter(|word| !word.is_empty())
}

/// `name`, with a number if it is taken.
fn unused(name: String, taken: &mut HashSet<String>) -> String {
    let mut candidate = name.clone();
    for number in 2.. {
        if taken.insert(candidate.clone()) {
            break;
        }
        candidate = format!("{name}{number}");
    }
    candidate
}

fn list<'c>(columns: impl IntoIterator<Item = &'c String>) -> String {
    Vec::from_iter(columns.into_iter().map(|it| TableName::quote(it))).join(", ")
}

/// A TOML string that the config reads back as `text`.
fn toml_string(text: &str) -> toml::Value {
    text.replace("${", "$${").into()
}

pub fn comment(text: &str) -> String {
    format!("# {}\n", readable(text.as_bytes()))
}
