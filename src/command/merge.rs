//! Makes one reply of the replies from several nodes.

use bytes::Bytes;

use crate::resp::{encode, reply};

/// Except with `AnySuccess`, an error from one node is the whole reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    First,
    AnySuccess,
    /// Integers, or arrays position by position.
    Sum,
    Least,
    Concatenate,
}

impl Merge {
    /// There must be at least one reply.
    pub fn apply(self, replies: &[Bytes]) -> Bytes {
        let decisive = |reply: &&Bytes| reply::is_error(reply) != (self == Self::AnySuccess);
        if let Some(reply) = replies.iter().find(decisive) {
            return reply.clone();
        }
        let first = replies[0].clone();
        let rest = replies[1..].iter();
        match self {
            Self::First => first,
            // The node that runs the script has more to say than those that are idle.
            Self::AnySuccess => rest
                .rev()
                .find(|reply| !reply::has_code(reply, "NOTBUSY"))
                .map_or(first, Bytes::clone),
            Self::Sum => rest.fold(first, |a, b| combine(&a, b, i64::saturating_add)),
            Self::Least => rest.fold(first, |a, b| combine(&a, b, i64::min)),
            Self::Concatenate => {
                let elements: Vec<_> = replies.iter().flat_map(reply::elements).collect();
                encode::aggregate(first[0], &elements)
            }
        }
    }
}

fn combine(a: &Bytes, b: &Bytes, operation: fn(i64, i64) -> i64) -> Bytes {
    if let (Some(a), Some(b)) = (reply::integer(a), reply::integer(b)) {
        return encode::integer(operation(a, b));
    }
    let pairs = reply::elements(a).zip(reply::elements(b));
    let elements: Vec<_> = pairs.map(|(a, b)| combine(&a, &b, operation)).collect();
    if elements.is_empty() {
        a.clone()
    } else {
        encode::aggregate(a[0], &elements)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(merge: Merge, replies: &[&'static str]) -> Bytes {
        merge.apply(&replies.iter().map(|&r| Bytes::from(r)).collect::<Vec<_>>())
    }

    #[test]
    fn numbers_combine_by_position() {
        let counts = ["*2\r\n+a\r\n:1\r\n", "*2\r\n+a\r\n:2\r\n"];
        assert_eq!(merged(Merge::Sum, &counts), "*2\r\n+a\r\n:3\r\n");
        assert_eq!(merged(Merge::Least, &counts), counts[0]);
    }

    #[test]
    fn one_error_is_the_reply_unless_any_success_will_do() {
        let replies = ["-NOTBUSY no\r\n", "+OK\r\n"];
        assert_eq!(merged(Merge::First, &replies), replies[0]);
        assert_eq!(merged(Merge::AnySuccess, &replies), replies[1]);
        let errors = ["-NOTBUSY no\r\n", "-UNKILLABLE no\r\n", "-NOTBUSY no\r\n"];
        assert_eq!(merged(Merge::AnySuccess, &errors), errors[1]);
    }
}
