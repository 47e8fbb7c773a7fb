//! Read-through: what happens after Redis has answered nil for a mapped key.
//!
//! Within a process, the readers of a key share a [`flight`]. Across processes, flights take turns
//! through the [`lease`] in the key's [`side_key`].

mod explain;
mod flight;
mod flights;
pub mod freshness;
mod guarded;
pub mod hot;
mod key_queue;
mod lease;
mod local;
mod markers;
mod refresh;
mod settings;
mod shared;
pub mod side_key;
mod traffic;
pub mod upkeep;

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::try_join_all;

pub use explain::Explanation;
pub use freshness::{Clearance, Freshness, Notice};
pub use guarded::Grants;
pub use local::{Copies, LocalCache};
pub use settings::Settings;
pub use shared::Shared;

use self::flight::Urgency;
use self::freshness::Need;
use self::settings::Outage;
use crate::command::Slot;
use crate::mapping::{MappedKey, Mapping, Mappings, Rows};
use crate::mysql::LoadError;
use crate::redis::{Logins, Pool};
use crate::resp::{Batch, encode, reply};

/// The answer to a miss. Each payload is a finished reply.
#[derive(Clone, Debug)]
pub enum Loaded {
    Row(Bytes),
    /// With the mapping's sentinel, if it has one.
    Absent(Option<Bytes>),
    Failed(Bytes),
}

impl Loaded {
    fn new(key: &MappedKey, result: &Result<Option<Bytes>, LoadError>) -> Self {
        match result {
            Ok(Some(row)) => Self::Row(encode::bulk(row)),
            Ok(None) => Self::absent(key),
            Err(error) => Self::Failed(encode::error(error)),
        }
    }

    fn absent(key: &MappedKey) -> Self {
        Self::Absent(key.mapping.null_value().map(encode::bulk))
    }

    /// The reply to send in place of Redis's `nil`.
    pub fn reply(self, nil: Bytes) -> Bytes {
        match self {
            Self::Row(reply) | Self::Failed(reply) => reply,
            Self::Absent(sentinel) => sentinel.unwrap_or(nil),
        }
    }
}

/// One worker's handle on the cache.
pub struct Cache {
    shared: Arc<Shared>,
    redis: Rc<Pool>,
    marker_credit: markers::Credit,
}

impl Cache {
    /// `redis` is Levee's own pool, in the database that the mappings apply to.
    pub fn new(shared: Arc<Shared>, redis: Rc<Pool>) -> Self {
        Self {
            shared,
            redis,
            marker_credit: Default::default(),
        }
    }

    #[inline]
    pub fn mappings(&self) -> &Mappings {
        &self.shared.mappings
    }

    /// `None` unless the binlog is followed.
    #[inline]
    pub fn freshness(&self) -> Option<&Freshness> {
        self.shared.freshness.as_deref()
    }

    /// Whether rows of `mapping` may be put into Redis now.
    #[inline]
    pub fn may_store(&self, mapping: &Mapping) -> bool {
        !self.shared.is_retired() && self.freshness().is_none_or(|it| it.may_store(mapping))
    }

    /// Waits at the barrier for the sake of strict reads.
    pub async fn clearance(&self) -> Clearance {
        match self.freshness() {
            Some(freshness) => freshness.barrier.pass(Need::Checkpoints).await,
            None => Clearance::default(),
        }
    }

    /// Answers a miss and fills Redis. A key outside every mapping is simply absent.
    pub async fn read(self: &Rc<Self>, key: &Bytes) -> Loaded {
        match self.screen(key).await {
            Ok(key) => flight::join(self, key, Urgency::Reader).await,
            Err(answer) => answer,
        }
    }

    /// Like [`Self::read`], and a guarded key's miss is dealt with too.
    pub async fn read_or_guard(self: &Rc<Self>, key: &Bytes, grants: &Grants) -> Loaded {
        match self.mappings().guard(key) {
            Some(guard) => Box::pin(self.read_guarded(key, guard, grants)).await,
            None => self.read(key).await,
        }
    }

    /// Like [`Self::read`], but on half of the database's connections at most.
    pub async fn warm(self: &Rc<Self>, key: &Bytes) -> Loaded {
        self.load_unasked(key, Urgency::Background).await
    }

    async fn load_unasked(self: &Rc<Self>, key: &Bytes, urgency: Urgency) -> Loaded {
        match self.resolve(key).await {
            Ok(key) => flight::join(self, key, urgency).await,
            Err(answer) => answer,
        }
    }

    pub async fn holds(&self, key: &[u8]) -> bool {
        let exists = Batch::command([b"EXISTS", key]);
        reply::integer(&self.redis.call(Slot::of(key), &exists).await) == Some(1)
    }

    pub fn logins(&self) -> &Logins {
        &self.shared.logins
    }

    /// Whether mapped reads go to the database while Redis is down.
    pub fn reads_through_outages(&self) -> bool {
        self.shared.settings.when_redis_is_down == Outage::Database
    }

    /// Answers a miss from the database alone, and stores nothing.
    pub async fn read_past_redis(&self, key: &Bytes) -> Loaded {
        match self.resolve(key).await {
            Ok(key) => Loaded::new(&key, &self.shared.loader().load(key.clone()).await),
            Err(answer) => answer,
        }
    }

    async fn resolve(&self, key: &Bytes) -> Result<MappedKey, Loaded> {
        if self.mappings().is_empty() {
            return Err(Loaded::Absent(None));
        }
        match self.shared.loader().resolve(key).await {
            Ok(mapped) => mapped.ok_or(Loaded::Absent(None)),
            Err(error) => Err(Loaded::Failed(encode::error(error))),
        }
    }

    /// Like [`Self::resolve`], but the mapping's Bloom filter may answer too.
    async fn screen(&self, key: &Bytes) -> Result<MappedKey, Loaded> {
        let key = self.resolve(key).await?;
        match self.freshness().filter(|_| key.mapping.bloom()) {
            Some(freshness) if Box::pin(freshness.denies(&key)).await => {
                Err(match key.mapping.rows() {
                    Rows::One => Loaded::absent(&key),
                    Rows::Many => Loaded::Row(encode::bulk("[]")),
                })
            }
            _ => Ok(key),
        }
    }

    /// Cancels the running loads of `keys` and clears their null markers. It must succeed before
    /// a write to them is sent. On a Cluster, all of them are in `slot`.
    pub async fn fence(&self, slot: Slot, keys: &[Bytes]) -> Result<(), Bytes> {
        let delete = async |keys: &[Bytes]| {
            let side_keys = keys.iter().map(|key| side_key::of(key, Slot::number(key)));
            let delete = Batch::command([b"DEL".to_vec()].into_iter().chain(side_keys));
            match self.redis.call(slot, &delete).await {
                error if reply::is_error(&error) => Err(error),
                _ => Ok(()),
            }
        };
        if keys.len() == 1 || !self.redis.route()?.is_cluster() {
            return delete(keys).await;
        }
        // While their slot migrates, Redis runs no command on several absent keys.
        Box::pin(try_join_all(keys.chunks(1).map(delete)))
            .await
            .map(drop)
    }
}
