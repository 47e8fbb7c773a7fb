//! Work beyond GET and SET, beside whichever peers can do it.

use std::iter::repeat_with;
use std::time::Instant;

use anyhow::{Result, ensure};
use levee::sandbox::{Client, Folder};

use crate::Bench;
use crate::forwarding::Field;
use crate::load::{Load, preload};
use crate::meter::{Meter, Sample};
use crate::options::Peer;
use crate::report::{self, Contender};
use crate::traffic::{self, Exchange, WARM_KEYS, any};

/// Different requests of each kind.
const VARIANTS: usize = 100;
const SUBSCRIBERS: usize = 200;
const MESSAGES_PER_BURST: usize = 32;

type Round = fn(&Bench, &Peer) -> Result<Sample>;

struct Case {
    title: String,
    pipeline: usize,
    greeting: Option<&'static [&'static str]>,
    setup: Vec<Exchange>,
    exchanges: Vec<Exchange>,
}

impl Case {
    /// `make` gives one variant's set-up and its measured exchange.
    fn new(
        title: impl Into<String>,
        pipeline: usize,
        make: impl Fn(usize) -> (Option<Exchange>, Exchange),
    ) -> Self {
        let (setup, exchanges): (Vec<_>, _) = (0..VARIANTS).map(make).unzip();
        let setup = setup.into_iter().flatten().collect();
        Self {
            title: title.into(),
            pipeline,
            greeting: None,
            setup,
            exchanges,
        }
    }
}

fn cases(keys: usize, size: usize) -> Vec<Case> {
    let entry = |id: usize| (format!("bench:{id}"), traffic::value(id, size));
    let mget = |count: usize, pipeline| {
        Case::new(
            format!("MGET of {count} keys, each counted"),
            pipeline,
            |_| {
                (
                    None,
                    Exchange::mget(&Vec::from_iter(
                        (0..count).map(|_| entry(fastrand::usize(..keys))),
                    )),
                )
            },
        )
    };
    let collection = |[write, read]: [&str; 2], range: &[&str], items: usize, added: usize| {
        Case::new(format!("{read} of {items} elements"), 1, |variant| {
            let key = format!("bench:{read}:{variant}");
            // Short enough for a hash to keep its order.
            let items =
                Vec::from_iter((0..items).map(|item| traffic::value(item, size.clamp(4, 60))));
            let mut setup = Exchange::raw(
                ["EVAL", "redis.call('DEL', KEYS[1]) return 0", "1", &key],
                ":0\r\n",
            );
            let args = [write.as_bytes(), key.as_bytes()]
                .into_iter()
                .chain(items.iter().map(Vec::as_slice));
            setup.append(&Exchange::raw(args, format!(":{added}\r\n")));
            let mut reply = Vec::new();
            levee::sandbox::encode(&items, &mut reply);
            (
                Some(setup),
                Exchange::raw([read, &key].iter().chain(range), reply),
            )
        })
    };
    let get = |id: usize| {
        let (key, value) = entry(id % keys);
        Exchange::get(&key, Some(&value))
    };
    let script = Case::new("EVAL", 32, |id| {
        let args = [
            "EVAL",
            "return redis.call('GET', KEYS[1])",
            "1",
            &entry(id % keys).0,
        ];
        (None, Exchange::raw(args, get(id).reply))
    });
    let transaction = Case::new("MULTI, GET, EXEC, counted as one", 8, |id| {
        let mut block = Exchange::raw(["MULTI"], "+OK\r\n");
        block.append(&Exchange {
            reply: "+QUEUED\r\n".into(),
            ..get(id)
        });
        block.append(&Exchange::raw(
            ["EXEC"],
            [b"*1\r\n", &get(id).reply[..]].concat(),
        ));
        (None, Exchange { keys: 1, ..block })
    });
    let resp3 = Case {
        greeting: Some(&["HELLO", "3"]),
        ..Case::new("GET in RESP3", 32, |id| (None, get(id)))
    };
    vec![
        mget(2, 16),
        mget(1000, 1),
        collection(["RPUSH", "LRANGE"], &["0", "-1"], 1000, 1000),
        collection(["HSET", "HGETALL"], &[], 200, 100),
        script,
        transaction,
        resp3,
    ]
}

pub fn compare(bench: &Bench, field: &Field) -> Result<()> {
    let options = &bench.options;
    for case in cases(options.key_count(WARM_KEYS), options.value_size.get()) {
        let contenders = field.peers.iter().filter_map(|peer| {
            let load = Load {
                greeting: case.greeting,
                ..Load::on(peer, options, case.pipeline)
            };
            preload(peer, options, &case.setup)
                .and_then(|()| load.run(case.exchanges.iter().take(1)))
                .ok()?;
            let exchanges = &case.exchanges;
            Some(Contender::new(&peer.name, move || {
                load.run(repeat_with(|| any(exchanges)))
            }))
        });
        compare_able(
            bench,
            &format!("{}, pipeline {}", case.title, case.pipeline),
            contenders,
        )?;
    }
    let by_hand: [(&str, Round); 2] = [
        ("SCAN, each key found counted", scan),
        ("PUBLISH to 200 subscribers, each delivery counted", fan_out),
    ];
    for (title, round) in by_hand {
        let able = field.peers.iter().filter(|peer| round(bench, peer).is_ok());
        compare_able(
            bench,
            title,
            able.map(|peer| Contender::new(&peer.name, move || round(bench, peer))),
        )?;
    }
    tls(bench, &field.peers[0])
}

/// Leaves out the peers that can't do the work, but never Levee.
fn compare_able<'a>(
    bench: &Bench,
    title: &str,
    able: impl Iterator<Item = Contender<'a>>,
) -> Result<()> {
    let able = Vec::from_iter(able);
    ensure!(
        able.first().is_some_and(|first| first.name == "Levee"),
        "Levee failed at {title}"
    );
    report::compare(bench, title, &able)
}

fn scan(bench: &Bench, peer: &Peer) -> Result<Sample> {
    let (mut client, mut cursor) = (Client::connect(peer.address)?, String::from("0"));
    let mut meter = Meter::start(peer.into())?;
    while meter.is_within(bench.options.seconds) {
        let sent = Instant::now();
        let page = client.run(["SCAN", &cursor, "COUNT", "100"])?.value();
        cursor = page.items()[0].text();
        meter.record(page.items()[1].items().len(), sent);
    }
    meter.finish()
}

fn fan_out(bench: &Bench, peer: &Peer) -> Result<Sample> {
    let subscribe = |_| {
        let mut client = Client::connect(peer.address)?;
        client.run(["SUBSCRIBE", "bench:news"]).map(|_| client)
    };
    let mut subscribers = (0..SUBSCRIBERS)
        .map(subscribe)
        .collect::<Result<Vec<_>>>()?;
    let (mut publisher, message) = (
        Client::connect(peer.address)?,
        traffic::value(0, bench.options.value_size.get()),
    );
    let mut expected = Vec::new();
    levee::sandbox::encode([&b"message"[..], b"bench:news", &message], &mut expected);
    let mut meter = Meter::start(peer.into())?;
    while meter.is_within(bench.options.seconds) {
        let sent = Instant::now();
        publisher.pipeline([[&b"PUBLISH"[..], b"bench:news", &message]; MESSAGES_PER_BURST])?;
        for subscriber in &mut subscribers {
            for _ in 0..MESSAGES_PER_BURST {
                ensure!(subscriber.read()? == &expected, "wrong message");
            }
        }
        meter.record(SUBSCRIBERS * MESSAGES_PER_BURST, sent);
    }
    meter.finish()
}

/// The generator speaks no TLS, so a second Levee on its core does that for it, on one connection.
fn tls(bench: &Bench, plain: &Peer) -> Result<()> {
    let (folder, signed) = (
        Folder::new()?,
        rcgen::generate_simple_self_signed(["127.0.0.1".into()])?,
    );
    let cert = folder.write("cert.pem", signed.cert.pem())?;
    let key = folder.write("key.pem", signed.signing_key.serialize_pem())?;
    let secure = bench.levee(&format!(
        "[clients]\ntls_cert = {cert:?}\ntls_key = {key:?}"
    ))?;
    let fronts = [
        (plain.clone(), format!("url = 'redis://{}'", plain.address)),
        (
            Peer::of("Levee, TLS", &secure),
            format!("url = 'rediss://{}'\ntls_ca = {cert:?}", secure.address()),
        ),
    ];
    let (_, gets) = traffic::plain(
        bench.options.key_count(WARM_KEYS),
        bench.options.value_size.get(),
    );
    let contenders = fronts.into_iter().map(|(peer, redis)| {
        let front = crate::start_levee(&format!("workers = 1\n[redis]\n{redis}"))?;
        let (load, gets) = (Load::on(&peer, &bench.options, 32), &gets);
        Ok(Contender::new(peer.name, move || {
            Load {
                address: front.address(),
                ..load
            }
            .run(repeat_with(|| any(gets)))
        }))
    });
    report::compare(
        bench,
        "GET behind another proxy, pipeline 32",
        &contenders.collect::<Result<Vec<_>>>()?,
    )
}
