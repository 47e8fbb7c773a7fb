//! The state of the proxy at one moment.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;
use tokio::time::{Instant, timeout};

use super::Phase;
use crate::cache::hot::HotKeys;
use crate::mapping::Mappings;
use crate::metrics::{self, MappingMetrics};
use crate::mysql::{BreakerState, Loader};
use crate::redis::{Address, Pool};
use crate::resp::reply;
use crate::text::readable_key;

/// A node that takes longer is shown as down. It holds up the report this long.
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);
const KEYS_SHOWN: usize = 10;

/// What a [`Status`] is taken of.
pub struct Subject<'a> {
    pub phase: Phase,
    pub started: Instant,
    pub redis: &'a Pool,
    pub mappings: &'a Mappings,
    pub loader: Option<&'a Loader>,
    pub follows_binlog: bool,
    pub hot_keys: &'a HotKeys,
}

#[derive(Serialize)]
pub struct Status {
    pub(super) version: &'static str,
    phase: &'static str,
    pub(super) uptime: f64,
    totals: BTreeMap<&'static str, u64>,
    pub(super) nodes: Vec<Node>,
    pub(super) database: Option<Database>,
    pub(super) mappings: Vec<MappingStatus>,
    hot_keys: Vec<(String, f64)>,
    failing_keys: Vec<FailingKey>,
}

#[derive(Serialize)]
pub(super) struct Node {
    pub address: String,
    pub role: &'static str,
    /// `None` if it gave no answer.
    pub round_trip: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct Database {
    pub breaker: BreakerState,
    pub connections_in_use: usize,
    pub max_connections: usize,
    pub queued: usize,
    follows_binlog: bool,
}

#[derive(Serialize)]
pub(super) struct MappingStatus {
    pub key: String,
    /// `None` for a mapping without SQL.
    pub breaker: Option<BreakerState>,
    pub paused: bool,
    counts: BTreeMap<&'static str, u64>,
    load_seconds: f64,
    batches: u64,
    #[serde(skip)]
    pub metrics: &'static MappingMetrics,
}

#[derive(Serialize)]
struct FailingKey {
    key: String,
    failures: u64,
    seconds_ago: u64,
    error: String,
}

impl Subject<'_> {
    pub async fn status(&self) -> Status {
        let nodes = self.nodes().await;
        let health = self.loader.map(Loader::health);
        let loading = self.mappings.all().iter().map(|mapping| {
            let own = health
                .as_ref()
                .map(|it| it.mappings[mapping.index()].max(it.database));
            MappingStatus::new(mapping.name(), mapping.metrics, own, mapping.is_paused())
        });
        let guards = self.mappings.guards().iter();
        let guards = guards.map(|it| MappingStatus::new(&it.name, it.metrics, None, false));
        let hot_keys = self.hot_keys.top(KEYS_SHOWN).into_iter();
        let failing = self
            .loader
            .iter()
            .flat_map(|it| it.failing_keys(KEYS_SHOWN));
        let failing = failing.map(|(key, streak)| FailingKey {
            key: readable_key(&key),
            failures: streak.failures,
            seconds_ago: streak.last.elapsed().as_secs(),
            error: streak.error.to_string(),
        });
        Status {
            version: env!("CARGO_PKG_VERSION"),
            phase: self.phase.name(),
            uptime: self.started.elapsed().as_secs_f64(),
            totals: metrics::totals().collect(),
            nodes,
            mappings: loading.chain(guards).collect(),
            database: health.map(|health| Database {
                breaker: health.database,
                connections_in_use: health.connections_in_use,
                max_connections: health.max_connections,
                queued: health.queued,
                follows_binlog: self.follows_binlog,
            }),
            hot_keys: hot_keys
                .map(|(key, rate)| (readable_key(&key), rate))
                .collect(),
            failing_keys: failing.collect(),
        }
    }

    async fn nodes(&self) -> Vec<Node> {
        let Ok(route) = self.redis.route() else {
            return Vec::new();
        };
        let layout = &route.topology.layout;
        let probe = async |address: &Address| {
            let (link, sent) = (self.redis.link(address), Instant::now());
            let answer = timeout(PROBE_TIMEOUT, link.hello()).await;
            let is_up = answer.is_ok_and(|answer| !reply::is_error(&answer));
            let is_primary = layout.primaries.contains(address);
            Node {
                address: address.to_string(),
                role: if is_primary { "primary" } else { "replica" },
                round_trip: is_up.then(|| sent.elapsed().as_secs_f64()),
            }
        };
        join_all(layout.nodes().map(probe)).await
    }
}

impl MappingStatus {
    fn new(
        key: &str,
        metrics: &'static MappingMetrics,
        breaker: Option<BreakerState>,
        paused: bool,
    ) -> Self {
        let (counters, load_time) = (metrics::PER_MAPPING.iter(), metrics.load_time.read());
        Self {
            key: key.into(),
            breaker,
            paused,
            counts: counters.map(|it| (it.name, metrics.get(it))).collect(),
            load_seconds: load_time.sum(),
            batches: load_time.count(),
            metrics,
        }
    }
}

impl Status {
    /// For `LEVEE STATUS`.
    pub fn lines(&self) -> Vec<String> {
        let total = |name| self.totals.get(name).copied().unwrap_or_default();
        let mut lines = vec![format!(
            "levee {}: {} uptime={:.0}s clients={} requests={}",
            self.version,
            self.phase,
            self.uptime,
            total("clients"),
            total("requests"),
        )];
        lines.extend(self.nodes.iter().map(|node| {
            let state = node.round_trip.map_or("down", |_| "up");
            format!("redis {}: {state} role={}", node.address, node.role)
        }));
        if let Some(database) = &self.database {
            lines.push(format!(
                "database: breaker={} connections={}/{} queued={}",
                database.breaker.name(),
                database.connections_in_use,
                database.max_connections,
                database.queued,
            ));
            lines.extend(database.follows_binlog.then(|| {
                let (following, lag) = (total("following"), total("binlog_lag_ms"));
                format!("binlog: following={following} lag={lag}ms")
            }));
        }
        lines.extend(self.mappings.iter().map(|mapping| {
            let state = match mapping.breaker {
                None => "guarding",
                Some(_) if mapping.paused => "paused",
                Some(BreakerState::Closed) => "healthy",
                Some(BreakerState::Recovering) => "recovering",
                Some(BreakerState::Open) => "breaker-open",
            };
            let mut line = format!("mapping {}: {state}", mapping.key);
            for name in ["hits", "misses", "queries", "failed_loads", "refused_loads"] {
                _ = write!(line, " {name}={}", mapping.counts[name]);
            }
            line
        }));
        lines
    }
}
