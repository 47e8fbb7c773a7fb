//! Random pipelines must get the same bytes from Levee as from a plain Redis.

use std::{env, thread};

use fastrand::Rng;
use levee::sandbox::encode;

use super::words::Word;
use crate::support::*;

/// Clients run at once, each on its own keys, so that they share Levee's connections.
const CLIENTS: u64 = 4;
const PIPELINES_PER_CLIENT: usize = 60;
/// On three different nodes of a Cluster.
const TAGS: [&str; 3] = ["a", "b", "c"];
const KINDS: [&str; 6] = ["text", "count", "list", "hash", "set", "zset"];

/// `@kind` is a key, nearly always of that kind; `%` a key in any slot; `#` a number; `?` a value.
const IN_ONE_SLOT: &str = "GET @text, SET @text ?, SET @text ? NX, GETSET @text ?, GETDEL @text, \
    APPEND @text ?, STRLEN @text, GETRANGE @text # #, MSETNX @text ? @text ?, MGET @text @count, \
    INCR @count, INCRBY @count #, INCRBYFLOAT @count 0.5, DECR @count, GET @count, \
    RPUSH @list ? ?, LPUSH @list ?, LPOP @list, RPOP @list #, LRANGE @list 0 -1, LSET @list # ?, \
    LMOVE @list @list LEFT RIGHT, LTRIM @list # -1, \
    HSET @hash # #, HGET @hash #, HDEL @hash #, HINCRBY @hash # 1, HGETALL @hash, \
    SADD @set # #, SREM @set #, SMOVE @set @set #, SUNIONSTORE @set @set @set, SORT @set, \
    ZADD @zset # #, ZINCRBY @zset 0.25 #, ZPOPMIN @zset, ZRANGE @zset 0 -1 WITHSCORES, \
    ZSCORE @zset #, ZUNIONSTORE @zset 2 @zset @zset, \
    DEL @list @text, RENAME @text @text, COPY @hash @hash REPLACE, TYPE @set, \
    EXPIRE @text 100000, PERSIST @text, EXPIRE @count -1, PING, ECHO ?, \
    EVAL return{redis.call('INCR',KEYS[1]),ARGV[1]} 1 @count ?, \
    GET, NOSUCH ?, SET @text ? EX never";
const ACROSS_SLOTS: &str = "MGET % % % %, MSET % # % # % #, MSET % # %, DEL % %, UNLINK % % %, \
    EXISTS % % %, TOUCH % %";
const OUT_OF_PLACE: &str = "EXEC, DISCARD, UNWATCH, CLIENT SETNAME #, CLIENT GETNAME";

struct Generator {
    random: Rng,
    client: u64,
    cluster: bool,
    tag: &'static str,
    pipeline: Vec<Vec<Word>>,
}

impl Generator {
    fn next_pipeline(&mut self) -> Vec<Vec<Word>> {
        for _ in 0..self.random.usize(1..60) {
            self.tag = self.pick(&TAGS);
            match self.random.u8(..100) {
                0..65 => self.add_one_of(IN_ONE_SLOT),
                65..80 => self.add_one_of(ACROSS_SLOTS),
                80..90 => self.add_transaction(),
                90..93 => self.add_blocking_pop(),
                93..95 => self.add_subscription(),
                95..97 if !self.cluster => self.add("SELECT #"),
                _ => self.add_one_of(OUT_OF_PLACE),
            }
        }
        std::mem::take(&mut self.pipeline)
    }

    fn add_transaction(&mut self) {
        if self.random.bool() {
            self.add("WATCH @text @count");
            for _ in 0..self.random.u8(..3) {
                let commands = self.pick(&[IN_ONE_SLOT, ACROSS_SLOTS]);
                self.add_one_of(commands);
            }
        }
        self.add("MULTI");
        for _ in 0..self.random.u8(..6) {
            let spans_slots = !self.cluster && self.random.u8(..5) == 0;
            self.add_one_of(if spans_slots {
                ACROSS_SLOTS
            } else {
                IN_ONE_SLOT
            });
        }
        self.add_one_of("EXEC, EXEC, EXEC, DISCARD");
    }

    /// The push comes first, so that the pop never has to wait.
    fn add_blocking_pop(&mut self) {
        let key = self.key("list");
        self.add(&format!("RPUSH {key} ?"));
        self.add(&format!("BLPOP {key} 0"));
    }

    fn add_subscription(&mut self) {
        self.add("SUBSCRIBE news");
        self.add_one_of(IN_ONE_SLOT);
        self.add("UNSUBSCRIBE news");
    }

    fn add_one_of(&mut self, templates: &str) {
        let template = self.pick(&Vec::from_iter(templates.split(", ")));
        self.add(template);
    }

    fn add(&mut self, template: &str) {
        let command = template.split(' ').map(|word| self.fill(word)).collect();
        self.pipeline.push(command);
    }

    fn fill(&mut self, word: &str) -> Word {
        match word {
            "#" => self.random.i8(-1..4).to_string().into(),
            "?" => self.value(),
            "%" => {
                let (tag, kind) = (self.pick(&TAGS), self.pick(&["text", "count"]));
                self.key_in(tag, kind).into()
            }
            _ => match word.strip_prefix('@') {
                Some(kind) => self.key(kind).into(),
                None => word.into(),
            },
        }
    }

    fn key(&mut self, kind: &str) -> String {
        self.key_in(self.tag, kind)
    }

    fn key_in(&mut self, tag: &str, kind: &str) -> String {
        let kind = if self.random.u8(..40) == 0 {
            self.pick(&KINDS)
        } else {
            kind
        };
        format!("{}:{{{tag}}}{kind}{}", self.client, self.random.u8(..2))
    }

    fn value(&mut self) -> Word {
        let length = match self.random.u8(..100) {
            0 => self.random.usize(..40_000),
            _ => self.random.usize(..12),
        };
        (0..length)
            .map(|_| self.pick(b"\r\n\0\xff$*-1 ab"))
            .collect()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }
}

fn send_in_pieces(connection: &mut Connection, pipeline: &[Vec<Word>], random: &mut Rng) {
    let mut bytes = Vec::new();
    pipeline
        .iter()
        .for_each(|command| encode(command, &mut bytes));
    let mut rest = bytes.as_slice();
    while !rest.is_empty() {
        let longest = 1 << random.u8(..14);
        let (piece, later) = rest.split_at(random.usize(1..=longest).min(rest.len()));
        connection.send_raw(piece);
        rest = later;
    }
}

fn compare_client(plain: &Redis, proxy: &Proxy, mut generator: Generator, seed: u64) {
    let (mut redis, mut levee) = (plain.connect(), proxy.connect());
    let protocol = 2 + generator.client % 2;
    for connection in [&mut redis, &mut levee] {
        assert!(!connection.line(&format!("HELLO {protocol}")).is_error());
    }
    for _ in 0..PIPELINES_PER_CLIENT {
        let pipeline = generator.next_pipeline();
        send_in_pieces(&mut levee, &pipeline, &mut generator.random);
        for (at, expected) in redis.pipeline(&pipeline).into_iter().enumerate() {
            let history = || {
                let lines = pipeline[..=at].iter().map(|command| command.join(&b' '));
                String::from_iter(
                    lines.map(|line| format!("{:.200}\n", line.escape_ascii().to_string())),
                )
            };
            assert_eq!(
                levee.read(),
                expected,
                "seed {seed}, RESP{protocol}, after\n{}",
                history()
            );
        }
    }
}

fn compare(backend: &Backend) {
    let seed =
        env::var("LEVEE_SEED").map_or(1, |seed| seed.parse().expect("LEVEE_SEED is a number"));
    let mut seeds = Rng::with_seed(seed);
    let (plain, proxy) = (redis(), proxy_for(&backend.url()));
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            let generator = Generator {
                random: seeds.fork(),
                client,
                cluster: matches!(backend, Backend::Cluster(_)),
                tag: TAGS[0],
                pipeline: Vec::new(),
            };
            scope.spawn(|| compare_client(&plain, &proxy, generator, seed));
        }
    });
}

#[test]
fn random_pipelines_over_one_node() {
    compare(&Backend::Node(redis()));
}

#[test]
fn random_pipelines_over_a_cluster() {
    compare(&Backend::Cluster(cluster()));
}
