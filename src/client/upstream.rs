//! Where a client's commands go, fixed for as long as any of them is unanswered.

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;

use super::Worker;
use super::commands::Tracker;
use super::session::Session;
use crate::cache::{Cache, Grants};
use crate::command::{CommandTable, Slot};
use crate::redis::{Backend, Login, Pool, Route};
use crate::resp::Batch;

pub(super) const CROSSSLOT: Bytes =
    Bytes::from_static(b"-CROSSSLOT Keys in request don't hash to the same slot\r\n");

pub(super) struct Upstream {
    pub worker: Rc<Worker>,
    pub backend: Rc<Backend>,
    pub pool: Rc<Pool>,
    pub route: Rc<Route>,
    /// `None` unless the client is in the database that the mappings apply to.
    pub cache: Option<Rc<Cache>>,
    pub tracker: Option<Rc<Tracker>>,
    /// What Redis last said that this client may read. `None` unless a mapping loads.
    pub login: Option<Arc<Login>>,
    pub grants: Grants,
}

impl Upstream {
    pub fn new(session: &Session, route: Rc<Route>) -> Self {
        let (cache, credentials) = (&session.worker.cache, &session.identity().credentials);
        Self {
            worker: session.worker.clone(),
            login: cache
                .as_ref()
                .filter(|cache| !cache.mappings().is_empty())
                .map(|cache| cache.logins().join(credentials)),
            grants: Grants::default(),
            backend: session.worker.backend.clone(),
            pool: session.pool.clone(),
            route,
            cache: session.cache_in(session.identity().database),
            tracker: session.state.tracker.clone(),
        }
    }

    #[inline]
    pub fn commands(&self) -> &CommandTable {
        &self.route.topology.commands
    }

    #[inline]
    pub fn spans_slots(&self, slot: Slot) -> bool {
        slot == Slot::Several && self.route.is_cluster()
    }

    /// Runs a command that has no keys and leaves no state behind.
    pub async fn ask(&self, batch: impl Into<Batch>) -> Bytes {
        self.pool.call(Slot::None, &batch.into()).await
    }
}

impl Session {
    pub fn cache_in(&self, database: u32) -> Option<Rc<Cache>> {
        let is_mapped = database == self.worker.backend.own.identity().database;
        self.worker.cache.clone().filter(|_| is_mapped)
    }
}
