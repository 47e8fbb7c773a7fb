//! Decides whether two replies agree.

use std::collections::BTreeSet;
use std::mem::discriminant;

use super::words::Word;
use crate::support::{Reply, Value};

#[derive(Debug, PartialEq)]
pub enum Answer {
    Reply(Reply),
    /// The keys from a whole SCAN.
    Keys(BTreeSet<String>),
    Closed,
}

/// All but `Exact` are for what Redis itself leaves open. Errors are always exact.
#[derive(Default)]
pub enum Comparison {
    #[default]
    Exact,
    Unordered,
    /// Integers may differ by this much.
    Near(u64),
    /// The values of these fields may differ.
    Except(Vec<Word>),
    /// The same types and numbers of elements.
    Shape,
    /// The same outermost type.
    Type,
}

impl Comparison {
    pub fn accepts(&self, redis: &Answer, levee: &Answer) -> bool {
        match (redis, levee) {
            _ if redis == levee => true,
            (Answer::Reply(redis), Answer::Reply(levee)) if !redis.is_error() => {
                let same_type = redis.bytes()[0] == levee.bytes()[0];
                same_type && self.allows(&redis.value(), &levee.value())
            }
            _ => false,
        }
    }

    fn allows(&self, redis: &Value, levee: &Value) -> bool {
        if discriminant(redis) != discriminant(levee) {
            return false;
        }
        match (self, elements(redis).zip(elements(levee))) {
            (Self::Exact, _) => false,
            (Self::Type, _) => true,
            (Self::Unordered, _) => sorted(redis) == sorted(levee),
            (_, Some((redis, levee))) => {
                let agrees = |at: usize| {
                    let field = at.checked_sub(1).map(|before| redis[before]);
                    field.is_some_and(|field| self.excepts(field))
                        || self.allows(redis[at], levee[at])
                };
                redis.len() == levee.len() && (0..redis.len()).all(agrees)
            }
            _ if redis == levee => true,
            (Self::Near(gap), _) => {
                let numbers = redis.integer().zip(levee.integer());
                // A negative time to live is a code, not an amount.
                numbers.is_some_and(|(a, b)| a.min(b) >= 0 && a.abs_diff(b) <= *gap)
            }
            (Self::Shape, _) => !matches!(redis, Value::Error(_)),
            (Self::Except(_), _) => false,
        }
    }

    fn excepts(&self, field: &Value) -> bool {
        matches!(self, Self::Except(fields) if fields.contains(&field.text().into()))
    }
}

fn elements(value: &Value) -> Option<Vec<&Value>> {
    match value {
        Value::Array(items) | Value::Set(items) | Value::Push(items) => {
            Some(items.iter().collect())
        }
        Value::Map(pairs) => Some(pairs.iter().flat_map(|(a, b)| [a, b]).collect()),
        _ => None,
    }
}

fn sorted(value: &Value) -> Value {
    let Some(elements) = elements(value) else {
        return value.clone();
    };
    let mut elements = Vec::from_iter(elements.into_iter().map(sorted));
    elements.sort();
    Value::Array(elements)
}

#[test]
fn a_comparison_allows_only_what_it_names() {
    let list = |numbers: &[i64]| Value::Array(numbers.iter().map(|&n| Value::Integer(n)).collect());
    let others: [&[i64]; 5] = [&[9, 1], &[1, 10], &[1, 50], &[-1, 9], &[1, 9, 9]];
    let verdicts = |rule: Comparison| others.map(|other| rule.allows(&list(&[1, 9]), &list(other)));
    let except = Comparison::Except(vec![b"1".into()]);
    assert_eq!(verdicts(Comparison::Exact), [false; 5]);
    assert_eq!(
        verdicts(Comparison::Unordered),
        [true, false, false, false, false]
    );
    assert_eq!(
        verdicts(Comparison::Near(2)),
        [false, true, false, false, false]
    );
    assert_eq!(verdicts(except), [false, true, true, false, false]);
    assert_eq!(verdicts(Comparison::Shape), [true, true, true, true, false]);
}
