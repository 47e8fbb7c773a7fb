//! Builds the frames that Levee writes itself.

use std::fmt::Display;

use bytes::Bytes;
use smallvec::SmallVec;

pub const OK: Bytes = Bytes::from_static(b"+OK\r\n");
pub const EMPTY_ARRAY: Bytes = Bytes::from_static(b"*0\r\n");
/// Room for a type byte, a length and two CRLFs.
const FRAMING: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

impl Protocol {
    fn pick<T>(self, resp2: T, resp3: T) -> T {
        match self {
            Self::Resp2 => resp2,
            Self::Resp3 => resp3,
        }
    }

    pub fn null(self) -> Bytes {
        Bytes::from_static(self.pick(b"$-1\r\n", b"_\r\n"))
    }

    pub fn null_array(self) -> Bytes {
        Bytes::from_static(self.pick(b"*-1\r\n", b"_\r\n"))
    }

    pub fn set(self, elements: &[Bytes]) -> Bytes {
        aggregate(self.pick(b'*', b'~'), elements)
    }

    pub fn push(self, elements: &[Bytes]) -> Bytes {
        aggregate(self.pick(b'*', b'>'), elements)
    }

    pub fn map<K: AsRef<[u8]>>(self, entries: impl IntoIterator<Item = (K, Bytes)>) -> Bytes {
        let flat = entries.into_iter().flat_map(|(k, v)| [bulk(k), v]);
        aggregate(self.pick(b'*', b'%'), &flat.collect::<Vec<_>>())
    }

    /// Text for people to read, such as INFO's.
    pub fn verbatim(self, text: &str) -> Bytes {
        match self {
            Self::Resp2 => bulk(text),
            Self::Resp3 => format!("={}\r\ntxt:{text}\r\n", text.len() + 4).into(),
        }
    }
}

#[inline]
fn put_header(out: &mut Vec<u8>, kind: u8, number: usize) {
    let digit = |number: usize| b'0' + (number % 10) as u8;
    // Most are this short, and copying a fixed size takes no call.
    match number {
        ..10 => out.extend_from_slice(&[kind, digit(number), b'\r', b'\n']),
        10..100 => out.extend_from_slice(&[kind, digit(number / 10), digit(number), b'\r', b'\n']),
        _ => put_number(out, kind, number),
    }
}

fn put_number(out: &mut Vec<u8>, kind: u8, number: impl itoa::Integer) {
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    out.extend_from_slice(b"\r\n");
}

#[inline]
fn put_bulk(out: &mut Vec<u8>, content: &[u8]) {
    put_header(out, b'$', content.len());
    out.extend_from_slice(content);
    out.extend_from_slice(b"\r\n");
}

pub fn bulk(content: impl AsRef<[u8]>) -> Bytes {
    let mut out = Vec::with_capacity(content.as_ref().len() + FRAMING);
    put_bulk(&mut out, content.as_ref());
    out.into()
}

pub fn integer(number: impl itoa::Integer) -> Bytes {
    let mut out = Vec::with_capacity(FRAMING);
    put_number(&mut out, b':', number);
    out.into()
}

/// An error reply. Line breaks become spaces, so quoted input can't pose as a further reply.
pub fn error(message: impl Display) -> Bytes {
    let line = message.to_string().replace(['\r', '\n'], " ");
    format!("-{line}\r\n").into()
}

/// An array of bulk strings, which is also the form of a command.
pub fn strings<A: AsRef<[u8]>>(items: impl IntoIterator<Item = A>) -> Bytes {
    let items: SmallVec<[A; 8]> = items.into_iter().collect();
    let size: usize = items.iter().map(|item| item.as_ref().len() + FRAMING).sum();
    let mut out = Vec::with_capacity(size + FRAMING);
    put_strings(&mut out, &items);
    out.into()
}

/// Appends what [`strings`] would return.
#[inline]
pub fn put_strings(out: &mut Vec<u8>, items: &[impl AsRef<[u8]>]) {
    put_header(out, b'*', items.len());
    for item in items {
        put_bulk(out, item.as_ref());
    }
}

pub fn array(elements: &[impl AsRef<[u8]>]) -> Bytes {
    aggregate(b'*', elements)
}

/// Puts finished frames under a header of type `kind`. A map takes keys and values in turn.
pub fn aggregate(kind: u8, elements: &[impl AsRef<[u8]>]) -> Bytes {
    let size: usize = elements.iter().map(|element| element.as_ref().len()).sum();
    let mut out = Vec::with_capacity(size + FRAMING);
    let per_entry = if kind == b'%' { 2 } else { 1 };
    put_header(&mut out, kind, elements.len() / per_entry);
    for element in elements {
        out.extend_from_slice(element.as_ref());
    }
    out.into()
}

/// The same frame under another type byte.
pub fn retyped(kind: u8, frame: &[u8]) -> Bytes {
    [&[kind], &frame[1..]].concat().into()
}
