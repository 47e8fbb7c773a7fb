//! Rows that keep changing, and what a reader may see of them.
//!
//! A row's value is `<id>:<version>`. Its version only grows, and some versions are deletions.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use levee::sandbox::{Schema, Session, Value};

use crate::referee::{Promise, Referee};
use crate::stage::Stage;

pub const ROWS: usize = 300;
/// Each names a mapping of the same table, and its settings.
pub const KINDS: [(&str, &str); 3] = [
    ("item", "bloom = true"),
    ("hot", "local_cache = true"),
    (STRICT, "consistency = 'strict'"),
];
pub const STRICT: &str = "strict";
/// A mapping that takes a query for each key, and remembers no absent row.
pub const COSTLY: &str = "costly";

/// Slow enough that a key left stale is seldom mended by its row's next change.
const CHANGE_EVERY: Duration = Duration::from_millis(20);
/// How long the last changes may take to reach the cache.
const SETTLING: Duration = Duration::from_secs(5);

pub fn setup() -> String {
    let rows = Vec::from_iter((0..ROWS).map(|id| format!("({id}, 0)"))).join(", ");
    format!("CREATE TABLE items (id INT PRIMARY KEY, version INT); INSERT INTO items VALUES {rows}")
}

pub fn mappings() -> String {
    let mapping = |kind, selected, settings| {
        format!(
            "[[mapping]]\nkey = '{kind}:<id>'\nttl = '1h'\n{settings}\n\
             sql = \"SELECT {selected} FROM items WHERE id = :id\"\n"
        )
    };
    let kinds = KINDS.map(|(kind, settings)| mapping(kind, "CONCAT(id, ':', version)", settings));
    kinds.concat() + &mapping(COSTLY, "MAX(version)", "null_ttl = '0s'")
}

/// One row in four comes and goes. For the others, nil is always wrong.
fn is_deletion(id: usize, version: u64) -> bool {
    id % 4 == 3 && version % 2 == 1
}

pub struct Catalog {
    /// For each row, the last version that was sent to the database, and the last known to be in it.
    sent: Vec<AtomicU64>,
    committed: Vec<AtomicU64>,
    /// Held during a change, and to stop changes.
    changing: Mutex<()>,
}

impl Default for Catalog {
    fn default() -> Self {
        let zeros = || (0..ROWS).map(|_| AtomicU64::new(0)).collect();
        Self {
            sent: zeros(),
            committed: zeros(),
            changing: Mutex::default(),
        }
    }
}

impl Catalog {
    pub fn committed(&self, id: usize) -> u64 {
        self.committed[id].load(SeqCst)
    }

    /// Whether `value` is what the row has been at some version from `oldest` on.
    pub fn allows(&self, id: usize, oldest: u64, value: &Value) -> bool {
        let is_it = |version| match value {
            Value::Nil => is_deletion(id, version),
            Value::Bulk(bytes) => {
                !is_deletion(id, version) && *bytes == format!("{id}:{version}").as_bytes()
            }
            _ => false,
        };
        (oldest..=self.sent[id].load(SeqCst)).rev().any(is_it)
    }

    /// Changes rows as another application would: Levee learns of it from the binlog alone.
    pub fn keep_changing(&self, schema: &Schema, mut random: Rng, referee: &Referee) {
        let mut session = None;
        while !referee.is_over() {
            let id = random.usize(..ROWS);
            let changing = self.changing.lock().unwrap();
            let version = self.sent[id].fetch_add(1, SeqCst) + 1;
            // A change whose fate is unknown is repeated, so that in the end all are known.
            while !referee.is_over() && change(schema, &mut session, id, version).is_err() {
                sleep(CHANGE_EVERY);
            }
            self.committed[id].store(version, SeqCst);
            drop(changing);
            sleep(CHANGE_EVERY);
        }
    }

    /// Stops the changes, and reads every key through every proxy. That also warms the cache for
    /// the next fault.
    pub fn check_once_quiet(&self, stage: &Stage, referee: &Referee) -> Result<()> {
        let _quiet = self.changing.lock().unwrap();
        let deadline = Instant::now() + SETTLING;
        for proxy in &stage.proxies {
            let mut client = proxy.client()?;
            let keys = |(kind, _)| (0..ROWS).map(move |id| (id, format!("{kind}:{id}")));
            let mut unsettled = Vec::from_iter(KINDS.into_iter().flat_map(keys));
            referee.count(Promise::FreshOnceQuiet, unsettled.len());
            while !unsettled.is_empty() {
                let is_last_chance = Instant::now() > deadline;
                let gets = unsettled.iter().map(|(_, key)| ["GET", key]);
                let mut values = client.pipeline(gets)?.into_iter().map(|it| it.value());
                unsettled.retain(|(id, key)| {
                    let (value, version) = (values.next().unwrap(), self.committed(*id));
                    let is_stale = !self.allows(*id, version, &value);
                    if is_stale && is_last_chance {
                        let what = format!("{key} is {}, not version {version}", value.text());
                        referee.breach(Promise::FreshOnceQuiet, what);
                    }
                    is_stale && !is_last_chance
                });
                sleep(CHANGE_EVERY);
            }
        }
        Ok(())
    }
}

fn change(schema: &Schema, kept: &mut Option<Session>, id: usize, version: u64) -> Result<()> {
    let mut session = kept.take().map_or_else(|| schema.session(), Ok)?;
    session.run(&match is_deletion(id, version) {
        true => format!("DELETE FROM items WHERE id = {id}"),
        false => format!(
            "INSERT INTO items VALUES ({id}, {version}) ON DUPLICATE KEY UPDATE version = {version}"
        ),
    })?;
    *kept = Some(session);
    Ok(())
}
