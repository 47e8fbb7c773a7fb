//! Looks inside replies that the scanner has already found whole.

use bytes::Bytes;

use super::ReplyScanner;
use super::length::{self, Length};

#[inline]
pub fn is_error(reply: &[u8]) -> bool {
    matches!(reply.first(), Some(b'-' | b'!'))
}

#[inline]
pub fn is_null(reply: &[u8]) -> bool {
    matches!(reply, b"$-1\r\n" | b"_\r\n" | b"*-1\r\n")
}

/// `Err` is an error reply.
pub fn checked(reply: Bytes) -> Result<Bytes, Bytes> {
    if is_error(&reply) {
        Err(reply)
    } else {
        Ok(reply)
    }
}

/// Whether `reply` is an error whose first word is `code`.
pub fn has_code(reply: &[u8], code: &str) -> bool {
    let rest = reply.strip_prefix(b"-");
    let rest = rest.and_then(|text| text.strip_prefix(code.as_bytes()));
    matches!(rest, Some([b' ' | b'\r', ..]))
}

pub fn integer(reply: &[u8]) -> Option<i64> {
    length::integer(reply.strip_prefix(b":")?.strip_suffix(b"\r\n")?)
}

/// The content of a string or an error.
pub fn text(reply: &[u8]) -> Option<&[u8]> {
    const VERBATIM_FORMAT: usize = "txt:".len();
    let start = match (reply.first()?, length::read(reply, 1)) {
        (b'+' | b'-', _) => 1,
        (b'$' | b'!', Length::Found(0.., start)) => start,
        (b'=', Length::Found(0.., start)) => start + VERBATIM_FORMAT,
        _ => return None,
    };
    reply.get(start..reply.len() - 2)
}

/// [`text`] for parsing or a log; empty for a reply of another type.
pub fn string(reply: &[u8]) -> String {
    String::from_utf8_lossy(text(reply).unwrap_or_default()).into_owned()
}

#[inline]
fn first_length(replies: &[u8]) -> Option<usize> {
    ReplyScanner::default().scan(replies).ok()?
}

/// The replies that stand one after another in `replies`.
pub fn each(mut replies: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || Some(replies.split_to(first_length(&replies)?)))
}

/// [`each`], borrowed, which spares each a reference count.
#[inline]
pub fn series(mut replies: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || replies.split_off(..first_length(replies)?))
}

/// The last of the replies that stand one after another in `replies`.
pub fn last(replies: Bytes) -> Bytes {
    each(replies).last().unwrap_or_default()
}

/// What follows the header of an array, set, push or map; nothing for other types.
#[inline]
fn body(reply: &[u8]) -> &[u8] {
    let is_aggregate = matches!(reply.first(), Some(b'*' | b'~' | b'>' | b'%'));
    match is_aggregate.then(|| length::read(reply, 1)) {
        Some(Length::Found(_, start)) => &reply[start..],
        _ => &[],
    }
}

/// The children of an array, set, push or map (keys and values in turn); none for other types.
pub fn elements(reply: &Bytes) -> impl Iterator<Item = Bytes> + use<> {
    each(reply.slice_ref(body(reply)))
}

/// [`elements`], borrowed.
#[inline]
pub fn children(reply: &[u8]) -> impl Iterator<Item = &[u8]> {
    series(body(reply))
}

/// The entries of a map, or of the flat array that RESP2 sends in its place.
pub fn pairs(reply: &Bytes) -> impl Iterator<Item = (Bytes, Bytes)> + use<> {
    let mut elements = elements(reply);
    std::iter::from_fn(move || Some((elements.next()?, elements.next()?)))
}

/// The value under `name` in a map; empty if there is none.
pub fn field(reply: &Bytes, name: &str) -> Bytes {
    let found = pairs(reply).find(|(key, _)| text(key) == Some(name.as_bytes()));
    found.map(|(_, value)| value).unwrap_or_default()
}
