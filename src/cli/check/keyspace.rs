//! Keys that Redis already holds under the mappings' patterns, and that Levee would not have written.

use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;
use futures_util::future::try_join_all;

use super::report::Report;
use crate::cli::common::counted;
use crate::command::Slot;
use crate::mapping::{MappedKey, Mappings, Resolution};
use crate::redis::{Address, Pool, Scan};
use crate::resp::{Batch, reply};
use crate::text::readable;

/// About 200,000 keys of each node, which keeps the check to seconds on a full one.
const MOST_PAGES: usize = 200;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Oddity {
    OtherType(String),
    NoExpiry,
}

/// By the mapping's name: how many keys are odd in this way, and one of them.
type Tally = BTreeMap<(String, Oddity), (usize, Bytes)>;

pub async fn check(mappings: &Mappings, pool: &Rc<Pool>, nodes: &[&Address], report: &mut Report) {
    let mut tally = Tally::new();
    for node in nodes {
        match scan(mappings, pool, node, &mut tally).await {
            Ok(true) => {}
            Ok(false) => report.ok(
                "redis",
                format!("{node} is large, so only a sample of its keys was read"),
            ),
            Err(error) => {
                let cause = reply::string(&error);
                let message = format!("the keys of {node} are unchecked: {cause}");
                report.warning("redis", message);
            }
        }
    }
    for ((mapping, oddity), (count, example)) in tally {
        let found = |what| {
            let (keys, example) = (counted(count, "key"), readable(&example));
            format!("Redis holds {keys} {what} under this pattern, such as {example}")
        };
        match oddity {
            Oddity::OtherType(kind) => report.problem(&mapping, format!(
                "{}. Such a key is never loaded, and a change to its row may delete it; choose \
                 another pattern, or keep these keys out with params",
                found(format!("of the type {kind}"))
            )),
            Oddity::NoExpiry => report.warning(&mapping, format!(
                "{}. Levee serves them in place of their rows; delete them if they are copies of \
                 rows, and choose another pattern if they are not",
                found("with no expiry".into())
            )),
        }
    }
}

/// Whether it got to the end.
async fn scan(
    mappings: &Mappings,
    pool: &Rc<Pool>,
    node: &Address,
    tally: &mut Tally,
) -> Result<bool, Bytes> {
    let mut scan = Scan::new(pool, node, b"", b"").of_any_type();
    for _ in 0..MOST_PAGES {
        let Some(names) = scan.next_page().await? else {
            return Ok(true);
        };
        let keys = Vec::from_iter(
            names
                .iter()
                .filter_map(|name| match mappings.resolve(name) {
                    Resolution::Mapped(key) => Some(key),
                    _ => None,
                }),
        );
        let oddities = try_join_all(keys.iter().map(|key| oddity(pool, key))).await?;
        for (key, oddity) in keys.into_iter().zip(oddities) {
            if let Some(oddity) = oddity {
                let entry = tally.entry((key.mapping.name().into(), oddity));
                entry.or_insert((0, key.key)).0 += 1;
            }
        }
    }
    Ok(false)
}

async fn oddity(pool: &Pool, key: &MappedKey) -> Result<Option<Oddity>, Bytes> {
    let ask = async |name: &[u8]| {
        let command = Batch::command([name, &key.key]);
        reply::checked(pool.call(Slot::of(&key.key), &command).await)
    };
    let (kind, left) = tokio::try_join!(ask(b"TYPE"), ask(b"PTTL"))?;
    let should_expire = key.mapping.keeping().ttl.is_some();
    Ok(match &*reply::string(&kind) {
        "string" if should_expire && reply::integer(&left) == Some(-1) => Some(Oddity::NoExpiry),
        "string" | "none" => None,
        other => Some(Oddity::OtherType(other.into())),
    })
}
