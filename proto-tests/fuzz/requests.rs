//! The request scanner, on any bytes that a client may send.

#![no_main]

use levee::resp::{Batch, Input, ProtocolError, Request, RequestScanner, encode};

/// The frames found, and the error that ended the scan.
fn scan<'a>(
    pieces: impl Iterator<Item = &'a [u8]>,
    before_login: bool,
) -> (Vec<Vec<u8>>, Option<ProtocolError>) {
    let mut scanner = RequestScanner::default();
    scanner.before_login = before_login;
    let (mut input, mut frames) = (Input::default(), Vec::new());
    for piece in pieces {
        input.open.extend_from_slice(piece);
        loop {
            match scanner.next(&mut input) {
                Ok(None) => break,
                Ok(Some(request)) => frames.push(checked(&request)),
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}

/// The frame goes to Redis on a shared connection, so it must be exactly what its arguments spell.
fn checked(request: &Request) -> Vec<u8> {
    assert!(request.count() > 0);
    let mut spelled = Vec::new();
    levee::sandbox::encode(request.args_from(0), &mut spelled);
    assert_eq!(request.frame()[..], spelled);
    assert_eq!(encode::strings(request.args_from(0)), spelled);
    for (index, argument) in request.args_from(0).enumerate() {
        let text = String::from_utf8_lossy(argument);
        let number = text.parse().ok().filter(|it: &i64| it.to_string() == text);
        assert_eq!(request.integer(index), number);
    }
    spelled
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let (before_login, piece_size) = (choice & 1 == 1, usize::from(choice / 2) + 2);
    let whole = scan([bytes].into_iter(), before_login);
    assert_eq!(scan(bytes.chunks(1), before_login), whole);
    assert_eq!(scan(bytes.chunks(piece_size), before_login), whole);

    let batch = Batch::join(&whole.0);
    let found_again = batch.requests().map(|it| checked(&it));
    assert_eq!(Vec::from_iter(found_again), whole.0);
});
