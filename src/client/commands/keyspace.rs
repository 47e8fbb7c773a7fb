//! Listing keys: over every primary, and without Levee's own.

use bytes::Bytes;

use super::{Outcome, checked};
use crate::cache::side_key;
use crate::client::upstream::Upstream;
use crate::command::{Merge, Nodes};
use crate::redis::Link;
use crate::resp::{Batch, Request, encode, reply};

/// A Cluster cursor is the node's cursor times this, plus the node's place. Redis's cursors stay
/// under 2^43 up to half a billion keys per slot, so ours fit a JavaScript number.
const NODES_PER_CURSOR: u64 = 1024;
/// How often RANDOMKEY may draw one of Levee's keys before it searches instead.
const DRAWS: usize = 16;

pub(super) fn is_hidden(key: &[u8]) -> bool {
    reply::text(key).is_some_and(side_key::is_reserved)
}

/// An array of keys without the hidden ones.
pub(super) fn visible(keys: &[u8]) -> Bytes {
    encode::array(
        &reply::children(keys)
            .filter(|key| !is_hidden(key))
            .collect::<Vec<_>>(),
    )
}

pub(super) fn visible_page(page: &Bytes, next_cursor: impl FnOnce(u64) -> u64) -> Bytes {
    let (cursor, keys) = reply::pairs(page).next().unwrap_or_default();
    let cursor = next_cursor(reply::string(&cursor).parse().unwrap_or_default());
    encode::array(&[encode::bulk(cursor.to_string()), visible(&keys)])
}

pub(super) async fn keys(upstream: &Upstream, request: &Request) -> Outcome {
    let lists = upstream
        .pool
        .broadcast(Nodes::Primaries, &request.into())
        .await;
    Ok(visible(&checked(Merge::Concatenate.apply(&lists))?))
}

pub(super) async fn scan(upstream: &Upstream, request: &Request) -> Outcome {
    let cursor = str::from_utf8(request.arg(1))
        .ok()
        .and_then(|text| text.parse::<u64>().ok());
    let Some(cursor) = cursor.filter(|_| upstream.route.is_cluster()) else {
        return Ok(visible_page(
            &checked(upstream.ask(request).await)?,
            |cursor| cursor,
        ));
    };
    let links = &upstream.route.links;
    let node = (cursor % NODES_PER_CURSOR).min(links.len() as u64 - 1);
    let node_cursor = (cursor / NODES_PER_CURSOR).to_string();
    let args = [request.arg(0), node_cursor.as_bytes()]
        .into_iter()
        .chain(request.args_from(2));
    let page = checked(links[node as usize].call(&Batch::command(args)).await)?;
    Ok(visible_page(&page, |next| match next {
        0 => (node + 1) % links.len() as u64,
        _ => next.wrapping_mul(NODES_PER_CURSOR) + node,
    }))
}

pub(super) async fn random_key(upstream: &Upstream, request: &Request) -> Outcome {
    let mut links = upstream.route.links.clone();
    fastrand::shuffle(&mut links);
    for link in links {
        if let Some(key) = random_key_on(&link, request).await? {
            return Ok(key);
        }
    }
    Ok(upstream.pool.identity().protocol.null())
}

async fn random_key_on(link: &Link, request: &Request) -> Result<Option<Bytes>, Bytes> {
    for _ in 0..DRAWS {
        let key = checked(link.call(&request.into()).await)?;
        if !is_hidden(&key) {
            return Ok(Some(key).filter(|key| !reply::is_null(key)));
        }
    }
    let mut cursor = String::from("0");
    loop {
        let page = checked(
            link.call(&Batch::command(["SCAN", &cursor, "COUNT", "1000"]))
                .await,
        )?;
        let (next, keys) = reply::pairs(&page).next().unwrap_or_default();
        let found = reply::elements(&keys).find(|key| !is_hidden(key));
        cursor = reply::string(&next);
        if found.is_some() || cursor == "0" {
            return Ok(found);
        }
    }
}
