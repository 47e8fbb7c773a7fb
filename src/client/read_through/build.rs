//! INCR, APPEND and their like on a mapped key.
//!
//! On an absent key they would start from nothing, and leave a wrong value with no expiry. Checking
//! first is not enough, since a busy counter is sure to expire between a check and its command one
//! day. So the check and the command run as one script.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::sleep;

use super::preload;
use crate::cache::{Cache, Loaded};
use crate::client::dispatch::LARGEST_SHARED_REQUEST;
use crate::command::{Command, Slot};
use crate::redis::{FAULT_CODE, Pool};
use crate::resp::{Batch, Request, encode, reply};

/// Returns nil for an absent key. Lua's numbers are floats, so a large integer goes back as a status.
const GUARD: &str = "if redis.call('EXISTS', KEYS[1]) == 0 then return false end \
    local result = redis.pcall(unpack(ARGV)) \
    if type(result) == 'number' and math.abs(result) >= 2^53 then \
    return redis.status_reply(redis.call('GET', KEYS[1])) end \
    return result";
/// EVAL, the script, the number of keys and the key come before the guarded command.
const GUARD_ARGS: usize = 4;

/// The pauses between attempts to get the row into Redis, in milliseconds. Each attempt is a query.
const PAUSES: [u64; 8] = [0, 0, 5, 20, 50, 150, 400, 800];

/// These two reply with numbers that would not survive Lua.
pub(in crate::client) fn can_guard(command: &Command, request: &Request) -> bool {
    !matches!(&*command.name, "bitfield" | "increx")
        && request.frame().len() <= LARGEST_SHARED_REQUEST
}

pub(in crate::client) fn guard(request: &Request) -> Batch {
    let prefix: [&[u8]; GUARD_ARGS] = [b"EVAL", GUARD.as_bytes(), b"1", request.arg(1)];
    Batch::command(prefix.into_iter().chain(request.args_from(0)))
}

/// Whether the guard's reply can go to the client as it is.
pub(in crate::client) fn is_final(reply: &[u8]) -> bool {
    matches!(reply[0], b':' | b'$') && !reply::is_null(reply)
}

/// Finishes a guarded command, given the guard's first reply.
pub(in crate::client) async fn build(
    pool: &Pool,
    cache: &Rc<Cache>,
    guarded: &Request,
    mut reply: Bytes,
) -> Bytes {
    let key = guarded.shared_arg(GUARD_ARGS - 1);
    let slot = Slot::of(&key);
    let mut pauses = PAUSES.into_iter();
    while reply::is_null(&reply) {
        let Some(pause) = pauses.next() else {
            return not_stored();
        };
        pause_for(pause).await;
        match cache.read(&key).await {
            Loaded::Row(_) => reply = pool.call(slot, &guarded.into()).await,
            Loaded::Absent(_) => break,
            Loaded::Failed(error) => return error,
        }
    }
    if reply[0] == b'+' {
        return encode::retyped(b':', &reply);
    }
    if is_final(&reply) || reply::has_code(&reply, FAULT_CODE) {
        return reply;
    }
    // There is no row, or the script was refused and changed nothing. Run plainly, the command
    // gets Redis's own error, or works for a user who may not run scripts.
    if reply::is_error(&reply)
        && let Err(error) = ensure_stored(pool, cache, &key).await
    {
        return error;
    }
    match cache.fence(slot, &[key]).await {
        Ok(()) => {
            pool.call(slot, &Batch::command(guarded.args_from(GUARD_ARGS)))
                .await
        }
        Err(error) => error,
    }
}

/// Returns once Redis holds the key, or its row is known to be absent.
pub(in crate::client) async fn ensure_stored(
    pool: &Pool,
    cache: &Rc<Cache>,
    key: &Bytes,
) -> Result<(), Bytes> {
    for pause in PAUSES {
        pause_for(pause).await;
        match preload(pool, cache, key).await {
            Ok(Loaded::Row(_)) => {}
            Ok(Loaded::Failed(error)) => return Err(error),
            // A user who may not read the key can't load it, but may build on it if it is there.
            Err(refusal) if reply::has_code(&refusal, "NOPERM") && cache.holds(key).await => {
                return Ok(());
            }
            Err(error) if reply::is_error(&error) && !reply::has_code(&error, "WRONGTYPE") => {
                return Err(error);
            }
            Ok(Loaded::Absent(_)) | Err(_) => return Ok(()),
        }
    }
    Err(not_stored())
}

async fn pause_for(milliseconds: u64) {
    if milliseconds > 0 {
        sleep(Duration::from_millis(milliseconds)).await;
    }
}

fn not_stored() -> Bytes {
    encode::error(
        "TRYAGAIN Redis would not store the row that this command builds on; the command was not run",
    )
}
