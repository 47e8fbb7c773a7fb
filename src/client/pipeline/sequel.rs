//! The work that may follow a command's first reply.

use std::rc::Rc;

use bytes::Bytes;

use super::Entry;
use crate::client::read_through;
use crate::client::upstream::Upstream;
use crate::command::{Nodes, Slot};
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
    /// An EVAL's script must become known to the other nodes' EVALSHA.
    RememberScript,
    /// NOSCRIPT may only mean that this node has not met the script.
    TeachScript,
}

impl Sequel {
    /// Whether `reply` calls for [`load`].
    #[inline]
    pub(super) fn is_due(self, upstream: &Upstream, batch: &Batch, reply: &Bytes) -> bool {
        match self {
            Self::None | Self::TeachScript => false,
            Self::Load | Self::LoadAndRepeat => read_through::has_miss(reply),
            Self::LoadAndBuild => !read_through::is_final(reply),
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

/// If `reply` says that the node lacks a script that Levee knows, the command that loads it.
pub(super) fn loader(upstream: &Upstream, evalsha: &Batch, reply: &Bytes) -> Option<Batch> {
    let request =
        reply::has_code(reply, "NOSCRIPT").then(|| Request::from_frame(evalsha.bytes.clone()))?;
    upstream.backend.redis.script_loader(request.arg(1))
}

/// Finishes a command that Redis declined with `reply`.
pub(super) async fn resend(upstream: Rc<Upstream>, job: Job, reply: Bytes) -> Bytes {
    let mut reply = upstream.pool.resume(job.slot, &job.batch, reply).await;
    if job.sequel == Sequel::TeachScript
        && let Some(loader) = loader(&upstream, &job.batch, &reply)
    {
        upstream
            .backend
            .own
            .broadcast(Nodes::Primaries, &loader)
            .await;
        reply = upstream.pool.call(job.slot, &job.batch).await;
    }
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
    // Boxed, so that the common GET does not pay for the size of the others.
    let reply = match job.sequel {
        Sequel::LoadAndBuild => {
            Box::pin(read_through::build(&upstream.pool, cache, &request, reply)).await
        }
        Sequel::LoadAndRepeat => {
            Box::pin(read_through::load_and_repeat(
                &upstream.pool,
                cache,
                &request,
                reply,
            ))
            .await
        }
        _ => read_through::fill_misses(&request, reply, async |key| cache.read(&key).await).await,
    };
    // Redis is not tracking what Levee answered, so the client must not keep it.
    if let Some(tracker) = &upstream.tracker {
        tracker.invalidate_keys_of(upstream.commands(), &job.batch);
    }
    reply
}
