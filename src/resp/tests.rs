//! The scanners against an independent encoder, with their input cut at every byte.

use bytes::{Bytes, BytesMut};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use redis_protocol::resp3::encode::complete::extend_encode;
use redis_protocol::resp3::types::{BytesFrame, VerbatimStringFormat};

use super::*;

type Args = Vec<Vec<u8>>;

/// Bytes rich in the ones that mean something to the protocol.
fn content() -> impl Strategy<Value = Vec<u8>> {
    let special = prop::sample::select(b"\r\n*$-019".as_slice());
    vec(prop_oneof![any::<u8>(), special], 0..120)
}

fn blob(data: Vec<u8>) -> BytesFrame {
    BytesFrame::BlobString {
        data: data.into(),
        attributes: None,
    }
}

fn array(data: Vec<BytesFrame>) -> BytesFrame {
    BytesFrame::Array {
        data,
        attributes: None,
    }
}

fn any_reply() -> impl Strategy<Value = BytesFrame> {
    let attributes = || None;
    let leaf = prop_oneof![
        Just(BytesFrame::Null),
        content().prop_map(blob),
        content().prop_map(move |data| BytesFrame::BlobError {
            data: data.into(),
            attributes: attributes()
        }),
        content().prop_map(move |data| BytesFrame::VerbatimString {
            data: data.into(),
            format: VerbatimStringFormat::Text,
            attributes: attributes()
        }),
        "[ -~]{0,30}".prop_map(move |data| BytesFrame::SimpleString {
            data: data.into(),
            attributes: attributes()
        }),
        "[ -~]{0,30}".prop_map(move |data| BytesFrame::SimpleError {
            data: data.into(),
            attributes: attributes()
        }),
        "[1-9][0-9]{0,40}".prop_map(move |data| BytesFrame::BigNumber {
            data: data.into(),
            attributes: attributes()
        }),
        any::<i64>().prop_map(move |data| BytesFrame::Number {
            data,
            attributes: attributes()
        }),
        any::<bool>().prop_map(move |data| BytesFrame::Boolean {
            data,
            attributes: attributes()
        }),
        (-1e9..1e9).prop_map(move |data| BytesFrame::Double {
            data,
            attributes: attributes()
        }),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let entries = vec((content().prop_map(blob), inner.clone()), 0..3).boxed();
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(array),
            vec(inner, 0..4).prop_map(|data| BytesFrame::Push {
                data,
                attributes: None
            }),
            vec(content().prop_map(blob), 0..4).prop_map(|data| BytesFrame::Set {
                data: data.into_iter().collect(),
                attributes: None
            }),
            (entries.clone(), prop::option::of(entries)).prop_map(|(data, attributes)| {
                BytesFrame::Map {
                    data: data.into_iter().collect(),
                    attributes: attributes.map(|pairs| pairs.into_iter().collect()),
                }
            }),
        ]
    })
}

fn encoded(frame: &BytesFrame) -> Vec<u8> {
    let mut out = BytesMut::new();
    extend_encode(&mut out, frame, false).unwrap();
    out.to_vec()
}

/// Every way to cut `bytes` in two, and then one byte at a time.
fn cuts(bytes: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    let in_two = (0..=bytes.len()).map(|at| vec![&bytes[..at], &bytes[at..]]);
    in_two.chain([bytes.chunks(1).collect()])
}

fn scan_requests(pieces: &[&[u8]]) -> (Vec<Args>, Option<ProtocolError>) {
    let (mut scanner, mut input, mut found) = (RequestScanner::default(), Input::default(), vec![]);
    for piece in pieces {
        input.open.extend_from_slice(piece);
        loop {
            match scanner.next(&mut input) {
                Ok(Some(request)) => found.push(request.args_from(0).map(Vec::from).collect()),
                Ok(None) => break,
                Err(error) => return (found, Some(error)),
            }
        }
    }
    (found, None)
}

fn scan_replies(pieces: &[&[u8]]) -> Result<Args, MalformedReply> {
    let (mut scanner, mut input, mut found) = (ReplyScanner::default(), Input::default(), vec![]);
    for piece in pieces {
        input.open.extend_from_slice(piece);
        while let Some(reply) = scanner.next(&mut input)? {
            found.push(reply.to_vec());
        }
    }
    Ok(found)
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn requests_survive_every_cut(commands in vec(vec(content(), 1..8), 1..3)) {
        let frames = commands.iter().map(|args| array(args.iter().cloned().map(blob).collect()));
        let wire: Vec<u8> = frames.flat_map(|frame| encoded(&frame)).collect();
        prop_assert_eq!(&Batch::join(commands.iter().map(encode::strings)).bytes[..], &wire);
        for pieces in cuts(&wire) {
            prop_assert_eq!(scan_requests(&pieces), (commands.clone(), None));
        }
    }

    #[test]
    fn replies_survive_every_cut(replies in vec(any_reply(), 1..3)) {
        let mut frames: Args = replies.iter().map(encoded).collect();
        frames.push(b"*2\r\n$-1\r\n*-1\r\n".to_vec());
        for pieces in cuts(&frames.concat()) {
            prop_assert_eq!(&scan_replies(&pieces).unwrap(), &frames);
        }
    }

    #[test]
    fn a_leading_get_is_what_the_scanner_finds(key in content(), damage in any::<(usize, u8)>()) {
        let get = encode::strings([&b"GET"[..], &key]);
        prop_assert_eq!(leading_get(&get.repeat(2)).map(|(key, end)| (key.to_vec(), end)), Some((key, get.len())));
        prop_assert!((0..get.len()).all(|end| leading_get(&get[..end]).is_none()));
        let mut damaged = get.to_vec();
        damaged[damage.0 % get.len()] = damage.1;
        if let Some((key, end)) = leading_get(&damaged) {
            let expected = vec![vec![b"GET".to_vec(), key.to_vec()]];
            prop_assert_eq!(scan_requests(&[&damaged[..end]]), (expected, None));
        }
    }

    #[test]
    fn noise_gives_the_same_result_at_every_cut(noise in "([*$%+]-?[0-3]{0,2}\r\n|[ab\"' \r\n\\\\]){0,16}") {
        let whole = [noise.as_bytes()];
        for pieces in cuts(noise.as_bytes()) {
            prop_assert_eq!(scan_requests(&pieces), scan_requests(&whole));
            prop_assert_eq!(scan_replies(&pieces), scan_replies(&whole));
        }
    }
}

#[test]
fn bytes_may_arrive_while_earlier_commands_wait_to_be_taken() {
    let wire = "*1\r\n$1\r\na\r\nb\r\n*1\r\n$1\r\nc\r\nd\r\n*1\r\n$1\r\ne\r\n";
    for pieces in cuts(wire.as_bytes()) {
        let (mut scanner, mut input, mut names) =
            (RequestScanner::default(), Input::default(), vec![]);
        for piece in pieces {
            input.open.extend_from_slice(piece);
            names.extend(scanner.next(&mut input).unwrap().map(|it| it.arg(0)[0]));
        }
        while let Some(request) = scanner.next(&mut input).unwrap() {
            names.push(request.arg(0)[0]);
        }
        assert_eq!(names, b"abcde");
        assert!(input.is_empty());
    }
}

#[test]
fn inline_commands_follow_redis_quoting() {
    let line = b"\r\n  SET a\"b \\x41\\n\\q\" 'it\\'s \\n' \"\"\r\n*0\r\n*-1\r\nPING\n";
    let set = [&b"SET"[..], b"ab A\nq", b"it's \\n", b""].map(Vec::from);
    for pieces in cuts(line) {
        let expected = vec![set.to_vec(), vec![b"PING".to_vec()]];
        assert_eq!(scan_requests(&pieces), (expected, None));
    }
}

#[test]
fn bad_requests_are_named() {
    use ProtocolError::*;
    let long_line = "a".repeat(70_000);
    for (input, expected) in [
        ("*x\r\n", ArrayLength),
        ("*01\r\n", ArrayLength),
        ("*16777217\r\n", ArrayLength),
        ("*11111111111111111111111111", ArrayLength),
        ("*1\r\n$+1\r\n", BulkLength),
        ("*1\r\n$-1\r\n", BulkLength),
        ("*1\r\n$536870913\r\n", BulkLength),
        ("*1\r\n*1\r\n", ExpectedBulk(b'*')),
        ("*1\r\n$1\r\nabc", ExpectedCrlf),
        ("GET \"a\r\n", UnbalancedQuotes),
        ("GET 'a'b\r\n", UnbalancedQuotes),
        ("GET / HTTP/1.1\r\n", Http),
        ("host: example\r\n", Http),
        (&long_line, InlineTooBig),
    ] {
        assert_eq!(scan_requests(&[input.as_bytes()]), (vec![], Some(expected)));
    }
}

#[test]
fn nesting_has_no_limit() {
    let deep = "*1\r\n".repeat(1_000_000) + ":1\r\n";
    let found = ReplyScanner::default().scan(deep.as_bytes());
    assert_eq!(found, Ok(Some(deep.len())));
}

#[test]
fn replies_can_be_taken_apart() {
    let map = Bytes::from("%2\r\n+a\r\n=6\r\ntxt:hi\r\n$1\r\nb\r\n*2\r\n:-7\r\n_\r\n");
    assert_eq!(reply::string(&reply::field(&map, "a")), "hi");
    let list: Vec<_> = reply::elements(&reply::field(&map, "b")).collect();
    assert_eq!(reply::integer(&list[0]), Some(-7));
    assert!(reply::is_null(&list[1]));
    assert!(reply::field(&map, "c").is_empty());
    assert!(reply::has_code(b"-ASK 1 a:1\r\n", "ASK") && !reply::has_code(b"-ASKED\r\n", "ASK"));
    assert_eq!(encode::error("ERR a\r\n+b"), "-ERR a  +b\r\n");
}
