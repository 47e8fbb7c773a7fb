//! Spreads the expiries that an application sets on guarded keys.

use std::time::Duration;

use crate::cache::Cache;
use crate::command::Command;
use crate::resp::Request;

/// Longer than any cache's expiry, and far from overflowing Redis's clock.
const LONGEST_AMOUNT: u64 = 1 << 40;

/// Lengthens the command's expiry, if it sets one. An absolute time is left alone: it means a
/// moment, not a span.
#[inline]
pub(in crate::client) fn spread_expiry(
    cache: Option<&Cache>,
    command: &Command,
    request: &mut Request,
) {
    if let Some(cache) =
        cache.filter(|cache| command.writes && !cache.mappings().guards().is_empty())
        && let Some(spread) = rewrite(cache, command, request)
    {
        *request = spread;
    }
}

fn rewrite(cache: &Cache, command: &Command, request: &Request) -> Option<Request> {
    let (at, in_seconds) = match &*command.name {
        "setex" | "expire" => (2, true),
        "psetex" | "pexpire" => (2, false),
        "set" => {
            let option =
                (3..request.count()).find(|&at| request.is(at, "EX") || request.is(at, "PX"))?;
            (option + 1, request.is(option, "EX"))
        }
        _ => return None,
    };
    let amount = u64::try_from(request.integer(at)?)
        .ok()
        .filter(|amount| (1..LONGEST_AMOUNT).contains(amount))?;
    let guard = cache.mappings().guard(&request.shared_arg(1))?;
    // The unit stays, and with it the command that the user's ACL names.
    let spread = match in_seconds {
        true => guard
            .spread(Duration::from_secs(amount))
            .as_secs_f64()
            .round() as u64,
        false => guard.spread(Duration::from_millis(amount)).as_millis() as u64,
    };
    let spread = spread.to_string();
    let args = request.args_from(0).enumerate();
    Some(Request::new(args.map(|(index, arg)| {
        if index == at { spread.as_bytes() } else { arg }
    })))
}
