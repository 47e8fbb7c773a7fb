//! One rule: when rows of a table change in this way, these keys of that mapping go.

use std::sync::Arc;

use crate::mapping::{Binding, KeyQuery};
use crate::mysql::Declared;

#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    pub mapping: usize,
    pub on: Trigger,
    /// The columns whose old and new values the action takes.
    pub columns: Vec<String>,
    /// Those of them for which any spelling will do that is equal under the collation.
    pub collated: Vec<String>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    Any,
    Delete,
    /// An update that changes one of these columns.
    Update(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The values are the key's parameters.
    Keys,
    Query(Arc<KeyQuery>),
    /// With what to say after the table's name.
    Sweep(&'static str),
}

impl Watch {
    pub fn new(mapping: usize, columns: Vec<String>, action: Action) -> Self {
        Self {
            mapping,
            on: Trigger::Any,
            columns,
            collated: Vec::new(),
            action,
        }
    }

    pub fn sweep(mapping: usize, reason: &'static str) -> Self {
        Self::new(mapping, Vec::new(), Action::Sweep(reason))
    }
}

/// What it says of their spellings that two columns are equal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// They may differ in case, accents or trailing spaces.
    Collated,
    /// The server converts one of them to compare it.
    Unlike,
}

impl Likeness {
    pub fn of(a: &Declared, b: &Declared) -> Self {
        let binding = |column: &Declared| Some(column.key_type()?.binding());
        let Some(binding) = binding(a).filter(|it| Some(*it) == binding(b)) else {
            return Self::Unlike;
        };
        let is_char = |column: &Declared| column.definition.starts_with("char(");
        // Most binary collations ignore trailing spaces, which only a CHAR never has.
        let compares_bytes = a.collation.ends_with("_nopad_bin")
            || a.collation.ends_with("_0900_bin")
            || a.collation.ends_with("_bin") && is_char(a) && is_char(b);
        match binding {
            Binding::Formatted if a.definition != b.definition => Self::Unlike,
            Binding::Text if a.collation != b.collation => Self::Unlike,
            Binding::Text if !compares_bytes => Self::Collated,
            _ => Self::Same,
        }
    }
}
