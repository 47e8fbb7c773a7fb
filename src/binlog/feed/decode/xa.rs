//! XA transactions, whose rows are logged at PREPARE and become readable at a later COMMIT.

use std::collections::HashMap;

use super::super::found::Found;

/// The most keys that all prepared transactions may hold; more become sweeps.
const MOST_KEYS: usize = 200_000;
/// A server holds locks for each, so it has far fewer. One that is forgotten sweeps at its commit.
const MOST_TRANSACTIONS: usize = 100_000;

#[derive(Default)]
pub struct Prepared {
    by_name: HashMap<String, Found>,
    size: usize,
}

impl Prepared {
    /// Keeps a transaction that is still being read within what is left.
    pub fn limit(&self, found: &mut Found) {
        if self.size + found.size() > MOST_KEYS {
            found.collapse("an XA transaction changed too many rows to remember");
        }
    }

    pub fn insert(&mut self, name: String, found: Found) {
        self.remove(&name);
        if self.by_name.len() < MOST_TRANSACTIONS {
            self.size += found.size();
            self.by_name.insert(name, found);
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Found> {
        let found = self.by_name.remove(name)?;
        self.size -= found.size();
        Some(found)
    }
}

/// The hex digits of a name such as `x'61',x'62',1`, as `XA RECOVER` joins its two parts.
pub fn digits(name: &str) -> String {
    name.split('\'').skip(1).step_by(2).collect()
}
