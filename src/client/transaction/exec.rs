//! EXEC for a transaction that can't simply join the pipeline.

use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt, TryStreamExt};

use super::plan::{Part, Plan};
use super::rehearsal::{confirm, queued_if_redirected};
use super::{QUEUED, Transaction, unwatch};
use crate::cache::{Cache, Loaded};
use crate::client::commands;
use crate::client::dispatch::LARGEST_SHARED_REQUEST;
use crate::client::read_through::{self, LOADS_PER_COMMAND};
use crate::client::session::Session;
use crate::client::upstream::{CROSSSLOT, Upstream};
use crate::command::Slot;
use crate::redis::{FAULT_CODE, Hop, Redirect};
use crate::resp::{Batch, Request, encode, reply};

const ABORTED: Bytes =
    Bytes::from_static(b"-EXECABORT Transaction discarded because of previous errors.\r\n");

/// Returns the replies still owed to the transaction's commands, and the one to EXEC.
pub(in crate::client) async fn exec(
    session: &mut Session,
    upstream: &Upstream,
    exec: &Request,
) -> (Vec<u8>, Bytes) {
    let is_sure = session.state.transaction.as_ref().is_some_and(|open| {
        let plan = Plan::new(session, upstream, open.requests());
        plan.is_plain
            && !open.is_doubtful()
            && exec.count() == 1
            && !upstream.spans_slots(plan.footprint.slot)
    });
    let mut owed = if is_sure {
        Vec::new()
    } else {
        confirm(session, upstream).await
    };
    let Some(transaction) = session.state.transaction.take() else {
        return (owed, encode::error("ERR EXEC without MULTI"));
    };
    let outcome = if exec.count() > 1 {
        Err(discarded(&encode::error(
            "wrong number of arguments for 'exec' command",
        )))
    } else if transaction.failed {
        Err(ABORTED)
    } else {
        run(session, upstream, &transaction).await
    };
    unwatch(session).await;

    let (mut verdicts, result) = outcome.unwrap_or_else(|result| (Vec::new(), result));
    verdicts.resize(transaction.queued() + 1, QUEUED);
    let opening = if verdicts[0] == QUEUED {
        encode::OK
    } else {
        verdicts[0].clone()
    };
    let unanswered = transaction
        .unconfirmed
        .iter()
        .zip(verdicts.drain(1 + transaction.confirmed.len()..));
    let queued =
        unanswered.map(|((request, _), verdict)| queued_if_redirected(upstream, request, verdict));
    owed.extend(transaction.audible(
        session,
        (!transaction.opened).then_some(opening),
        queued.collect(),
    ));
    (owed, result)
}

fn discarded(error: &Bytes) -> Bytes {
    encode::error(format_args!(
        "EXECABORT Transaction discarded because of: {}",
        reply::string(error)
    ))
}

/// Returns the replies to MULTI and the commands, and the one to EXEC. `Err` is the latter alone,
/// when nothing was run.
async fn run(
    session: &mut Session,
    upstream: &Upstream,
    transaction: &Transaction,
) -> Result<(Vec<Bytes>, Bytes), Bytes> {
    let plan = Plan::new(session, upstream, transaction.requests());
    let slot = plan.footprint.slot.and(session.watched_slot());
    if upstream.spans_slots(slot) {
        return Err(CROSSSLOT);
    }
    upstream
        .backend
        .redis
        .admit(upstream.route.link(slot))
        .map_err(|refusal| discarded(&refusal))?;
    let cache = session.worker.cache.clone();
    let (mut preloaded, mut doubts) = (HashMap::new(), None);
    if let Some(cache) = &cache {
        if plan.footprint.strict {
            doubts = Some(cache.clearance().await).filter(|it| !it.vouches_for_all());
        }
        preloaded = prepare(session, upstream, cache, &plan)
            .await
            .map_err(|error| discarded(&error))?;
    }
    let backend = &upstream.backend;
    let loaders = (plan.scripts.iter()).filter_map(|sha1| backend.redis.script_loader(sha1));
    join_all(loaders.map(async |load| backend.own.call(slot, &load).await)).await;
    session.state.written.note(slot);

    let placeholder = encode::strings(["HELLO"]).into();
    let frames = transaction.requests().zip(&plan.parts);
    let frames = frames.map(|(request, part)| {
        if *part == Part::Deferred {
            &placeholder
        } else {
            request.frame()
        }
    });
    let block = Batch::transaction(frames, "EXEC");
    // Redis tracks reads on the client's usual link only, and CLIENT CACHING is not sent here.
    let is_tracked = session.state.watch.is_none()
        && can_share_link(&plan, &block)
        && transaction.manner.caching.is_none();
    let mut verdicts: Vec<_> =
        reply::each(send(session, upstream, &plan, slot, &block).await?).collect();
    let result = verdicts.pop().unwrap_or_default();
    plan.footprint.note_written(cache.as_ref());
    let commands = transaction
        .requests()
        .filter_map(|request| upstream.commands().find(request));
    commands.for_each(|command| commands::note_server_change(session, command));
    if let Some(tracker) = upstream.tracker.as_ref().filter(|_| !is_tracked) {
        tracker.invalidate_keys_of(upstream.commands(), &block);
    }
    if result.first() != Some(&b'*') || reply::is_null(&result) {
        return Ok((verdicts, result));
    }

    let mut results: Vec<_> = reply::elements(&result).collect();
    let parts = transaction.requests().zip(&plan.parts).enumerate();
    for ((index, (request, part)), result) in parts.zip(&mut results) {
        match (*part, &cache) {
            (Part::Read, Some(cache)) => {
                // Too late for a fill: a later command in the block may have written the key.
                let load = async |key| match preloaded.get(&key) {
                    Some(loaded) => Loaded::clone(loaded),
                    None => cache.read_past_redis(&key).await,
                };
                let is_doubtful = |doubts| read_through::is_doubtful(cache, doubts, request);
                if doubts.as_ref().is_some_and(is_doubtful) {
                    let written =
                        |key: &Bytes| plan.first_writes.get(key).is_some_and(|at| *at < index);
                    let (nil, reply) = (session.protocol().null(), result.clone());
                    *result = read_through::bypass(cache, request, reply, written, nil, load).await;
                } else if read_through::has_miss(result) {
                    *result = read_through::fill_misses(request, result.clone(), load).await;
                }
            }
            (Part::Polished(local), _) => {
                *result = commands::polish(session, local, request, result.clone())
            }
            (Part::Deferred | Part::Repeated, _) if !reply::is_error(result) => {
                *result = Box::pin(commands::run_now(session, request)).await;
            }
            _ => {}
        }
    }
    Ok((verdicts, encode::array(&results)))
}

/// Loads and fences. Returns the answers that stand in for nils.
async fn prepare(
    session: &Session,
    upstream: &Upstream,
    cache: &Rc<Cache>,
    plan: &Plan,
) -> Result<HashMap<Bytes, Loaded>, Bytes> {
    let backend = &upstream.backend;
    let mut identity = session.identity().clone();
    identity.database = backend.own.identity().database;
    let pool = &*backend.pool(&identity);

    let builds = stream::iter(&plan.builds).map(Ok);
    builds
        .try_for_each_concurrent(LOADS_PER_COMMAND, |key| {
            read_through::ensure_stored(pool, cache, key)
        })
        .await?;

    let reads = stream::iter(&plan.reads).map(async |key| {
        let loaded = read_through::preload(pool, cache, key).await.ok()?;
        // After the transaction's own DEL, an answer from before it would be stale.
        (!plan.first_writes.contains_key(key)).then(|| (key.clone(), loaded))
    });
    let preloaded = reads
        .buffer_unordered(LOADS_PER_COMMAND)
        .filter_map(async |found| found)
        .collect()
        .await;
    plan.footprint.fence(Some(cache)).await?;
    Ok(preloaded)
}

fn can_share_link(plan: &Plan, block: &Batch) -> bool {
    plan.is_plain && block.bytes.len() <= LARGEST_SHARED_REQUEST
}

async fn send(
    session: &mut Session,
    upstream: &Upstream,
    plan: &Plan,
    slot: Slot,
    block: &Batch,
) -> Result<Bytes, Bytes> {
    let leaves_state = plan.parts.contains(&Part::Repeated)
        || !plan.is_plain && block.requests().any(|request| request.is(0, "monitor"));
    let is_clean = |replies: &Bytes| !leaves_state && !reply::has_code(replies, FAULT_CODE);
    if let Some(mut watch) = session.state.watch.take() {
        // If the watch was lost or its slot has moved, the keys count as changed.
        let conflict = session.protocol().null_array();
        if !watch.catch_up(session.identity()).await
            || watch.loan.is_broken()
            || watch.is_incomplete
        {
            return Err(conflict);
        }
        let replies = watch.loan.call(block).await;
        if Redirect::find(&replies, slot).is_some() {
            upstream.backend.redis.doubt_topology();
            return Err(conflict);
        }
        if is_clean(&replies) && !reply::is_error(&replies) {
            watch.give_back();
        }
        return Ok(replies);
    }
    if can_share_link(plan, block) {
        return Ok(upstream.pool.call(slot, block).await);
    }
    let send = async |hop: Hop| {
        let loan = upstream.pool.borrow(&hop.address);
        let replies = hop.call(&loan, block).await;
        if is_clean(&replies) {
            loan.give_back();
        }
        replies
    };
    Ok(upstream.pool.call_through(slot, send).await)
}
