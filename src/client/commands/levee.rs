//! `LEVEE <subcommand>`: the proxy's own commands.

use super::Outcome;
use crate::client::session::Session;
use crate::resp::{Request, encode};

pub(super) async fn run(session: &Session, request: &Request) -> Outcome {
    let name = request.args_from(1).next().unwrap_or_default();
    match (&*name.to_ascii_lowercase(), request.count()) {
        (b"sync", 2) => sync(session).await,
        _ => Err(encode::error(
            "ERR unknown subcommand or wrong number of arguments for 'levee' command",
        )),
    }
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
