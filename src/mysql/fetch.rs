//! One query: binding its keys, and handing each row to the key that it belongs to.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use smallvec::SmallVec;
use sqlx::mysql::{MySqlArguments, MySqlColumn, MySqlConnection, MySqlRow};
use sqlx::{Arguments, AssertSqlSafe, Column, MySql, Row, Type, TypeInfo};

use super::connection::cell;
use super::error::Fault;
use super::queue::Load;
use crate::mapping::{Binding, Hint, Kind, Layout, Plan, Statement, Value};
use crate::metrics::{LOADED_KEYS, QUERIES};

/// A key's parameters, each followed by its length so that no two lists look alike.
type Spelling = SmallVec<[u8; 48]>;

/// Returns a value for each of `loads`, which are of one mapping and fit in one of its statements.
pub async fn fetch(
    wire: &mut MySqlConnection,
    plan: &Plan,
    loads: &[Load],
    max_size: usize,
) -> Result<Vec<Value>, Fault> {
    let statement = plan.statement(loads.len());
    let arguments = bind(plan, statement, loads).map_err(sqlx::Error::Encode)?;
    let mut owners = HashMap::with_capacity(loads.len());
    // The first load of each key collects its rows.
    let firsts: Vec<usize> = (loads.iter().enumerate())
        .map(|(index, load)| {
            let mut spelling = Spelling::new();
            (0..statement.key_columns).for_each(|at| spell(load.key.parameter(at), &mut spelling));
            *owners.entry(spelling).or_insert(index)
        })
        .collect();
    let mut values = vec![Value::new(loads[0].key.mapping.rows()); loads.len()];

    let metrics = loads[0].key.mapping.metrics;
    metrics.add(&QUERIES, 1);
    metrics.add(&LOADED_KEYS, loads.len() as u64);
    metrics.batch_size.observe(loads.len() as u64);
    let mut rows = sqlx::query_with(AssertSqlSafe(statement.text.clone()), arguments).fetch(wire);
    let (mut reader, mut size) = (None, 0);
    while let Some(row) = rows.try_next().await? {
        let reader = match &mut reader {
            Some(reader) => reader,
            None => reader.insert(Reader::new(&row, statement, plan)?),
        };
        // A row without an owner matched by its collation alone, and is another key's.
        if let Some(&owner) = reader.spelling(&row).and_then(|it| owners.get(&it)) {
            size += values[owner].push(&reader.layout, |index| cell(&row, index));
        }
        if size > max_size {
            return Err(Fault::TooLarge(max_size));
        }
    }
    for (index, first) in firsts.into_iter().enumerate() {
        if first != index {
            values[index] = values[first].clone();
        }
    }
    Ok(values)
}

fn bind(
    plan: &Plan,
    statement: &Statement,
    loads: &[Load],
) -> Result<MySqlArguments, sqlx::error::BoxDynError> {
    let mut arguments = MySqlArguments::default();
    arguments.reserve(statement.slots.len(), 16 * statement.slots.len());
    for &(key, index) in &statement.slots {
        // The last key fills the places that are left over.
        let value = loads[key.min(loads.len() - 1)].key.parameter(index);
        let parameter = &plan.parameters[index];
        // A key that predates a change of its column's type is bound as NULL, and finds nothing.
        match (parameter.binding, parameter.integer(value)) {
            (Binding::Binary, _) => arguments.add(value),
            (Binding::Integer, Some(large)) if large > i64::MAX.into() => {
                arguments.add(u64::try_from(large).ok())
            }
            (Binding::Integer, small) => arguments.add(small.and_then(|it| i64::try_from(it).ok())),
            _ => arguments.add(str::from_utf8(value).ok()),
        }?;
    }
    Ok(arguments)
}

fn spell(value: &[u8], spelling: &mut Spelling) {
    spelling.extend_from_slice(value);
    spelling.extend_from_slice(&(value.len() as u32).to_le_bytes());
}

/// Reads the rows of one result set, by its own column types: the schema may just have changed.
struct Reader {
    layout: Layout,
    key_columns: Vec<(usize, Kind)>,
    scratch: Vec<u8>,
}

impl Reader {
    fn new(row: &MySqlRow, statement: &Statement, plan: &Plan) -> Result<Self, Fault> {
        let (selected, keys) = (row.columns()).split_at(row.len() - statement.key_columns);
        Ok(Self {
            layout: layout(selected, &plan.hints)?,
            key_columns: (keys.iter().map(|it| (it.ordinal(), kind(it, None)))).collect(),
            scratch: Vec::new(),
        })
    }

    fn spelling(&mut self, row: &MySqlRow) -> Option<Spelling> {
        let mut spelling = Spelling::new();
        for &(index, kind) in &self.key_columns {
            self.scratch.clear();
            (kind.write_plain(cell(row, index)?, &mut self.scratch)).ok()?;
            spell(&self.scratch, &mut spelling);
        }
        Some(spelling)
    }
}

pub fn layout(columns: &[MySqlColumn], hints: &HashMap<String, Hint>) -> Result<Layout, Fault> {
    let named = (columns.iter()).map(|it| (it.name(), kind(it, hints.get(it.name()))));
    Layout::new(named).map_err(Fault::Mapping)
}

fn kind(column: &MySqlColumn, hint: Option<&Hint>) -> Kind {
    let info = column.type_info();
    let fraction = match hint {
        Some(&Hint::FractionDigits(digits)) => digits,
        _ => 0,
    };
    match info.name() {
        // sqlx gives TINYINT(1) this name whether or not it has a sign.
        "BOOLEAN" if <u8 as Type<MySql>>::compatible(info) => Kind::Unsigned,
        "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" => Kind::Signed,
        name if name == "YEAR" || name.ends_with(" UNSIGNED") => Kind::Unsigned,
        "BIT" => Kind::Bit,
        "FLOAT" | "DOUBLE" => Kind::Float,
        "DATE" => Kind::Date,
        "DATETIME" | "TIMESTAMP" => Kind::DateTime(fraction),
        "TIME" => Kind::Time(fraction),
        "JSON" => Kind::Json,
        "DECIMAL" | "SET" => Kind::Text,
        // The name calls text with a _bin collation binary; this looks at the character set.
        _ if !<str as Type<MySql>>::compatible(info) => Kind::Bytes,
        _ if hint == Some(&Hint::Json) => Kind::Json,
        _ => Kind::Text,
    }
}
