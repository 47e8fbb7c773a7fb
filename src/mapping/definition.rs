//! One mapping, and the keys that belong to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::RwLock;

use super::changes::{self, OnChange};
use super::pattern::{Captures, Pattern};
use super::rules::{self, Rules};
use super::sql::TableName;
use super::tracing::fingerprint;
use super::{Consistency, Keeping, KeyType, Parameter, Plan, Rows, Settings, Sql};
use crate::metrics::MappingMetrics;

#[derive(Debug)]
pub struct Mapping {
    pub(super) index: usize,
    pub(super) pattern: Pattern,
    name: String,
    pub(super) rules: Vec<Rules>,
    sql: Sql,
    pub(super) changes: Vec<(TableName, OnChange)>,
    pub(super) fingerprint: String,
    rows: Rows,
    keeping: Keeping,
    null_ttl: Duration,
    null_value: Option<Bytes>,
    bloom: bool,
    consistency: Consistency,
    plan: RwLock<Option<Arc<Plan>>>,
    used: AtomicBool,
    paused: AtomicBool,
    pub metrics: &'static MappingMetrics,
}

/// What is wrong with a `[[mapping]]`, and in which of its settings.
#[derive(Debug)]
pub struct Invalid {
    pub setting: &'static str,
    pub message: String,
}

#[derive(Debug)]
pub enum Resolution<K = MappedKey> {
    Outside,
    Mapped(K),
    /// A pattern matches, but the database has not yet told the types of its columns.
    Unchecked,
}

/// A key that passed its mapping's validation.
#[derive(Clone, Debug)]
pub struct MappedKey {
    pub key: Bytes,
    pub mapping: Arc<Mapping>,
    pub(super) captures: Captures,
}

impl MappedKey {
    /// The value of the parameter at `index` in the pattern.
    pub fn parameter(&self, index: usize) -> &[u8] {
        &self.key[self.captures[index].clone()]
    }
}

impl Mapping {
    pub fn new(settings: Settings) -> Result<Self, Invalid> {
        let at = |setting| move |message| Invalid { setting, message };
        let keeping = Keeping::new(&settings)?;
        if settings.wait.is_some() {
            return Err(at("wait")(
                "this is for a mapping without sql; remove it".into(),
            ));
        }
        let fingerprint = fingerprint(&settings);
        let name = settings.key;
        let pattern = Pattern::parse(&name).map_err(at("key"))?;
        let sql =
            Sql::parse(&settings.sql.unwrap_or_default(), pattern.names()).map_err(at("sql"))?;
        let rules = rules::for_pattern(&pattern, settings.params)?;
        for (index, (name, rules)) in pattern.names().iter().zip(&rules).enumerate() {
            if sql.compared_columns(index).is_empty() && rules.declared_type().is_none() {
                return Err(at("sql")(untyped(name, "is not compared with a column")));
            }
        }
        if settings.rows == Rows::Many && settings.null_value.is_some() {
            let message = "with rows = \"many\", no rows give [] and never nil; remove this";
            return Err(at("null_value")(message.into()));
        }
        Ok(Self {
            metrics: MappingMetrics::named(&name),
            index: 0,
            pattern,
            name,
            rules,
            sql,
            changes: changes::parse(&settings.changes).map_err(at("changes"))?,
            fingerprint,
            rows: settings.rows,
            keeping,
            null_ttl: settings.null_ttl,
            null_value: settings.null_value.map(Bytes::from),
            bloom: settings.bloom,
            consistency: settings.consistency,
            plan: RwLock::default(),
            used: AtomicBool::new(false),
            paused: AtomicBool::new(false),
        })
    }

    /// The key pattern, as written.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its place in [`Mappings::all`](super::Mappings::all).
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn parameter_names(&self) -> &[String] {
        self.pattern.names()
    }

    pub fn sql(&self) -> &Sql {
        &self.sql
    }

    pub fn rows(&self) -> Rows {
        self.rows
    }

    /// False only for keys outside this mapping.
    #[inline]
    pub fn may_match(&self, key: &[u8]) -> bool {
        key.starts_with(self.pattern.prefix())
    }

    pub fn keeping(&self) -> &Keeping {
        &self.keeping
    }

    /// The expiry of a null marker, in whole milliseconds. Zero means that none is stored.
    pub fn null_ttl(&self) -> Duration {
        Duration::from_millis(self.null_ttl.as_millis() as u64)
    }

    /// What is sent instead of nil for an absent row.
    pub fn null_value(&self) -> Option<&Bytes> {
        self.null_value.as_ref()
    }

    pub fn bloom(&self) -> bool {
        self.bloom
    }

    pub fn is_strict(&self) -> bool {
        self.consistency == Consistency::Strict
    }

    /// What every key of the mapping begins with.
    pub fn prefix(&self) -> &[u8] {
        self.pattern.prefix()
    }

    /// Types the parameter at `index` by the columns that it is compared with, or else as declared.
    pub fn parameter(&self, index: usize, mut types: Vec<KeyType>) -> Result<Parameter, String> {
        let name = &self.parameter_names()[index];
        if types.is_empty() {
            let cause = "is compared with no integer, text, binary, decimal, date or time column";
            let declared = self.rules[index].declared_type();
            types.push(declared.ok_or_else(|| untyped(name, cause))?);
        }
        Parameter::new(types).ok_or_else(|| {
            format!(":{name} is compared with columns of unlike types; CAST it for all but one")
        })
    }

    pub fn plan(&self) -> Option<Arc<Plan>> {
        let plan = self.plan.read();
        plan.clone()
    }

    pub fn set_plan(&self, plan: Plan) {
        *self.plan.write() = Some(Arc::new(plan));
    }

    /// Whether a key has relied on the plan since the last call, so that it is worth checking.
    pub fn take_used(&self) -> bool {
        self.used.swap(false, Ordering::Relaxed)
    }

    /// Whether an operator has stopped its loads.
    pub fn is_paused(&self) -> bool {
        self.paused.load(Ordering::Relaxed)
    }

    pub fn set_paused(&self, paused: bool) {
        self.paused.store(paused, Ordering::Relaxed);
    }

    /// For two versions of a mapping. The SQL's layout and its keywords' case don't count.
    pub fn gives_same_values_as(&self, other: &Self) -> bool {
        self.rows == other.rows && self.sql.untyped().text == other.sql.untyped().text
    }

    pub(super) fn examine(&self, key: &[u8]) -> Resolution<Captures> {
        let Some(captures) = self.pattern.captures(key) else {
            return Resolution::Outside;
        };
        let values = || captures.iter().map(|range| &key[range.clone()]);
        if !rules::accept_all(&self.rules, key, &captures) {
            return Resolution::Outside;
        }
        // Read first, so that workers do not fight over the cache line.
        if !self.used.load(Ordering::Relaxed) {
            self.used.store(true, Ordering::Relaxed);
        }
        match &*self.plan.read() {
            None => Resolution::Unchecked,
            Some(plan) if plan.accepts(values()) => Resolution::Mapped(captures),
            Some(_) => Resolution::Outside,
        }
    }
}

fn untyped(name: &str, cause: &str) -> String {
    format!(
        ":{name} {cause}, so its type is unknown; add params.{name}.type = \"integer\", \
         \"text\" or \"binary\" to the mapping"
    )
}
