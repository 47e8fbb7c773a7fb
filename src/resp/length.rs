//! The number in a `*3` or `$5` header.

/// A sign, 19 digits and CRLF.
const LONGEST_LINE: usize = 22;

pub(super) enum Length {
    Incomplete,
    Invalid,
    /// The number, and the offset just past its CRLF.
    Found(i64, usize),
}

/// Reads the number at `start`. It is as strict as Redis (no `+`, no leading zero), because a
/// header that Redis rejected would cost every client the shared connection.
#[inline(always)]
pub(super) fn read(input: &[u8], start: usize) -> Length {
    let digit = |byte: u8| i64::from(byte - b'0');
    match input[start..] {
        [a @ b'0'..=b'9', b'\r', b'\n', ..] => Length::Found(digit(a), start + 3),
        [a @ b'1'..=b'9', b @ b'0'..=b'9', b'\r', b'\n', ..] => {
            Length::Found(digit(a) * 10 + digit(b), start + 4)
        }
        [
            a @ b'1'..=b'9',
            b @ b'0'..=b'9',
            c @ b'0'..=b'9',
            b'\r',
            b'\n',
            ..,
        ] => Length::Found(digit(a) * 100 + digit(b) * 10 + digit(c), start + 5),
        _ => read_long(input, start),
    }
}

fn read_long(input: &[u8], start: usize) -> Length {
    let line = &input[start..input.len().min(start + LONGEST_LINE)];
    match line.iter().position(|&byte| byte == b'\n') {
        None if line.len() < LONGEST_LINE => Length::Incomplete,
        None => Length::Invalid,
        Some(end) => line[..end]
            .strip_suffix(b"\r")
            .and_then(integer)
            .map_or(Length::Invalid, |n| Length::Found(n, start + end + 1)),
    }
}

/// Reads an integer in the one spelling that Redis accepts.
pub fn integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = match text {
        b"0" => return Some(0),
        [b'1'..=b'9', ..] => (1, text),
        [b'-', b'1'..=b'9', ..] => (-1, &text[1..]),
        _ => return None,
    };
    digits.iter().try_fold(0i64, |number, byte| {
        let digit = byte.is_ascii_digit().then(|| i64::from(byte - b'0'))?;
        number.checked_mul(10)?.checked_add(sign * digit)
    })
}
