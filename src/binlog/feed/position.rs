//! A point in the database's history, which means the same on a primary and on its replicas.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::values;

/// The text of a position that covers nothing.
const START: &str = "start";

/// MySQL's GTID set or MariaDB's GTID state. Its text is the server's, without white space.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// MySQL's transaction numbers: in order, apart, and never none.
    sets: BTreeMap<Origin, Vec<Range<u64>>>,
    /// For each of MariaDB's domains, the last sequence number and the server that gave it.
    domains: BTreeMap<u32, (u64, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin {
    pub uuid: u128,
    /// Empty for untagged transactions.
    pub tag: String,
}

/// The name of one transaction.
#[derive(Clone, Debug)]
pub(super) enum Gtid {
    MySql(Origin, u64),
    MariaDb {
        domain: u32,
        server: u32,
        sequence: u64,
    },
}

impl Position {
    /// Whether every transaction up to `other` is also one up to this.
    pub fn covers(&self, other: &Self) -> bool {
        let holds = |(origin, ranges): (_, &Vec<Range<u64>>)| {
            let own = self.sets.get(origin).map_or(&[][..], Vec::as_slice);
            ranges.iter().all(|wanted| {
                let at = own.partition_point(|it| it.end < wanted.end);
                own.get(at).is_some_and(|it| it.start <= wanted.start)
            })
        };
        let has_passed = |(domain, last)| self.domains.get(domain) >= Some(last);
        other.sets.iter().all(holds) && other.domains.iter().all(has_passed)
    }

    /// What both cover.
    pub fn meet(&self, other: &Self) -> Self {
        let mut both = Self::default();
        for (origin, ranges) in &self.sets {
            for a in ranges {
                for b in other.sets.get(origin).into_iter().flatten() {
                    both.add_range(origin, a.start.max(b.start)..a.end.min(b.end));
                }
            }
        }
        for (domain, last) in &self.domains {
            let earlier = other.domains.get(domain).map(|it| (*domain, *it.min(last)));
            both.domains.extend(earlier);
        }
        both
    }

    /// What either covers.
    pub fn join(&self, other: &Self) -> Self {
        let mut either = self.clone();
        for (origin, ranges) in &other.sets {
            (ranges.iter()).for_each(|range| either.add_range(origin, range.clone()));
        }
        for (&domain, &last) in &other.domains {
            either.advance(domain, last);
        }
        either
    }

    pub(super) fn add(&mut self, gtid: &Gtid) {
        match *gtid {
            Gtid::MySql(ref origin, number) => self.add_range(origin, number..number + 1),
            Gtid::MariaDb {
                domain,
                server,
                sequence,
            } => self.advance(domain, (sequence, server)),
        }
    }

    /// Whether `gtid` cannot follow this position, because its domain has counted past it.
    pub(super) fn has_passed(&self, gtid: &Gtid) -> bool {
        matches!(*gtid, Gtid::MariaDb { domain, server, sequence }
            if self.domains.get(&domain) >= Some(&(sequence, server)))
    }

    pub(super) fn add_range(&mut self, origin: &Origin, mut new: Range<u64>) {
        if new.is_empty() {
            return;
        }
        let ranges = self.sets.entry(origin.clone()).or_default();
        let first = ranges.partition_point(|it| it.end < new.start);
        let end = ranges.partition_point(|it| it.start <= new.end);
        for touched in ranges.drain(first..end) {
            new = new.start.min(touched.start)..new.end.max(touched.end);
        }
        ranges.insert(first, new);
    }

    fn advance(&mut self, domain: u32, last: (u64, u32)) {
        let own = self.domains.entry(domain).or_default();
        *own = last.max(*own);
    }

    pub(super) fn sets(&self) -> impl Iterator<Item = (&Origin, &Vec<Range<u64>>)> {
        self.sets.iter()
    }

    /// The text for a server, which is empty at the start.
    pub(super) fn native(&self) -> String {
        let sets = self.sets.iter().map(|(Origin { uuid, tag }, ranges)| {
            let mut text = values::uuid(uuid.to_be_bytes());
            text.extend((!tag.is_empty()).then(|| format!(":{tag}")));
            text.extend(ranges.iter().map(|range| match range.end - 1 {
                last if last == range.start => format!(":{last}"),
                last => format!(":{}-{last}", range.start),
            }));
            text
        });
        let domains = (self.domains.iter())
            .map(|(domain, (sequence, server))| format!("{domain}-{server}-{sequence}"));
        sets.chain(domains).collect::<Vec<_>>().join(",")
    }

    /// Adds `0-1-42`, or `uuid:1-5:7:tag:1-3`.
    fn read(&mut self, item: &str) -> Option<()> {
        let Some((uuid, rest)) = item.split_once(':') else {
            let [domain, server, sequence] = item.split('-').collect::<Vec<_>>()[..] else {
                return None;
            };
            let last = (sequence.parse().ok()?, server.parse().ok()?);
            self.advance(domain.parse().ok()?, last);
            return Some(());
        };
        let digits = Some(uuid.replace('-', "")).filter(|it| it.len() == 32)?;
        let uuid = u128::from_str_radix(&digits, 16).ok()?;
        let mut origin = Origin {
            uuid,
            tag: String::new(),
        };
        for part in rest.split(':') {
            if part.starts_with(|c: char| c.is_ascii_digit()) {
                let (first, last) = part.split_once('-').unwrap_or((part, part));
                let end = last.parse::<u64>().ok()?.checked_add(1)?;
                self.add_range(&origin, first.parse().ok()?..end);
            } else {
                let is_tag = part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                origin.tag = (is_tag && !part.is_empty()).then(|| part.into())?;
            }
        }
        Some(())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.native() {
            "" => f.write_str(START),
            text => f.write_str(text),
        }
    }
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut position = Self::default();
        let items = text.split(',').map(str::trim);
        for item in items.filter(|item| !["", START].contains(item)) {
            (position.read(item)).ok_or_else(|| format!("{item:?} is not a GTID position"))?;
        }
        Ok(position)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const UUID: &str = "0e11fa47-71ca-11e1-9e33-c80aa9429562";

    fn position(text: &str) -> Position {
        text.replace('U', UUID).parse().unwrap()
    }

    #[test]
    fn has_one_text_for_each_meaning() {
        for (written, printed) in [
            ("", "start"),
            ("1-2-7, 0-1-5", "0-1-5,1-2-7"),
            ("U:7:1-3:4-5,\nU:9", "U:1-5:7:9"),
            ("U:1-2:blue:4", "U:1-2,U:blue:4"),
        ] {
            assert_eq!(position(written).to_string(), printed.replace('U', UUID));
            assert_eq!(position(written), position(printed));
        }
        for wrong in ["0-1", "x:1", "0-1-x", &format!("{UUID}:a'b:1")] {
            assert!(wrong.parse::<Position>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn domains_count_apart_and_outlive_their_servers() {
        let (a, b) = (position("0-1-5,1-1-9"), position("0-2-6"));
        assert!(!a.covers(&b) && !b.covers(&a) && b.covers(&position("0-1-5")));
        assert_eq!(a.meet(&b), position("0-1-5"));
        assert_eq!(a.join(&b), position("0-2-6,1-1-9"));
        assert!(!a.covers(&position("U:1")) && a.covers(&Position::default()));
    }

    proptest! {
        #[test]
        fn sets_behave_like_sets(a: u16, b: u16) {
            let of = |bits: u16| {
                let numbers = (0..16).map(|it| it * 7 % 16).filter(|it| bits >> it & 1 == 1);
                position(&numbers.map(|it| format!("U:{},", it + 1)).collect::<String>())
            };
            prop_assert_eq!(of(a).meet(&of(b)), of(a & b));
            prop_assert_eq!(of(a).join(&of(b)), of(a | b));
            prop_assert_eq!(of(a).covers(&of(b)), a & b == b);
            prop_assert!(of(a).covers(&of(a & b)));
        }
    }
}
