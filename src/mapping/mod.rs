//! Mappings: key patterns, the analysis of their SQL, and the encoding of rows. No I/O.
//!
//! A [`Mapping`] is built from its settings alone. What only the database knows, such as the types
//! of the key columns, arrives later as a [`Plan`], and is replaced when the schema changes.

mod cell;
mod changes;
mod definition;
mod diagnosis;
mod guard;
mod keeping;
mod key_type;
mod pattern;
mod plan;
mod prefixes;
mod rules;
mod set;
mod settings;
mod sql;
#[cfg(test)]
mod tests;
mod tracing;
mod value;

pub use cell::{Kind, big_endian, little_endian};
pub use changes::OnChange;
pub use definition::{Invalid, MappedKey, Mapping, Resolution};
pub use diagnosis::Overlap;
pub use guard::Guard;
pub use keeping::{Keeping, Ttl};
pub use key_type::{Binding, Charset, KeyType};
pub use pattern::Pattern;
pub use plan::{Hint, MAX_BATCH, Parameter, Plan};
pub use set::Mappings;
pub use settings::{Consistency, Rows, Settings};
pub use sql::{HasColumn, KeyQuery, Link, Source, Sql, Statement, TableName, TableUse};
pub use value::{Layout, Value};

/// Keys that begin with this are Levee's own, and belong to no mapping.
pub const RESERVED_PREFIX: &str = "__levee:";
