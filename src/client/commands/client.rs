//! CLIENT, which describes and controls Levee's own clients.

use bytes::Bytes;

use super::{Outcome, borrowed, checked, client_list, login, syntax_error, tracking};
use crate::client::dispatch::unsupported;
use crate::client::session::{Replies, Session};
use crate::client::upstream::Upstream;
use crate::redis::Identity;
use crate::resp::{Batch, Request, encode, reply};

pub(super) async fn run(session: &mut Session, upstream: &Upstream, request: &Request) -> Outcome {
    let subcommand = String::from_utf8_lossy(request.arg(1)).to_ascii_lowercase();
    match (subcommand.as_str(), request.count()) {
        ("id", 2) => {
            checked(upstream.ask(request).await)?;
            Ok(encode::integer(session.peer.id))
        }
        ("getname", 2) => {
            checked(upstream.ask(request).await)?;
            let name = session.peer.details().name.clone();
            Ok(if name.is_empty() {
                session.protocol().null()
            } else {
                encode::bulk(name)
            })
        }
        ("setname", 3) => {
            try_and_undo(upstream, request, "").await?;
            session.peer.details().name = request.owned_arg(2);
            Ok(encode::OK)
        }
        ("setinfo", 4) => {
            try_and_undo(upstream, request, "").await?;
            let mut details = session.peer.details();
            let field = if request.is(2, "lib-name") {
                &mut details.library_name
            } else {
                &mut details.library_version
            };
            *field = request.owned_arg(3);
            Ok(encode::OK)
        }
        ("no-evict", 3) => {
            try_and_undo(upstream, request, "OFF").await?;
            session.peer.details().no_evict = request.is(2, "on");
            Ok(encode::OK)
        }
        ("no-touch", 3) if request.is(2, "on") || request.is(2, "off") => {
            let identity = Identity {
                no_touch: request.is(2, "on"),
                ..session.identity().clone()
            };
            login::switch(session, identity, &request.into()).await
        }
        // It announces what the client can follow. Levee never redirects one.
        ("capa", 3..) => checked(
            upstream
                .ask(Batch::command(["CLIENT", "CAPA", "none"]))
                .await,
        ),
        ("reply", 3) => set_replies(session, upstream, request).await,
        ("info", 2) => client_list::info(session, upstream, request).await,
        ("list", _) => client_list::list(session, upstream, request).await,
        ("kill", 3..) => client_list::kill(session, upstream, request).await,
        ("unblock", 3 | 4) => client_list::unblock(session, upstream, request).await,
        ("tracking", 3..) => tracking::switch(session, upstream, request).await,
        ("caching", 3) => tracking::caching(session, upstream, request).await,
        ("getredir" | "trackinginfo", 2) => tracking::describe(session, upstream, request).await,
        _ => {
            checked(borrowed::isolated(session, upstream, request).await)?;
            Err(unsupported(
                &format!("client|{subcommand}"),
                "it would leave state on a connection that clients share",
            ))
        }
    }
}

/// Runs a command that sets a label, and right behind it the same with `neutral` as its value.
async fn try_and_undo(upstream: &Upstream, request: &Request, neutral: &str) -> Outcome {
    let undo = encode::strings(
        request
            .args_from(0)
            .take(request.count() - 1)
            .chain([neutral.as_bytes()]),
    );
    let replies = upstream
        .ask(Batch::join([&request.frame()[..], &undo]))
        .await;
    checked(reply::each(replies).next().unwrap_or_default())
}

/// Redis allows printable ASCII without spaces.
pub(super) fn valid_name(name: Bytes) -> Option<Bytes> {
    name.iter().all(u8::is_ascii_graphic).then_some(name)
}

async fn set_replies(session: &mut Session, upstream: &Upstream, request: &Request) -> Outcome {
    checked(
        upstream
            .ask(Batch::command(["CLIENT", "REPLY", "ON"]))
            .await,
    )?;
    let replies = &mut session.state.replies;
    if request.is(2, "on") {
        *replies = Replies::On;
        return Ok(encode::OK);
    } else if request.is(2, "off") {
        *replies = Replies::Off;
    } else if !request.is(2, "skip") {
        return Err(syntax_error());
    } else if *replies != Replies::Off {
        *replies = Replies::SkipNext;
    }
    Ok(Bytes::new())
}
