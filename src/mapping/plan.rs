//! What a mapping becomes once the database has told the types of its columns.

use std::collections::HashMap;

use super::key_type::{parse_integer, type_argument};
use super::{Binding, KeyType, Sql, Statement};

/// The most keys in one query. Larger batches save little more, and delay their first key.
pub const MAX_BATCH: usize = 256;

#[derive(Debug)]
pub struct Plan {
    pub parameters: Vec<Parameter>,
    /// By the name of the selected column.
    pub hints: HashMap<String, Hint>,
    /// For 1, 2, 4… keys, so that the server has few statements to prepare.
    statements: Vec<Statement>,
}

#[derive(Debug)]
pub struct Parameter {
    pub binding: Binding,
    /// A value is valid if any of the columns that it is compared with can hold it.
    pub(super) types: Vec<KeyType>,
}

/// What the schema says about a selected column and a result set does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// MariaDB sends JSON as text.
    Json,
    FractionDigits(usize),
}

impl Hint {
    /// For a `DATETIME`, `TIMESTAMP` or `TIME` column, as `SHOW COLUMNS` prints its type.
    pub fn of_temporal(definition: &str) -> Self {
        Self::FractionDigits(type_argument(definition, 0).unwrap_or(0))
    }
}

impl Parameter {
    /// `None` unless all of `types` are bound alike.
    pub(super) fn new(types: Vec<KeyType>) -> Option<Self> {
        let binding = types.first()?.binding();
        let alike = types.iter().all(|other| other.binding() == binding);
        alike.then_some(Self { binding, types })
    }

    pub(super) fn accepts(&self, value: &[u8]) -> bool {
        self.types.iter().any(|it| it.accepts(value))
    }

    /// The number to bind for `value`, if this is an integer parameter.
    pub fn integer(&self, value: &[u8]) -> Option<i128> {
        (self.binding == Binding::Integer).then(|| parse_integer(value))?
    }
}

impl Plan {
    /// A plan that loads one key at a time, with the SQL as it was written.
    pub fn new(sql: &Sql, parameters: Vec<Parameter>) -> Self {
        Self {
            statements: vec![sql.single(&parameters)],
            parameters,
            hints: HashMap::new(),
        }
    }

    /// Loads many keys at a time from now on, if `sql` has a batched form.
    pub fn batch(&mut self, sql: &Sql) {
        let sizes = (0..=MAX_BATCH.ilog2()).map(|power| 1 << power);
        if let Some(batched) = sql.batched(&self.parameters, sizes) {
            self.statements = batched;
        }
    }

    pub fn max_keys(&self) -> usize {
        1 << (self.statements.len() - 1)
    }

    /// The smallest statement with room for `keys`, which is at most [`Self::max_keys`].
    pub fn statement(&self, keys: usize) -> &Statement {
        &self.statements[keys.next_power_of_two().ilog2() as usize]
    }

    pub(super) fn accepts<'v>(&self, values: impl Iterator<Item = &'v [u8]>) -> bool {
        values
            .zip(&self.parameters)
            .all(|(value, parameter)| parameter.accepts(value))
    }
}
