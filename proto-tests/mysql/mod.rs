//! The loader against a real database, without Redis.

mod batching;
mod breaker;
mod encoding;
mod faults;
mod keys;
mod limits;
pub mod login;
mod schema_changes;
mod sharing;

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use levee::config::Config;
use levee::mysql::{LoadError, Loader};
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

/// Two thousand rows, in which `v` is ten times `id`.
const NUMBERS: &str = "CREATE TABLE digits (d INT); \
    INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9); \
    CREATE TABLE t (id INT PRIMARY KEY, v INT); \
    INSERT INTO t SELECT n, 10 * n FROM (SELECT a.d * 1000 + b.d * 100 + c.d * 10 + e.d AS n \
    FROM digits a, digits b, digits c, digits e WHERE a.d < 2) numbers;";

pub fn mapping(key: &str, sql: &str) -> String {
    format!("[[mapping]]\nkey = '{key}'\nsql = '''{sql} '''\nttl = '1h'\n")
}

fn many(key: &str, sql: &str) -> String {
    mapping(key, sql) + "rows = 'many'\n"
}

/// `n:<id>` on the table of [`NUMBERS`].
fn by_id(selected: &str) -> String {
    mapping(
        "n:<id>",
        &format!("SELECT {selected} FROM t WHERE id = :id"),
    )
}

fn numbered(ids: std::ops::Range<usize>) -> Vec<String> {
    ids.map(|id| format!("n:{id}")).collect()
}

fn count(outcomes: &[String], start: &str) -> usize {
    outcomes.iter().filter(|it| it.starts_with(start)).count()
}

pub fn is_mariadb() -> bool {
    database().flavor() == Flavor::MariaDb
}

/// A loader whose tasks run only during a call, so the keys of one call wait in the queue together.
struct Loading {
    loader: Loader,
    runtime: Runtime,
}

impl Loading {
    /// `config` continues the `[mysql]` section.
    fn try_on(url: &str, config: &str) -> anyhow::Result<Self> {
        // The loader runs any SELECT, whether or not the binlog could be traced to its keys.
        let mode = if config.contains("invalidation") {
            ""
        } else {
            "invalidation = 'ttl'"
        };
        let text =
            format!("redis.url = 'redis://unused'\n[mysql]\nurl = '{url}'\n{mode}\n{config}");
        let config = Config::parse(&text, Path::new("levee.toml"), &|_| None)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let loader = runtime.block_on(async {
            let loader = Loader::start(&config.mysql.unwrap(), config.mappings)?;
            loader.ready().await.map(|()| loader)
        })?;
        Ok(Self { loader, runtime })
    }

    #[track_caller]
    fn on(schema: &Schema, config: &str) -> Self {
        Self::try_on(&schema.url(), config).unwrap()
    }

    #[track_caller]
    fn refusal(url: &str, config: &str) -> String {
        let refusal = Self::try_on(url, config).err();
        refusal.expect("it started").to_string()
    }

    /// Each key's value with any bytes that are not UTF-8 escaped, `nil`, `outside`, or its error.
    /// A key that starts with `~` is loaded in the background.
    fn get_all(&self, keys: &[impl AsRef<[u8]>]) -> Vec<String> {
        let get = async |key: &[u8]| {
            let in_background = key.starts_with(b"~");
            let key = &key[usize::from(in_background)..];
            let Some(key) = self.loader.resolve(&Bytes::copy_from_slice(key)).await? else {
                return Ok::<_, LoadError>("outside".to_owned());
            };
            let value = match in_background {
                true => self.loader.load_in_background(key).await?,
                false => self.loader.load(key).await?,
            };
            Ok(value.map_or("nil".into(), |value| {
                String::from_utf8(value.to_vec())
                    .unwrap_or_else(|_| value.escape_ascii().to_string())
            }))
        };
        let all = join_all(keys.iter().map(|key| get(key.as_ref())));
        let outcomes = self.runtime.block_on(tokio::task::unconstrained(all));
        (outcomes.into_iter())
            .map(|outcome| outcome.unwrap_or_else(|error| error.to_string()))
            .collect()
    }

    /// Begins to load `keys`, and returns once each is waiting, running or answered.
    fn start_all(&self, keys: impl IntoIterator<Item = String>) {
        for key in keys {
            let loader = self.loader.clone();
            self.runtime.spawn(async move {
                let key = loader.resolve(&key.into()).await.unwrap().unwrap();
                loader.load(key).await
            });
        }
        self.idle(Duration::from_millis(100));
    }

    fn get(&self, key: &str) -> String {
        self.get_all(&[key]).remove(0)
    }

    fn idle(&self, duration: Duration) {
        (self.runtime).block_on(async { tokio::time::sleep(duration).await });
    }

    #[track_caller]
    fn until(&self, key: &str, expected: &str) {
        eventually(&format!("{key} gives {expected}"), || {
            self.idle(Duration::from_millis(20));
            self.get(key).starts_with(expected)
        });
    }
}

#[track_caller]
fn assert_error(outcome: &str, code: &str, cause: &str) {
    let is_it = outcome.starts_with(&format!("{code} mapping ")) && outcome.contains(cause);
    assert!(is_it, "{outcome}");
}

/// The ids of the connections of the schema's user that meet `condition`.
fn connections(schema: &Schema, condition: &str) -> Vec<String> {
    let user = schema.name();
    let sql = format!(
        "SELECT id FROM information_schema.processlist WHERE user = '{user}' AND {condition}"
    );
    let rows = schema.run(&sql).unwrap();
    rows.into_iter().flatten().flatten().collect()
}
