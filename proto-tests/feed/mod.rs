//! The binlog feed against a real database, without Redis.

mod cascades;
mod delivery;
mod joins;
mod keys;
mod positions;
mod prerequisites;
mod rows;
mod scan;
mod statements;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use levee::binlog::feed::{Changes, Feed, FeedError, Position, Probe};
use levee::config::Config;
use levee::mapping::Mappings;
use levee::mysql::Settings;
use levee::sandbox::{PATIENCE, Session};
use tokio::runtime::{Builder, Runtime};

use crate::mysql::{is_mariadb, mapping};
use crate::support::*;

const ITEMS: &str = "CREATE TABLE items (id INT PRIMARY KEY, v INT); \
    INSERT INTO items VALUES (1, 10), (2, 20); CREATE TABLE other (id INT PRIMARY KEY);";

/// `item:<id>` on the table of [`ITEMS`].
fn items() -> String {
    mapping("item:<id>", "SELECT v FROM items WHERE id = :id")
}

/// A server of its own, with [`ITEMS`] in the schema `shop`.
fn own_server(arguments: &[&str]) -> (Database, Schema) {
    let database = Database::start(arguments).unwrap();
    let schema = database.create_schema("shop").unwrap();
    schema.run(ITEMS).unwrap();
    (database, schema)
}

/// A SELECT of the numbers from 0 to just below a power of ten, as `n`.
fn numbers(digits: u32) -> String {
    let ten = (0..10)
        .map(|digit| format!("SELECT {digit} d"))
        .collect::<Vec<_>>()
        .join(" UNION ");
    let each = |form: &dyn Fn(u32) -> String, between| {
        (0..digits).map(form).collect::<Vec<_>>().join(between)
    };
    let sum = each(&|at| format!("t{at}.d * {}", 10u32.pow(at)), " + ");
    format!(
        "SELECT {sum} n FROM {}",
        each(&|at| format!("({ten}) t{at}"), ", ")
    )
}

/// The database's side of a config. Its tasks run only during a call.
struct Source {
    settings: Settings,
    mappings: Arc<Mappings>,
    runtime: Runtime,
}

impl Source {
    /// `config` continues the `[mysql]` section.
    #[track_caller]
    fn new(url: &str, config: &str) -> Self {
        let start = "redis.url = 'redis://unused'\n[mysql]\ninvalidation = 'ttl'\ntimeout = '5s'";
        let text = format!("{start}\nurl = '{url}'\n{config}");
        let config = Config::parse(&text, Path::new("levee.toml"), &|_| None).unwrap();
        Self {
            settings: config.mysql.unwrap(),
            mappings: config.mappings,
            runtime: Builder::new_current_thread().enable_all().build().unwrap(),
        }
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let bounded = async { tokio::time::timeout(PATIENCE, work).await };
        self.runtime.block_on(bounded).expect("it stalled")
    }

    fn check(&self) -> Result<(), FeedError> {
        self.run(levee::binlog::feed::preflight::check(
            &self.settings,
            &self.mappings,
        ))
    }

    fn now(&self) -> Position {
        self.run(Probe::new(&self.settings).settled()).unwrap()
    }

    fn open(&self, from: &Position) -> Result<Feed, FeedError> {
        self.run(Feed::open(
            &self.settings,
            self.mappings.clone(),
            from.clone(),
        ))
    }

    /// What `feed` gives until it has caught up with the present.
    fn drain(&self, feed: &mut Feed) -> Result<Vec<Changes>, FeedError> {
        self.run(async {
            let present = Probe::new(&self.settings).current().await?;
            let mut all = vec![feed.next().await?];
            while !all[all.len() - 1].to.covers(&present) {
                all.push(feed.next().await?);
            }
            Ok(all)
        })
    }

    /// The keys in order, and the pattern of each mapping that is swept, parted by spaces.
    fn summary(&self, all: &[Changes]) -> String {
        let mut words = BTreeSet::new();
        for changes in all.iter().flat_map(|it| &it.mappings) {
            let pattern = self.mappings.all()[changes.mapping].name();
            changes
                .sweep
                .iter()
                .for_each(|why| println!("{pattern} is swept: {why}"));
            words.extend(changes.sweep.as_ref().map(|_| pattern.to_owned()));
            words.extend(changes.keys.iter().map(|key| printable(key)));
        }
        Vec::from_iter(words).join(" ")
    }

    #[track_caller]
    fn since(&self, from: &Position) -> String {
        self.summary(&self.drain(&mut self.open(from).unwrap()).unwrap())
    }
}

fn printable(key: &[u8]) -> String {
    String::from_utf8(key.into()).unwrap_or_else(|_| key.escape_ascii().to_string())
}

/// A feed that has passed the start-up check, and a connection to write on.
struct Following {
    feed: Feed,
    writer: Session,
    source: Source,
}

impl Following {
    #[track_caller]
    fn on(schema: &Schema, config: &str) -> Self {
        let source = Source::new(&schema.url(), config);
        source.check().unwrap();
        Self {
            feed: source.open(&source.now()).unwrap(),
            writer: schema.session().unwrap(),
            source,
        }
    }

    /// The [summary](Source::summary) of what `sql` made stale.
    #[track_caller]
    fn after(&mut self, sql: &str) -> String {
        self.writer.run(sql).unwrap();
        let all = self.source.drain(&mut self.feed).unwrap();
        self.source.summary(&all)
    }

    #[track_caller]
    fn expect(&mut self, cases: &[(&str, &str)]) {
        for (sql, expected) in cases {
            assert_eq!(self.after(sql), *expected, "{sql}");
        }
    }
}

#[track_caller]
fn assert_setup(outcome: Result<(), FeedError>, fix: &str) {
    let is_it = matches!(&outcome, Err(FeedError::Setup(text))
        if text.contains(fix) && text.contains("invalidation = \"ttl\""));
    assert!(is_it, "{outcome:?}");
}
