//! `LEVEE <subcommand>`: the proxy's own commands.

use super::{Outcome, checked, explain, operate};
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::resp::{Batch, Request, encode, reply};

const DEFAULT_HOT_KEYS: i64 = 20;

const HELP: &str = "\
LEVEE <subcommand> [<arg> ...]. All but SYNC and HELP are for admins. Subcommands are:
STATUS
    Sum up this proxy: its nodes, its database and its mappings.
EXPLAIN <key>
    Show the mapping, the SQL, the node and the present state of a key.
HOTKEYS [<count>]
    List the most-read keys, with their reads per second.
INVALIDATE KEY <key>
    Drop the value or null marker of a mapped key, and cancel its load.
INVALIDATE MAPPING <pattern>
    Do that for every key of the mapping whose key setting is <pattern>.
PAUSE [<pattern>]
    Refuse the loads of one mapping or of all, on this proxy. Hits are still served.
RESUME [<pattern>]
    Undo PAUSE.
RELOAD
    Read the config file and the certificates again, as on SIGHUP.
SYNC
    Wait until the cache has caught up with every commit so far.
HELP
    Print this help.";

pub(super) async fn run(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    let name = request.args_from(1).next().unwrap_or_default();
    match (&*name.to_ascii_lowercase(), request.count()) {
        (b"hotkeys", 2 | 3) => hot_keys(session, upstream, request).await,
        (b"explain", 3) => as_admin(upstream, explain::run(session, upstream, request)).await,
        (b"sync", 2) => sync(session).await,
        (b"help", 2) => Ok(encode::strings(HELP.lines())),
        (b"status", 2) => as_admin(upstream, operate::status(upstream)).await,
        (b"reload", 2) => as_admin(upstream, operate::reload(upstream)).await,
        (b"invalidate", 4) if request.is(2, "key") => {
            as_admin(
                upstream,
                operate::invalidate_key(upstream, request.shared_arg(3)),
            )
            .await
        }
        (b"invalidate", 4) if request.is(2, "mapping") => {
            as_admin(
                upstream,
                operate::invalidate_mapping(upstream, request.arg(3)),
            )
            .await
        }
        (name @ (b"pause" | b"resume"), 2 | 3) => {
            require_admin(upstream).await?;
            operate::set_paused(upstream, request.args_from(2).next(), name == b"pause")
        }
        _ => Err(encode::error(
            "ERR unknown subcommand or wrong number of arguments for 'levee' command. Try LEVEE HELP.",
        )),
    }
}

async fn as_admin(upstream: &Upstream, work: impl Future<Output = Outcome>) -> Outcome {
    require_admin(upstream).await?;
    work.await
}

/// Later reads on this connection see every commit that returned before it was sent.
async fn sync(session: &Session) -> Outcome {
    let cache = session.worker.cache.as_ref();
    let Some(freshness) = cache.and_then(|cache| cache.freshness()) else {
        return Err(encode::error(
            "ERR LEVEE SYNC needs a mapping and invalidation = \"binlog\"",
        ));
    };
    if freshness.barrier.sync().await {
        return Ok(encode::OK);
    }
    Err(encode::error(format_args!(
        "TRYAGAIN the cache did not catch up with the database within {} (binlog.sync_timeout)",
        humantime::format_duration(freshness.barrier.sync_timeout)
    )))
}

/// Redis decides who is an admin: whoever may run one of its own harmless admin commands.
async fn require_admin(upstream: &Upstream) -> Outcome {
    checked(upstream.ask(Batch::command(["SLOWLOG", "LEN"])).await).map_err(|error| {
        if !reply::has_code(&error, "NOPERM") {
            return error;
        }
        encode::error(
            "NOPERM this LEVEE subcommand is for users who may run Redis's @admin commands",
        )
    })
}

/// Pairs of a key and its reads per second through this proxy, most read first.
async fn hot_keys(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    require_admin(upstream).await?;
    let count = if request.count() == 2 {
        Some(DEFAULT_HOT_KEYS)
    } else {
        request.integer(2)
    };
    let count = count.and_then(|count| usize::try_from(count).ok());
    let count = count.ok_or_else(|| encode::error("ERR the count must be a whole number"))?;
    let pair = |(key, rate): (_, f64)| {
        encode::array(&[encode::bulk(key), encode::integer(rate.ceil() as u64)])
    };
    let pairs: Vec<_> = session
        .worker
        .hot_keys
        .top(count)
        .into_iter()
        .map(pair)
        .collect();
    Ok(encode::array(&pairs))
}
