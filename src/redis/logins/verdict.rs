//! What Redis's ACL lets one user read, as far as Levee can tell for sure.

use bytes::Bytes;

use crate::resp::reply;

/// The commands that Levee can answer without Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    Get,
    Mget,
    Getex,
}

impl Read {
    pub(super) const ALL: [Self; 3] = [Self::Get, Self::Mget, Self::Getex];

    pub(super) fn name(self) -> &'static str {
        ["GET", "MGET", "GETEX"][self as usize]
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|read| read.name().as_bytes().eq_ignore_ascii_case(name))
    }
}

/// A key, or with a trailing `*` a prefix. Any other pattern is left to Redis, and counts for nothing.
#[derive(Debug, PartialEq)]
pub(super) struct Pattern {
    fixed: Vec<u8>,
    is_prefix: bool,
    writable: bool,
}

#[derive(Debug)]
pub struct Verdict {
    pub(super) patterns: Vec<Pattern>,
    /// By [`Read`].
    pub(super) commands: [bool; 3],
}

impl Verdict {
    /// Reads the keys in a reply to ACL GETUSER. No command is allowed yet.
    pub(super) fn of_keys(user: &Bytes) -> Self {
        let keys = reply::field(user, "keys");
        let patterns = match reply::text(&keys) {
            // A selector pairs its own commands with its own keys, which a probe can't tell apart.
            _ if reply::elements(&reply::field(user, "selectors"))
                .next()
                .is_some() =>
            {
                Vec::new()
            }
            Some(rules) => rules
                .split(|&byte| byte == b' ')
                .filter_map(Pattern::of_rule)
                .collect(),
            // Redis 6.2 lists bare patterns.
            None => reply::elements(&keys)
                .filter_map(|pattern| Pattern::new(reply::text(&pattern)?, true))
                .collect(),
        };
        Self {
            patterns,
            commands: [false; 3],
        }
    }

    /// A key that the user has every right to that she has to any, to try commands on.
    pub(super) fn sample_key(&self) -> Option<Vec<u8>> {
        let pattern = self
            .patterns
            .iter()
            .max_by_key(|pattern| (pattern.writable, pattern.is_prefix))?;
        let suffix: &[u8] = if pattern.is_prefix {
            b"__levee:probe"
        } else {
            b""
        };
        Some([&pattern.fixed, suffix].concat())
    }

    #[inline]
    pub fn permits(&self, read: Read, key: &[u8]) -> bool {
        self.commands[read as usize]
            && self.patterns.iter().any(|pattern| {
                let matches = if pattern.is_prefix {
                    // The usual `~*` must not reach memcmp, which stalls on an empty vector's pointer.
                    pattern.fixed.is_empty() || key.starts_with(&pattern.fixed)
                } else {
                    key == pattern.fixed
                };
                matches && (pattern.writable || read != Read::Getex)
            })
    }
}

impl Pattern {
    fn of_rule(rule: &[u8]) -> Option<Self> {
        match rule {
            [b'~', pattern @ ..] => Self::new(pattern, true),
            [b'%', b'R', b'~', pattern @ ..] => Self::new(pattern, false),
            _ => None,
        }
    }

    fn new(pattern: &[u8], writable: bool) -> Option<Self> {
        let fixed = pattern.strip_suffix(b"*").unwrap_or(pattern);
        let is_plain = !fixed.iter().any(|byte| b"*?[\\".contains(byte));
        is_plain.then(|| Self {
            fixed: fixed.into(),
            is_prefix: fixed.len() < pattern.len(),
            writable,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resp::Protocol;
    use crate::resp::encode::{bulk, strings};

    fn verdict(keys: Bytes, selectors: &[&str]) -> Verdict {
        let user = Protocol::Resp2.map([("keys", keys), ("selectors", strings(selectors))]);
        Verdict {
            commands: [true, false, true],
            ..Verdict::of_keys(&user)
        }
    }

    #[test]
    fn only_what_is_sure_is_permitted() {
        let ann = verdict(bulk("~a:* %R~b:* %W~c:* ~d:1 ~e:[^1]*"), &[]);
        let may = |read, key: &str| ann.permits(read, key.as_bytes());
        assert!(
            may(Read::Get, "a:1")
                && may(Read::Get, "b:1")
                && may(Read::Get, "d:1")
                && may(Read::Getex, "a:1")
        );
        assert!(!may(Read::Get, "c:1") && !may(Read::Get, "d:10") && !may(Read::Get, "e:2"));
        assert!(!may(Read::Mget, "a:1") && !may(Read::Getex, "b:1"));
        assert!(verdict(strings(["*"]), &[]).permits(Read::Get, b"any"));
        assert!(!verdict(bulk("~*"), &["one"]).permits(Read::Get, b"any"));
    }
}
