//! The work that may follow a command's first reply.

use std::rc::Rc;

use bytes::Bytes;

use super::Entry;
use crate::client::read_through;
use crate::client::upstream::Upstream;
use crate::command::Slot;
use crate::redis::Hop;
use crate::resp::{Batch, Request, reply};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::client) enum Sequel {
    None,
    /// Each nil is a miss.
    Load,
    /// A nil is a miss, and the command must run again on the loaded value.
    LoadAndRepeat,
    /// The command went inside [`read_through::guard`].
    LoadAndBuild,
    /// A strict read that the barrier would not vouch for, so the database must answer.
    Bypass,
    /// An EVAL's script must become known to the other nodes' EVALSHA.
    RememberScript,
    /// NOSCRIPT may only mean that this node has not met the script.
    TeachScript,
}

impl Sequel {
    /// If `reply` says that the node lacks a script that Levee knows, the command that loads it.
    pub(super) fn script_loader(
        self,
        upstream: &Upstream,
        batch: &Batch,
        reply: &[u8],
    ) -> Option<Batch> {
        let is_missing = self == Self::TeachScript && reply::has_code(reply, "NOSCRIPT");
        let evalsha = is_missing.then(|| Request::from_frame(batch.bytes.clone()))?;
        upstream.backend.redis.script_loader(evalsha.arg(1))
    }

    /// Whether `reply` calls for [`load`].
    #[inline]
    pub(super) fn is_due(self, upstream: &Upstream, batch: &Batch, reply: &[u8]) -> bool {
        match self {
            Self::None | Self::TeachScript => false,
            Self::Load | Self::LoadAndRepeat => {
                read_through::has_miss(reply) || read_through::is_outage(reply)
            }
            Self::LoadAndBuild => !read_through::is_final(reply),
            Self::Bypass => true,
            Self::RememberScript => {
                if !reply::is_error(reply) {
                    let request = Request::from_frame(batch.bytes.clone());
                    upstream.backend.redis.remember_script(request.arg(1));
                }
                false
            }
        }
    }
}

/// What a task needs to know of an entry.
pub(super) struct Job {
    batch: Batch,
    slot: Slot,
    sequel: Sequel,
}

impl Entry {
    pub(super) fn job(&self) -> Job {
        Job {
            batch: self.batch.clone(),
            slot: self.slot,
            sequel: self.sequel,
        }
    }
}

/// Finishes a command that Redis declined. It starts afresh: the redirect may be old by now.
pub(super) async fn resend(upstream: Rc<Upstream>, job: Job) -> Bytes {
    let send = async |hop: Hop| {
        let link = upstream.pool.link(&hop.address);
        let reply = hop.call(&link, &job.batch).await;
        let Some(loader) = job.sequel.script_loader(&upstream, &job.batch, &reply) else {
            return reply;
        };
        upstream.backend.own.link(&hop.address).call(&loader).await;
        hop.call(&link, &job.batch).await
    };
    let reply = upstream.pool.call_through(job.slot, send).await;
    if let Some(tracker) = &upstream.tracker {
        tracker.invalidate_keys_of(upstream.commands(), &job.batch);
    }
    if job.sequel.is_due(&upstream, &job.batch, &reply) {
        return load(upstream, job, reply).await;
    }
    reply
}

/// Finishes a command whose `reply` shows a miss.
pub(super) async fn load(upstream: Rc<Upstream>, job: Job, reply: Bytes) -> Bytes {
    let cache = upstream
        .cache
        .as_ref()
        .expect("only mapped keys are loaded");
    let request = Request::from_frame(job.batch.bytes.clone());
    let reply = match job.sequel != Sequel::LoadAndBuild && read_through::is_outage(&reply) {
        true => read_through::as_misses(&upstream, cache, &request).unwrap_or(reply),
        false => reply,
    };
    let (pool, load) = (&upstream.pool, async |key| {
        cache.read_or_guard(&key, &upstream.grants).await
    });
    // Boxed, so that the common GET does not pay for the size of the others.
    let reply = match job.sequel {
        Sequel::LoadAndBuild => Box::pin(read_through::build(pool, cache, &request, reply)).await,
        _ if reply::is_error(&reply) => return reply,
        Sequel::LoadAndRepeat => {
            Box::pin(read_through::load_and_repeat(pool, &request, reply, load)).await
        }
        Sequel::Bypass => {
            let nil = pool.identity().protocol.null();
            Box::pin(read_through::bypass(
                cache,
                &request,
                reply,
                |_| false,
                nil,
                load,
            ))
            .await
        }
        _ => read_through::fill_misses(&request, reply, load).await,
    };
    // Redis is not tracking what Levee answered, so the client must not keep it.
    if let Some(tracker) = &upstream.tracker {
        tracker.invalidate_keys_of(upstream.commands(), &job.batch);
    }
    reply
}
