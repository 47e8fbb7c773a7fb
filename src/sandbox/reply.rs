//! Replies as exact bytes and as values.
//!
//! This shares no code with the proxy's scanner, so that tests judge it independently.

use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read};

/// One whole reply, exactly as received. It compares equal to a string of the same bytes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Reply(Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// RESP3's null, or RESP2's null string or array.
    Nil,
    Simple(String),
    Error(String),
    Integer(i64),
    Bulk(Vec<u8>),
    /// With its format prefix, such as `txt:`.
    Verbatim(Vec<u8>),
    Boolean(bool),
    Double(String),
    BigNumber(String),
    Array(Vec<Value>),
    Set(Vec<Value>),
    Push(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl Reply {
    /// Replaces this reply with the next one in `input`.
    pub(super) fn read_from(&mut self, input: &mut impl BufRead) -> io::Result<()> {
        let raw = &mut self.0;
        raw.clear();
        let mut missing = 1;
        while missing > 0 {
            let start = raw.len();
            input.read_until(b'\n', raw)?;
            let header = Header::parse(&raw[start..])?;
            missing = missing - 1 + header.children;
            if let Some(length) = header.payload {
                let wanted = length + 2;
                if input.take(wanted as u64).read_to_end(raw)? < wanted {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                if !raw.ends_with(b"\r\n") {
                    return Err(malformed(&raw[start..]));
                }
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The parsed reply, without RESP3 attributes.
    pub fn value(&self) -> Value {
        Value::parse(&mut self.bytes()).unwrap_or(Value::Nil)
    }

    /// See [`Value::text`].
    pub fn text(&self) -> String {
        self.value().text()
    }

    pub fn is_error(&self) -> bool {
        matches!(self.0.first(), Some(b'-' | b'!'))
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<&T> for Reply {
    fn eq(&self, other: &&T) -> bool {
        self.0 == other.as_ref()
    }
}

impl PartialEq<String> for Reply {
    fn eq(&self, other: &String) -> bool {
        self.0 == other.as_bytes()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Keeps a failed comparison of huge values readable.
        const SHOWN: usize = 2000;
        write!(
            f,
            "\"{}\"",
            self.0[..self.0.len().min(SHOWN)].escape_ascii()
        )?;
        if self.0.len() > SHOWN {
            write!(f, "… ({} bytes)", self.0.len())?;
        }
        Ok(())
    }
}

impl Value {
    fn parse(input: &mut &[u8]) -> Option<Self> {
        let line = input.split_off(..=memchr::memchr(b'\n', input)?)?;
        let header = Header::parse(line).ok()?;
        let body = match header.payload {
            Some(length) => &input.split_off(..length + 2)?[..length],
            None => header.rest,
        };
        let text = || String::from_utf8_lossy(body).into_owned();
        let children = (0..header.children).map(|_| Self::parse(input));
        let mut items = children.collect::<Option<Vec<_>>>()?;
        Some(match header.kind {
            b'$' | b'*' if header.rest == b"-1" => Self::Nil,
            b'+' => Self::Simple(text()),
            b'-' | b'!' => Self::Error(text()),
            b':' => Self::Integer(number(body)?),
            b'$' => Self::Bulk(body.into()),
            b'=' => Self::Verbatim(body.into()),
            b'#' => Self::Boolean(body == b"t"),
            b',' => Self::Double(text()),
            b'(' => Self::BigNumber(text()),
            b'*' => Self::Array(items),
            b'~' => Self::Set(items),
            b'>' => Self::Push(items),
            b'%' => {
                let mut items = items.into_iter();
                Self::Map(std::iter::from_fn(|| items.next().zip(items.next())).collect())
            }
            b'|' => items.pop()?,
            _ => Self::Nil,
        })
    }

    /// A string's or number's own text; anything else as `Debug` shows it.
    pub fn text(&self) -> String {
        match self {
            Self::Simple(text) | Self::Error(text) => text.clone(),
            Self::Double(text) | Self::BigNumber(text) => text.clone(),
            Self::Bulk(bytes) | Self::Verbatim(bytes) => String::from_utf8_lossy(bytes).into(),
            Self::Integer(number) => number.to_string(),
            other => format!("{other:?}"),
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }

    /// The elements of an array, set or push; none for anything else.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) => items,
            _ => &[],
        }
    }
}

/// The first line of an element, and what must follow it.
struct Header<'a> {
    kind: u8,
    rest: &'a [u8],
    payload: Option<usize>,
    children: usize,
}

impl<'a> Header<'a> {
    fn parse(line: &'a [u8]) -> io::Result<Self> {
        let &[kind, ref rest @ .., b'\r', b'\n'] = line else {
            return Err(match line.last() {
                Some(b'\n') => malformed(line),
                _ => ErrorKind::UnexpectedEof.into(),
            });
        };
        let length = || number::<usize>(rest).ok_or_else(|| malformed(line));
        let (payload, children) = match kind {
            b'$' | b'*' if rest == b"-1" => (None, 0),
            b':' if number::<i64>(rest).is_some() => (None, 0),
            b'+' | b'-' | b'_' | b'#' | b',' | b'(' => (None, 0),
            b'$' | b'=' | b'!' => (Some(length()?), 0),
            b'*' | b'~' | b'>' => (None, length()?),
            b'%' => (None, 2 * length()?),
            // An attribute's pairs are followed by the element that they describe.
            b'|' => (None, 2 * length()? + 1),
            _ => return Err(malformed(line)),
        };
        Ok(Self {
            kind,
            rest,
            payload,
            children,
        })
    }
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn malformed(bytes: &[u8]) -> io::Error {
    let message = format!("not a RESP reply: {:?}", Reply(bytes.into()));
    io::Error::new(ErrorKind::InvalidData, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(mut input: &[u8]) -> io::Result<Reply> {
        let mut reply = Reply::default();
        reply.read_from(&mut input).map(|()| reply)
    }

    #[test]
    fn reads_one_whole_reply_and_no_part_of_one() {
        let raw = "|1\r\n+ttl\r\n:1\r\n%1\r\n$2\r\n\r\n\r\n~2\r\n*-1\r\n#t\r\n";
        let reply = read(format!("{raw}+NEXT\r\n").as_bytes()).unwrap();
        assert_eq!(reply, raw);
        let set = Value::Set(vec![Value::Nil, Value::Boolean(true)]);
        let pair = (Value::Bulk(b"\r\n".into()), set);
        assert_eq!(reply.value(), Value::Map(vec![pair]));
        for cut in 0..raw.len() {
            let error = read(&raw.as_bytes()[..cut]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        }
    }

    #[test]
    fn refuses_what_is_not_resp() {
        for raw in ["OK\r\n", "+OK\n", ":x\r\n", "$1\r\nab\r\n", "*-2\r\n"] {
            let error = read(raw.as_bytes()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidData, "{raw:?}");
        }
    }
}
