//! Requests together with the exact replies that they must get.

use std::io::Write;

use levee::sandbox::encode;

/// Keys that a workload picks from at random.
pub const WARM_KEYS: usize = 10_000;

/// One or more requests. Every key has a value of its own, so a misplaced reply shows.
#[derive(Default)]
pub struct Exchange {
    pub request: Vec<u8>,
    pub reply: Vec<u8>,
    pub keys: usize,
}

/// The id, padded on the left with `x`, or its last digits if it is too long.
pub fn value(id: usize, size: usize) -> Vec<u8> {
    let mut value = vec![b'x'; size];
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(id).bytes().rev();
    for (place, digit) in value.iter_mut().rev().zip(digits) {
        *place = digit;
    }
    value
}

impl Exchange {
    pub fn set(key: &str, value: &[u8]) -> Self {
        let mut exchange = Self::asking([b"SET", key.as_bytes(), value], 1);
        exchange.reply.extend(b"+OK\r\n");
        exchange
    }

    pub fn get(key: &str, value: Option<&[u8]>) -> Self {
        let mut exchange = Self::asking(["GET", key], 1);
        exchange.expect(value);
        exchange
    }

    pub fn mget(entries: &[(String, Vec<u8>)]) -> Self {
        let keys = entries.iter().map(|(key, _)| key.as_str());
        let mut exchange = Self::asking(["MGET"].into_iter().chain(keys), entries.len());
        exchange.expect_header('*', entries.len());
        for (_, value) in entries {
            exchange.expect(Some(value));
        }
        exchange
    }

    pub fn raw(command: impl IntoIterator<Item: AsRef<[u8]>>, reply: impl Into<Vec<u8>>) -> Self {
        Self {
            reply: reply.into(),
            ..Self::asking(command, 1)
        }
    }

    fn asking(command: impl IntoIterator<Item: AsRef<[u8]>>, keys: usize) -> Self {
        let mut exchange = Self {
            keys,
            ..Self::default()
        };
        encode(command, &mut exchange.request);
        exchange
    }

    fn expect(&mut self, value: Option<&[u8]>) {
        match value {
            Some(value) => {
                self.expect_header('$', value.len());
                self.reply.extend(value);
                self.reply.extend(b"\r\n");
            }
            None => self.reply.extend(b"$-1\r\n"),
        }
    }

    fn expect_header(&mut self, kind: char, length: usize) {
        write!(self.reply, "{kind}{length}\r\n").expect("a Vec takes every write");
    }

    pub fn append(&mut self, other: &Self) {
        self.request.extend_from_slice(&other.request);
        self.reply.extend_from_slice(&other.reply);
        self.keys += other.keys;
    }

    pub fn clear(&mut self) {
        self.request.clear();
        self.reply.clear();
        self.keys = 0;
    }
}

/// A SET and a GET for each of the keys outside every mapping.
pub fn plain(count: usize, size: usize) -> (Vec<Exchange>, Vec<Exchange>) {
    let pair = |id| {
        let (key, value) = (format!("bench:{id}"), value(id, size));
        (
            Exchange::set(&key, &value),
            Exchange::get(&key, Some(&value)),
        )
    };
    (0..count).map(pair).unzip()
}

pub fn any(exchanges: &[Exchange]) -> &Exchange {
    &exchanges[fastrand::usize(..exchanges.len())]
}
