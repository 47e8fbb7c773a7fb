//! Finds a command's keys from the specifications in Redis's `COMMAND` reply.

use std::ops::Range;

use bytes::Bytes;

use crate::resp::{Request, reply};

/// An argument that names a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub index: usize,
    pub written: bool,
}

#[derive(Clone, Debug)]
pub(super) struct KeySpec {
    begin: Begin,
    extent: Extent,
    step: usize,
    written: bool,
}

#[derive(Clone, Debug)]
enum Begin {
    At(usize),
    /// After a keyword, sought from an index onward; from a negative one, backward from the end.
    After(String, i64),
}

#[derive(Clone, Copy, Debug)]
enum Extent {
    /// Up to an offset from the beginning or, when negative, from the command's end.
    Through(i64),
    /// The first of this many equal shares of the remaining arguments.
    Share(usize),
    /// An argument holds the number of keys. Both offsets count from the beginning.
    Counted { count_at: usize, first_at: usize },
}

impl KeySpec {
    /// The first, last and step that every Redis version gives.
    pub fn legacy(first: i64, last: i64, step: i64, written: bool) -> Option<Self> {
        (first > 0).then(|| Self {
            step: step.max(1) as usize,
            ..Self::new(
                Begin::At(first as usize),
                Extent::Through(if last < 0 { last } else { last - first }),
                written,
            )
        })
    }

    fn new(begin: Begin, extent: Extent, written: bool) -> Self {
        Self {
            begin,
            extent,
            step: 1,
            written,
        }
    }

    /// One of the key specifications that Redis 7 added; `None` if it says "unknown".
    pub fn parse(spec: &Bytes, command_writes: bool) -> Option<Self> {
        let search = reply::field(&reply::field(spec, "begin_search"), "spec");
        let find = reply::field(&reply::field(spec, "find_keys"), "spec");
        let number = |map: &Bytes, name: &str| reply::integer(&reply::field(map, name));
        let begin = match number(&search, "index") {
            Some(index) => Begin::At(index as usize),
            None => Begin::After(
                reply::string(&reply::field(&search, "keyword")),
                number(&search, "startfrom")?,
            ),
        };
        let extent = match (number(&find, "lastkey"), number(&find, "limit")) {
            (Some(-1), Some(shares @ 2..)) => Extent::Share(shares as usize),
            (Some(last), _) => Extent::Through(last),
            (None, _) => Extent::Counted {
                count_at: number(&find, "keynumidx")? as usize,
                first_at: number(&find, "firstkey")? as usize,
            },
        };
        let changes = reply::elements(&reply::field(spec, "flags"))
            .any(|flag| matches!(reply::text(&flag), Some(b"RW" | b"OW" | b"RM")));
        Some(Self {
            step: number(&find, "keystep")?.max(1) as usize,
            ..Self::new(begin, extent, changes && command_writes)
        })
    }

    /// Keys that `COMMAND` leaves out: SORT's destination always, and in Redis 6.2 all that move.
    pub fn unlisted(name: &str, has_specs: bool, written: bool) -> Vec<Self> {
        let after =
            |word: &str, from, extent| Self::new(Begin::After(word.into(), from), extent, written);
        let counted = |at, written| {
            let extent = Extent::Counted {
                count_at: 0,
                first_at: 1,
            };
            Self::new(Begin::At(at), extent, written)
        };
        let one = Extent::Through(0);
        match name {
            "sort" => vec![after("STORE", -2, one)],
            _ if has_specs => vec![],
            "eval" | "evalsha" => vec![counted(2, true)],
            "zunionstore" | "zinterstore" | "zdiffstore" => vec![counted(2, false)],
            "zunion" | "zinter" | "zdiff" => vec![counted(1, false)],
            "xread" => vec![after("STREAMS", 1, Extent::Share(2))],
            "xreadgroup" => vec![after("STREAMS", 4, Extent::Share(2))],
            "georadius" | "georadiusbymember" => {
                vec![after("STORE", 5, one), after("STOREDIST", 5, one)]
            }
            "memory" => vec![after("USAGE", 1, one)],
            "stralgo" => vec![after("KEYS", 2, Extent::Through(1))],
            "migrate" => vec![
                Self::new(Begin::At(3), one, true),
                after("KEYS", -2, Extent::Through(-1)),
            ],
            _ => vec![],
        }
    }

    /// The key of a specification that has just one, at a fixed place.
    pub fn fixed_key(&self) -> Option<Key> {
        match (&self.begin, self.extent) {
            (&Begin::At(index), Extent::Through(0)) => Some(Key {
                index,
                written: self.written,
            }),
            _ => None,
        }
    }

    /// A malformed command yields no keys or fewer; Redis then refuses it in its own words.
    #[inline]
    pub fn keys(&self, request: &Request) -> impl Iterator<Item = Key> {
        let Range { mut start, end } = self.range(request).unwrap_or_default();
        let end = end.min(request.count());
        std::iter::from_fn(move || {
            let index = start;
            start += self.step;
            (index < end).then_some(Key {
                index,
                written: self.written,
            })
        })
    }

    #[inline]
    fn range(&self, request: &Request) -> Option<Range<usize>> {
        let count = request.count();
        let from_end = |offset: i64| count.checked_add_signed(offset as isize);
        let begin = match self.begin {
            Begin::At(index) => index,
            Begin::After(ref word, from @ 0..) => {
                (from as usize..count).find(|&at| request.is(at, word))? + 1
            }
            Begin::After(ref word, from) => {
                (2..=from_end(from)?).rfind(|&at| request.is(at, word))? + 1
            }
        };
        Some(match self.extent {
            Extent::Through(last @ 0..) => begin..begin + last as usize + 1,
            Extent::Through(last) => begin..from_end(last)? + 1,
            Extent::Share(shares) => begin..begin + count.checked_sub(begin)? / shares,
            Extent::Counted { count_at, first_at } => {
                let keys = usize::try_from(request.integer(begin + count_at)?).ok();
                let first = begin + first_at;
                first..first + keys.filter(|&keys| keys < count)? * self.step
            }
        })
    }
}
