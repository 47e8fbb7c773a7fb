//! A list in Redis to which one client pushes serial numbers, so that it shows each write's fate.
//!
//! A failover or a flush may lose acknowledged writes, as in Redis itself. A write that failed
//! with an unknown outcome may land late. Nothing excuses one that lands twice.

use std::collections::{HashMap, HashSet};

use levee::sandbox::{Reply, Value};

use crate::referee::{Promise, Referee};

/// The hash tags of ledgers. They are spread over all primaries, and are the slots that move.
pub const TAGS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
/// A full ledger is replaced, so that reading one stays cheap.
const LONGEST: usize = 60;

enum Fate {
    /// With the list's length after it, and the era throughout which it ran.
    Acknowledged(usize, Option<u64>),
    Unknown,
    Refused,
}

pub struct Ledger {
    pub key: String,
    writes: HashMap<u64, Fate>,
}

impl Ledger {
    pub fn new(tag: &str, first_serial: u64) -> Self {
        Self {
            key: format!("ledger:{{{tag}}}:{first_serial}"),
            writes: HashMap::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.writes.len() >= LONGEST
    }

    /// Notes the reply to a push, if one came. False if no push can have that reply.
    pub fn note_write(&mut self, serial: u64, reply: Option<&Reply>, era: Option<u64>) -> bool {
        let fate = match reply.map(Reply::value) {
            Some(Value::Integer(length @ 1..)) => Fate::Acknowledged(length as usize, era),
            Some(Value::Error(text)) if !text.contains("may or may not have run") => Fate::Refused,
            Some(Value::Error(_)) | None => Fate::Unknown,
            Some(_) => return false,
        };
        self.writes.insert(serial, fate);
        true
    }

    /// Checks the list, read throughout `era`, against the writes that were sent before the read.
    pub fn check(&self, list: &Value, era: Option<u64>, referee: &Referee) -> Result<(), String> {
        let Value::Array(items) = list else {
            return Err("it is no list".into());
        };
        let serials: Option<Vec<u64>> = items.iter().map(|it| it.text().parse().ok()).collect();
        let serials = serials.ok_or("it holds something else than serials")?;
        let is_unique = HashSet::<_>::from_iter(&serials).len() == serials.len();
        referee.check(Promise::WriteOnce, is_unique, || {
            format!("{} holds {serials:?}", self.key)
        });

        let mut latest = 0;
        for serial in &serials {
            match self.writes.get(serial) {
                None => return Err(format!("{serial} was not sent to it before the read")),
                Some(Fate::Refused) => return Err(format!("{serial} ran, though it was refused")),
                Some(Fate::Unknown) => {}
                Some(Fate::Acknowledged(..)) if *serial < latest => {
                    return Err(format!("{serial} ran after {latest}"));
                }
                Some(Fate::Acknowledged(..)) => latest = *serial,
            }
        }
        for (serial, fate) in &self.writes {
            if let Fate::Acknowledged(length, written @ Some(_)) = *fate
                && written == era
                && serials.get(length - 1) != Some(serial)
            {
                return Err(format!("{serial} was acknowledged as entry {length}"));
            }
        }
        Ok(())
    }
}
