//! Gets Redis's own verdict on queued commands before the transaction is complete.

use std::mem;

use bytes::Bytes;

use super::QUEUED;
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::Slot;
use crate::redis::Redirect;
use crate::resp::{Batch, Request, encode, reply};

/// Redis refuses these inside MULTI without dooming the transaction.
const HARMLESS_ERRORS: [&[u8]; 2] = [
    b"-ERR MULTI calls can not be nested",
    b"-ERR WATCH inside MULTI",
];

/// Returns the replies that the open transaction owes.
pub(in crate::client) async fn confirm(session: &mut Session, upstream: &Upstream) -> Vec<u8> {
    let Some(mut transaction) = session
        .state
        .transaction
        .take_if(|open| open.owes_replies())
    else {
        return Vec::new();
    };
    let unconfirmed = mem::take(&mut transaction.unconfirmed);
    let rehearsed = unconfirmed.iter().filter(|(_, refusal)| refusal.is_none());
    let (opening, verdicts) = rehearse(upstream, rehearsed.map(|(request, _)| request)).await;

    let mut verdicts = reply::each(verdicts);
    let mut replies = Vec::new();
    for (request, refusal) in unconfirmed {
        let verdict = refusal
            .or_else(|| verdicts.next())
            .unwrap_or_else(|| opening.clone());
        let verdict = queued_if_redirected(upstream, &request, verdict);
        if !reply::is_error(&verdict) {
            // A copy, since the transaction may stay open for long.
            transaction
                .confirmed
                .push(Request::from_frame(request.frame().to_vec().into()));
        } else if !HARMLESS_ERRORS
            .iter()
            .any(|start| verdict.starts_with(start))
        {
            transaction.failed = true;
        }
        replies.push(verdict);
    }
    let opening = (!mem::replace(&mut transaction.opened, true)).then_some(opening);
    let never_opened = opening
        .as_ref()
        .is_some_and(|opening| reply::has_code(opening, "NOPERM"));
    // After a fault the transaction stays open but doomed, so that none of it can run singly.
    transaction.failed |= opening
        .as_ref()
        .is_some_and(|opening| reply::is_error(opening));
    let replies = transaction.audible(session, opening, replies);
    session.state.transaction = (!never_opened).then_some(transaction);
    replies
}

/// Returns the reply to MULTI and, if that succeeded, those to `requests`, none of which runs.
async fn rehearse<'a>(
    upstream: &Upstream,
    requests: impl Iterator<Item = &'a Request> + Clone,
) -> (Bytes, Bytes) {
    // Only the node that owns its key objects to a WATCH; another redirects it.
    let watch = requests
        .clone()
        .find(|request| request.is(0, "watch") && request.count() > 1);
    let slot = watch.map_or(Slot::None, |watch| Slot::of(watch.arg(1)));
    let loan = upstream.pool.borrow(&upstream.route.link(slot).address);
    loan.pin();
    // By itself: were it refused, the commands behind it would run.
    let opening = loan.call(&Batch::command(["MULTI"])).await;
    let mut verdicts = Bytes::new();
    if !reply::is_error(&opening) {
        let discard = encode::strings(["DISCARD"]);
        verdicts = loan
            .call(&Batch::join(
                requests
                    .map(Request::frame)
                    .map(|frame| &frame[..])
                    .chain([&discard[..]]),
            ))
            .await;
        if reply::last(verdicts.clone()) == encode::OK {
            loan.give_back();
        }
    }
    (opening, verdicts)
}

/// A redirect comes only once Redis has found nothing else wrong with the command.
pub(super) fn queued_if_redirected(
    upstream: &Upstream,
    request: &Request,
    verdict: Bytes,
) -> Bytes {
    let key = upstream
        .commands()
        .find(request)
        .and_then(|command| command.keys(request).next());
    let slot = key.map_or(Slot::None, |key| Slot::of(request.arg(key.index)));
    Redirect::find(&verdict, slot).map_or(verdict, |_| QUEUED)
}
