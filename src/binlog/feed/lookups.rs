//! Asking the server for the keys that a changed row does not spell itself.

use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;

use super::FeedError;
use super::catalog::is_named;
use super::found::Found;
use super::link::Link;
use super::values::key;
use crate::mapping::{Mapping, Mappings};
use crate::mysql::{Fault, text, within};

/// Queries that share one round trip, and one `mysql.timeout`.
const QUERIES_PER_TRIP: usize = 64;
/// Past this many keys in one group, a sweep is cheaper than holding them.
const MOST_KEYS: usize = 200_000;

/// Turns the look-ups and the suspects of `found` into keys and sweeps.
pub async fn resolve(
    link: &mut Link,
    mappings: &Mappings,
    found: &mut Found,
) -> Result<(), FeedError> {
    if let Some(reason) = indirect_write(link, found).await? {
        (0..mappings.all().len()).for_each(|mapping| found.sweep(mapping, &reason));
    }
    while let Some((mapping, queries)) = found.lookups.pop_first() {
        let queries: Vec<_> = queries.into_iter().collect();
        for some in queries.chunks(QUERIES_PER_TRIP) {
            if found.sweeps.contains_key(&mapping) {
                break;
            }
            let (sql, mapping) = (some.join(";"), &mappings.all()[mapping]);
            let mut outcome = find_keys(link, mapping, &sql, found).await;
            if outcome.as_ref().is_err_and(Fault::is_lost_connection) {
                outcome = find_keys(link, mapping, &sql, found).await;
            }
            match outcome {
                Ok(()) => {}
                Err(fault @ Fault::Connect(_)) => return Err(fault.into()),
                Err(fault) => {
                    // Its keys must not count against the next mapping's limit.
                    found.keys.remove(&mapping.index());
                    found.sweep(
                        mapping.index(),
                        format!("a query for its keys failed: {fault}"),
                    );
                }
            }
        }
    }
    Ok(())
}

async fn find_keys(
    link: &mut Link,
    mapping: &Mapping,
    sql: &str,
    found: &mut Found,
) -> Result<(), Fault> {
    let limit = link.settings.timeout;
    let finding = async {
        let mut rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(&mut link.session().await?.wire);
        while let Some(row) = rows.try_next().await? {
            key(mapping, &row)
                .into_iter()
                .for_each(|it| found.key(mapping.index(), it));
            if found.size() > MOST_KEYS {
                return Err(Fault::Mapping(format!("it finds more than {MOST_KEYS}")));
            }
        }
        Ok(())
    };
    let outcome = within(limit, finding).await;
    if outcome.is_err() {
        link.reset();
    }
    outcome
}

/// Why the statements of `found` may have written to tables that they do not name.
async fn indirect_write(link: &mut Link, found: &mut Found) -> Result<Option<String>, FeedError> {
    for name in std::mem::take(&mut found.suspects) {
        let lists = [
            (
                "trigger on",
                "TRIGGERS",
                "event_object_schema",
                "event_object_table",
            ),
            ("view", "VIEWS", "table_schema", "table_name"),
            ("function", "ROUTINES", "routine_schema", "routine_name"),
        ];
        let questions = lists.map(|(kind, list, database, own)| {
            let condition = is_named(&name, database, own);
            format!("SELECT '{kind}' FROM information_schema.{list} WHERE {condition}")
        });
        let kind = match link.ask(&questions.join(";")).await {
            Ok(rows) => rows.first().map(|row| text(row, 0)),
            Err(fault) if fault.leaves_connection_usable() => Some("name".into()),
            Err(fault) => return Err(fault.into()),
        };
        if let Some(kind) = kind {
            return Ok(Some(format!(
                "a write was logged as a statement, and used the {kind} {name}"
            )));
        }
    }
    Ok(None)
}
