//! What following the database needs to know of a mapping.

use bytes::Bytes;
use serde_json::json;
use sha1::{Digest, Sha1};

use super::{Invalid, Mapping, OnChange, RESERVED_PREFIX, Rows, Settings, TableName, TableUse};

/// Enough of the hash that no two configs will ever share it.
const FINGERPRINT_DIGITS: usize = 16;

pub(super) fn fingerprint(settings: &Settings) -> String {
    let rules = settings.params.iter();
    let rules: Vec<_> = rules.map(|(name, it)| (name, it.summary())).collect();
    let changes: Vec<_> = settings.changes.iter().collect();
    let is_many = settings.rows == Rows::Many;
    let all = json!([settings.key, settings.sql, is_many, rules, changes]);
    hex::encode(Sha1::digest(all.to_string()))[..FINGERPRINT_DIGITS].into()
}

impl Mapping {
    /// Hex digits that stand for the settings that decide a key's value and when it goes. They are
    /// the same in every process and release.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The `changes` settings.
    pub fn changes(&self) -> &[(TableName, OnChange)] {
        &self.changes
    }

    /// The key that has these parameters, unless no reader could get it from this mapping.
    ///
    /// Column types have no say here: other proxies may already know newer ones.
    pub fn spell<V: AsRef<[u8]>>(&self, values: &[V]) -> Option<Bytes> {
        let key = self.pattern.fill(values);
        let captures = self.pattern.captures(&key)?;
        let mut parameters = captures.into_iter().zip(values).zip(&self.rules);
        let is_valid = parameters
            .all(|((at, it), rules)| key[at] == *it.as_ref() && rules.accept(it.as_ref()));
        (is_valid && !key.starts_with(RESERVED_PREFIX.as_bytes())).then(|| key.into())
    }

    /// Refuses a table that is neither traced nor in `changes`, if the SQL alone shows one.
    pub fn check_traceable(&self) -> Result<(), Invalid> {
        let uses = self.sql().trace(None);
        let is_read = |table| uses.iter().any(|it| it.table.may_be(table));
        // An entry for another table may be for one behind a view, which only the server knows.
        if !self.changes.iter().all(|(table, _)| is_read(table)) {
            return Ok(());
        }
        let is_loose = |it: &&TableUse| it.links.is_none() && self.choice(&it.table).is_none();
        match uses.iter().find(is_loose) {
            None => Ok(()),
            Some(loose) => Err(Invalid {
                setting: "sql",
                message: self.untraceable(&loose.table, "no equality ties its rows to the key"),
            }),
        }
    }

    /// Says that changes of `table` lead to no keys because of `cause`, and what to do about it.
    pub fn untraceable(&self, table: &TableName, cause: &str) -> String {
        let (setting, selected) = (table.setting(), self.parameter_names().join(", "));
        format!(
            "changes to {table} cannot be traced to keys: {cause}. Add to the mapping either a \
             query that finds the keys from a changed row's columns, {setting} = \"SELECT \
             {selected} FROM … WHERE … = :column\", or {setting} = \"ttl\" to rely on expiry alone"
        )
    }

    /// Whether one table's rows list every key that has a row, as far as the SQL alone tells.
    pub fn check_enumerable(&self) -> Result<(), String> {
        self.driving_table(self.sql().trace(None)).map(drop)
    }

    /// Of `uses`, one that has a row, spelling the key, for every key that the SQL finds a row for.
    pub fn driving_table(&self, mut uses: Vec<TableUse>) -> Result<TableUse, String> {
        if self.parameter_names().is_empty() {
            return Err("the key has no parameter".into());
        }
        if self.sql().answers_without_rows() {
            return Err("the SQL aggregates, so it gives a row even for an unknown key".into());
        }
        uses.retain(|it| it.drives);
        if uses.is_empty() {
            let cause = "no one table holds the keys: the outer WHERE must have column = :name \
                         for every parameter, joined by AND, on columns of one table";
            return Err(cause.into());
        }
        let is_followed = |it: &TableUse| self.choice(&it.table) != Some(&OnChange::Ttl);
        (uses.into_iter().find(is_followed))
            .ok_or_else(|| "the table that holds the keys is left to \"ttl\" in changes".into())
    }

    fn choice(&self, table: &TableName) -> Option<&OnChange> {
        let found = self.changes.iter().find(|(it, _)| it.may_be(table));
        found.map(|(_, choice)| choice)
    }
}
