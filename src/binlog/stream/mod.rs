//! The capped Redis Stream through which the follower tells every proxy what it has done.

mod entry;
mod reader;
mod writer;

pub(super) use self::entry::{Change, Extent};
pub(super) use self::reader::{Heard, read};
pub(super) use self::writer::Writer;

use anyhow::Result;
use bytes::Bytes;

use self::entry::Entry;
use super::context::Context;
use super::feed::Position;
use crate::resp::{Batch, reply};

/// The position that the stream has reached, if there is one.
pub(super) async fn last_position(context: &Context) -> Option<Position> {
    let (_, fields) = newest(context).await.ok()??;
    Some(Entry::parse(&fields)?.to)
}

/// The newest entry's id and fields.
async fn newest(context: &Context) -> Result<Option<(String, Bytes)>> {
    let key = &context.stream;
    let command = Batch::command([b"XREVRANGE", &key.name[..], b"+", b"-", b"COUNT", b"1"]);
    Ok(items(&context.call(key, &command).await?).next())
}

fn items(list: &Bytes) -> impl Iterator<Item = (String, Bytes)> + use<> {
    let pairs = reply::elements(list).filter_map(|item| reply::pairs(&item).next());
    pairs.map(|(id, fields)| (reply::string(&id), fields))
}
