//! The reply scanner on any bytes, and the accessors on whatever it accepts.

#![no_main]

use bytes::Bytes;
use levee::resp::{ReplyScanner, encode, reply};

/// Where each reply ends when `piece_size` more bytes arrive at a time, and whether the rest is
/// malformed.
fn scan(bytes: &[u8], piece_size: usize) -> (Vec<usize>, bool) {
    let (mut scanner, mut ends, mut start) = (ReplyScanner::default(), Vec::new(), 0);
    let mut arrived = 0;
    for piece in bytes.chunks(piece_size) {
        arrived += piece.len();
        loop {
            match scanner.scan(&bytes[start..arrived]) {
                Ok(None) => break,
                Ok(Some(length)) => {
                    assert!(length > 0);
                    start += length;
                    ends.push(start);
                }
                Err(_) => return (ends, true),
            }
        }
    }
    (ends, false)
}

/// Returns the reply's children.
fn check(frame: &Bytes) -> Vec<Bytes> {
    let children = Vec::from_iter(reply::elements(frame));
    let text = reply::text(frame);
    match frame[0] {
        _ if reply::is_null(frame) => assert!(children.is_empty() && text.is_none()),
        kind @ (b'*' | b'~' | b'>' | b'%') => assert_eq!(encode::aggregate(kind, &children), frame),
        b'$' => {
            // The scanner trusts the length, and steps over the two bytes that follow the content.
            let again = encode::bulk(text.unwrap());
            assert_eq!(again[..again.len() - 2], frame[..frame.len() - 2]);
        }
        _ => assert!(children.is_empty()),
    }
    if let Some(number) = reply::integer(frame) {
        assert_eq!(encode::integer(number), frame);
    }
    assert!(!reply::has_code(frame, "ERR") || reply::is_error(frame));

    // Quoted in an error of Levee's own, no text can pose as a second reply.
    let quoted = encode::error(reply::string(frame));
    assert_eq!(reply::last(quoted.clone()), quoted);

    assert_eq!(reply::pairs(frame).count(), children.len() / 2);
    if let [name, value, ..] = &children[..]
        && let Some(Ok(name)) = reply::text(name).map(str::from_utf8)
    {
        assert_eq!(reply::field(frame, name), value);
    }
    children
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let whole = scan(bytes, usize::MAX);
    assert_eq!(scan(bytes, 1), whole);
    assert_eq!(scan(bytes, usize::from(*choice) + 2), whole);

    let mut unchecked = Vec::from_iter(reply::each(Bytes::copy_from_slice(bytes)));
    assert_eq!(unchecked.len(), whole.0.len());
    while let Some(frame) = unchecked.pop() {
        unchecked.extend(check(&frame));
    }
});
