//! Finding mappings' keys in Redis, and comparing them with their rows.

use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures_util::future::try_join_all;

use super::context::{Context, checked, refusal};
use crate::cache::side_key;
use crate::command::Slot;
use crate::mapping::{MappedKey, Mapping, Resolution};
use crate::mysql::LoadError;
use crate::redis::{self, Address};
use crate::resp::{Batch, reply};

/// KEYS: the key. ARGV: the value that was found stale.
const DROP_IF_UNCHANGED: &str =
    "if redis.pcall('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    SideKeys,
    Values,
}

/// One pass over one primary's strings.
pub(super) struct Scan<'a> {
    context: &'a Context,
    mappings: &'a [Arc<Mapping>],
    target: Target,
    pages: redis::Scan,
}

impl<'a> Scan<'a> {
    pub fn new(
        context: &'a Context,
        node: &Address,
        mappings: &'a [Arc<Mapping>],
        target: Target,
    ) -> Self {
        let prefixes = mappings.iter().map(|mapping| mapping.prefix());
        let common =
            prefixes.reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()]);
        let glob = match target {
            Target::SideKeys => side_key::ANY_TAG,
            Target::Values => b"",
        };
        Self {
            context,
            mappings,
            target,
            pages: redis::Scan::new(&context.pool, node, glob, common.unwrap_or_default()),
        }
    }

    /// The mapped keys whose values, or side keys, are on the next page; `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Vec<MappedKey>>> {
        let Some(names) = self.pages.next_page().await.map_err(refusal)? else {
            return Ok(None);
        };
        let mut keys = Vec::new();
        for name in names {
            let key = match self.target {
                Target::SideKeys => side_key::owner(&name),
                Target::Values => Some(&name[..]),
            };
            let claim = key.and_then(|key| self.context.mappings.claim(&name.slice_ref(key)));
            match claim {
                Some((mapping, _))
                    if self.mappings.iter().all(|it| it.index() != mapping.index()) => {}
                Some((_, Resolution::Mapped(key))) => keys.push(key),
                Some((mapping, _)) => bail!("the columns of {} are not known yet", mapping.name()),
                None => {}
            }
        }
        Ok(Some(keys))
    }
}

async fn call(context: &Context, name: &[u8], key: &[u8]) -> Result<Bytes> {
    checked(
        context
            .pool
            .call(Slot::of(key), &Batch::command([name, key]))
            .await,
    )
}

/// Deletes each key with a command of its own, which works while a slot migrates too.
pub(super) async fn delete_singly(
    context: &Context,
    keys: impl IntoIterator<Item: AsRef<[u8]>>,
) -> Result<()> {
    let deletes = keys
        .into_iter()
        .map(async |key| call(context, b"DEL", key.as_ref()).await);
    try_join_all(deletes).await.map(drop)
}

/// A string that Redis held under a mapped key.
pub(super) struct Cached {
    pub key: MappedKey,
    pub value: Bytes,
}

impl Cached {
    /// Leaves out the keys that have gone, or are no strings any more.
    pub async fn read_all(context: &Context, keys: &[MappedKey]) -> Result<Vec<Self>> {
        let found = try_join_all(keys.iter().map(|key| Self::read(context, key))).await?;
        Ok(found.into_iter().flatten().collect())
    }

    pub async fn read(context: &Context, key: &MappedKey) -> Result<Option<Self>> {
        // Unlike GET, it takes a key of another type for absent.
        let values = call(context, b"MGET", &key.key).await?;
        let value = reply::children(&values).next().and_then(reply::text);
        Ok(value.map(|value| Self {
            key: key.clone(),
            value: values.slice_ref(value),
        }))
    }

    /// Whether it lacks the expiry that Levee would have given it, and so may be the only copy of
    /// something.
    pub async fn is_foreign(&self, context: &Context) -> Result<bool> {
        let ttl = reply::integer(&call(context, b"PTTL", &self.key.key).await?);
        Ok(ttl == Some(-1) && self.key.mapping.keeping().ttl.is_some())
    }

    pub async fn differs(&self, context: &Context, is_urgent: bool) -> Result<bool, LoadError> {
        let row = match is_urgent {
            true => context.loader.load(self.key.clone()).await?,
            false => context.loader.load_in_background(self.key.clone()).await?,
        };
        Ok(row.as_ref() != Some(&self.value))
    }

    /// Spares a value that has been written since.
    pub async fn discard(&self, context: &Context) -> Result<()> {
        let key = &self.key.key;
        let command = Batch::command([
            b"EVAL",
            DROP_IF_UNCHANGED.as_bytes(),
            b"1",
            key,
            &self.value,
        ]);
        checked(context.pool.call(Slot::of(key), &command).await).map(drop)
    }
}
