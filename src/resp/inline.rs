//! Commands typed as a line of words, as in telnet or `redis-cli --pipe`.

use super::ProtocolError;

pub(super) fn split(line: &[u8]) -> Result<Vec<Vec<u8>>, ProtocolError> {
    let mut words = Vec::new();
    let mut rest = line.trim_ascii_start();
    while !rest.is_empty() {
        let (word, after) = take_word(rest).ok_or(ProtocolError::UnbalancedQuotes)?;
        words.push(word);
        rest = after.trim_ascii_start();
    }
    if is_http(&words) {
        return Err(ProtocolError::Http);
    }
    Ok(words)
}

fn is_http(words: &[Vec<u8>]) -> bool {
    match words {
        [_, target, version] if version.starts_with(b"HTTP/") => {
            target.starts_with(b"/") || target.starts_with(b"http") || target == b"*"
        }
        [first, ..] => is_http_word(first),
        [] => false,
    }
}

/// Redis hangs up on a command of this name, however it is framed.
pub fn is_http_word(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"POST") || name.eq_ignore_ascii_case(b"Host:")
}

/// A quote may open in the middle of a word, but its closing quote ends the word.
fn take_word(mut rest: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut word = Vec::new();
    let mut quote = None;
    loop {
        let (byte, used) = match (quote, rest) {
            (None, [] | [b' ' | b'\t' | b'\r', ..]) => return Some((word, rest)),
            (None, [opening @ (b'"' | b'\''), after @ ..]) => {
                (quote, rest) = (Some(*opening), after);
                continue;
            }
            (Some(_), []) => return None,
            (Some(closing), [byte, after @ ..]) if *byte == closing => {
                let ends_word = after.first().is_none_or(u8::is_ascii_whitespace);
                return ends_word.then_some((word, after));
            }
            (Some(b'\''), [b'\\', b'\'', ..]) => (b'\'', 2),
            (Some(b'"'), [b'\\', escaped, after @ ..]) => unescape(*escaped, after),
            (_, [byte, ..]) => (*byte, 1),
        };
        word.push(byte);
        rest = &rest[used..];
    }
}

/// The byte that a backslash and what follows stand for, and how many bytes they take.
fn unescape(escaped: u8, after: &[u8]) -> (u8, usize) {
    let hex = |at: usize| char::from(*after.get(at)?).to_digit(16);
    match (escaped, hex(0), hex(1)) {
        (b'x', Some(high), Some(low)) => ((high * 16 + low) as u8, 4),
        (b'n', ..) => (b'\n', 2),
        (b'r', ..) => (b'\r', 2),
        (b't', ..) => (b'\t', 2),
        (b'b', ..) => (0x08, 2),
        (b'a', ..) => (0x07, 2),
        (other, ..) => (other, 2),
    }
}
