//! What Levee makes of a key, found by the steps that a read takes. It loads and stores nothing.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::lease::Note;
use super::{Cache, Loaded, side_key};
use crate::command::Slot;
use crate::mapping::{MappedKey, Resolution};
use crate::redis::Pool;
use crate::resp::{Batch, reply};
use crate::text::readable;

/// The offset of the last byte of a value that is shown.
const LAST_SHOWN: &[u8] = b"199";

/// Named facts, in the order in which to show them.
#[derive(Default)]
pub struct Explanation(pub Vec<(&'static str, Value)>);

impl Explanation {
    /// The key is read through `asker`, so that it shows nobody more than Redis would. `Err` is an
    /// error reply, and the facts that need no Redis are there all the same.
    pub async fn gather(
        &mut self,
        key: &Bytes,
        cache: Option<&Cache>,
        asker: &Pool,
    ) -> Result<(), Bytes> {
        self.add("key", readable(key));
        match cache {
            Some(cache) => self.add_mapping(key, cache).await,
            None => self.add_outside("there is no mapping for this Redis database".into()),
        }
        let slot = Slot::number(key);
        self.add("slot", slot);
        let route = asker.route()?;
        let layout = &route.topology.layout;
        self.add("node", layout.primaries[layout.owner(slot)].to_string());
        self.add_state(key, cache, asker).await
    }

    fn add(&mut self, name: &'static str, value: impl Into<Value>) {
        self.0.push((name, value.into()));
    }

    fn add_outside(&mut self, reason: String) {
        self.add("mapping", Value::Null);
        self.add("reason", reason);
    }

    async fn add_mapping(&mut self, key: &Bytes, cache: &Cache) {
        let mappings = cache.mappings();
        // Gives the database the same chance to tell the column types as a read does.
        let fault = match cache.resolve(key).await {
            Err(Loaded::Failed(error)) => reply::string(&error),
            _ => String::new(),
        };
        match (mappings.claim(key), mappings.guard(key)) {
            (Some((_, Resolution::Mapped(key))), _) => self.add_load(&key, cache),
            (Some((mapping, _)), _) => {
                self.add("mapping", mapping.name());
                self.add("error", fault);
            }
            (None, Some(guard)) => {
                self.add("mapping", &*guard.name);
                self.add("sql", Value::Null);
            }
            (None, None) => self.add_outside(match &mappings.objections(key)[..] {
                _ if side_key::is_reserved(key) => "the key is one of Levee's own".into(),
                [] => "no pattern matches".into(),
                objections => objections.join("; "),
            }),
        }
    }

    fn add_load(&mut self, key: &MappedKey, cache: &Cache) {
        let mapping = &key.mapping;
        self.add("mapping", mapping.name());
        let names = mapping.parameter_names().iter().enumerate();
        let parameters = names.map(|(at, name)| (name.clone(), readable(key.parameter(at)).into()));
        self.add("parameters", Map::from_iter(parameters));
        if let Some(plan) = mapping.plan() {
            self.add("sql", &*plan.statement(1).text);
            self.add("keys_per_query", plan.max_keys());
        }
        let filter = cache.freshness().and_then(|it| it.filter(mapping.index()));
        let verdict = match filter {
            _ if !mapping.bloom() => "off",
            None => "only in a running proxy; ask it LEVEE EXPLAIN",
            Some(filter) if filter.lacks(&key.key) => "absent",
            Some(filter) if filter.bytes().is_some() => "may exist",
            Some(_) => "not ready",
        };
        self.add("bloom", verdict);
    }

    async fn add_state(
        &mut self,
        key: &Bytes,
        cache: Option<&Cache>,
        asker: &Pool,
    ) -> Result<(), Bytes> {
        let kind = reply::string(&ask(asker, b"TYPE", key, &[]).await?);
        if kind == "string" {
            self.add("state", "value");
            let size = ask(asker, b"STRLEN", key, &[]).await?;
            self.add("bytes", reply::integer(&size));
            let start = ask(asker, b"GETRANGE", key, &[b"0", LAST_SHOWN]).await?;
            self.add("value", readable(reply::text(&start).unwrap_or_default()));
            return self.add_time_left(asker, key).await;
        }
        if kind != "none" {
            self.add("state", kind);
            return self.add_time_left(asker, key).await;
        }
        if let Some(cache) = cache {
            let side_key = side_key::of(key, Slot::number(key));
            let content = ask(&cache.redis, b"GET", &side_key, &[]).await?;
            if let Some(note) = reply::text(&content).map(Note::read) {
                match note {
                    Note::NullMarker => self.add("state", "null marker"),
                    Note::Lease => self.add("state", "lease"),
                    Note::Failure(error) => {
                        self.add("state", "failed load");
                        self.add("load_error", readable(error));
                    }
                }
                return self.add_time_left(&cache.redis, &side_key).await;
            }
        }
        self.add("state", "empty");
        Ok(())
    }

    async fn add_time_left(&mut self, pool: &Pool, key: &[u8]) -> Result<(), Bytes> {
        let millis = reply::integer(&ask(pool, b"PTTL", key, &[]).await?);
        self.add("ttl_ms", millis.filter(|millis| *millis >= 0));
        Ok(())
    }
}

async fn ask(pool: &Pool, name: &[u8], key: &[u8], rest: &[&[u8]]) -> Result<Bytes, Bytes> {
    let command = Batch::command([name, key].iter().chain(rest));
    reply::checked(pool.call(Slot::of(key), &command).await)
}
