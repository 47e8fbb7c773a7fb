//! A [`Status`] in Prometheus's text format. Labels name mappings and nodes, never keys.

use std::fmt::{Display, Write};

use super::Status;
use crate::metrics::{self, Distribution, Scale, WorkerMetrics};
use crate::mysql::BreakerState;

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn render(status: &Status) -> String {
    let mut out = Exposition::default();
    let version = label("version", status.version);
    out.gauge("build_info", "Always 1.", [(&version, 1)]);
    let help = "Time since the process started.";
    out.gauge("uptime_seconds", help, [("", status.uptime)]);
    let requests = [("", WorkerMetrics::requests())];
    out.counter("requests", WorkerMetrics::REQUESTS_HELP, requests);
    out.histogram(
        &metrics::REQUEST_TIME,
        [("", WorkerMetrics::request_times())],
    );
    for counter in metrics::PER_PROCESS {
        out.counter(counter.name, counter.help, [("", counter.get())]);
    }
    for gauge in metrics::GAUGES {
        // Prometheus has its times in seconds.
        let (name, value) = match gauge.name.strip_suffix("_ms") {
            Some(stem) => (format!("{stem}_seconds"), gauge.get() as f64 / 1e3),
            None => (gauge.name.into(), gauge.get() as f64),
        };
        out.gauge(&name, gauge.help, [("", value)]);
    }

    let nodes = status.nodes.iter().map(|node| {
        let labels = [label("node", &node.address), label("role", node.role)];
        (labels.join(","), u8::from(node.round_trip.is_some()))
    });
    out.gauge("node_up", "1 if the Redis node answered just now.", nodes);
    if let Some(database) = &status.database {
        let help = "Database connections that are running loads.";
        out.gauge(
            "database_connections_in_use",
            help,
            [("", database.connections_in_use)],
        );
        let help = "The setting mysql.max_connections.";
        out.gauge(
            "database_connections_limit",
            help,
            [("", database.max_connections)],
        );
        let help = "Keys that wait for a query.";
        out.gauge("queued_loads", help, [("", database.queued)]);
    }

    let all = || (status.mappings.iter()).map(|it| (label("mapping", &it.key), it));
    let loading = || all().filter(|(_, it)| it.breaker.is_some());
    for counter in metrics::PER_MAPPING {
        let counts = all().map(|(labels, it)| (labels, it.metrics.get(counter)));
        out.counter(counter.name, counter.help, counts);
    }
    let breakers =
        loading().map(|(labels, it)| (labels, it.breaker.unwrap_or(BreakerState::Closed) as u8));
    let help = "The circuit breaker in the mapping's way: 0 closed, 1 recovering, 2 open.";
    out.gauge("breaker_state", help, breakers);
    let paused = loading().map(|(labels, it)| (labels, u8::from(it.paused)));
    out.gauge("loads_paused", "1 after LEVEE PAUSE.", paused);
    let sizes = loading().map(|(labels, it)| (labels, it.metrics.batch_size.read()));
    out.histogram(&metrics::BATCH_SIZE, sizes);
    let times = loading().map(|(labels, it)| (labels, it.metrics.load_time.read()));
    out.histogram(&metrics::LOAD_TIME, times);
    out.0
}

fn label(name: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('"', "\\\"");
    format!("{name}=\"{}\"", value.replace('\n', r"\n"))
}

#[derive(Default)]
struct Exposition(String);

/// Values, each with its labels.
trait Samples<V>: IntoIterator<Item = (Self::Labels, V)> {
    type Labels: AsRef<str>;
}

impl<L: AsRef<str>, V, I: IntoIterator<Item = (L, V)>> Samples<V> for I {
    type Labels = L;
}

impl Exposition {
    fn counter(&mut self, name: &str, help: &str, samples: impl Samples<u64>) {
        self.family(&format!("{name}_total"), "counter", help, samples);
    }

    fn gauge<V: Display>(&mut self, name: &str, help: &str, samples: impl Samples<V>) {
        self.family(name, "gauge", help, samples);
    }

    fn histogram(&mut self, scale: &Scale, samples: impl Samples<Distribution>) {
        let Scale { name, help, .. } = scale;
        self.header(name, "histogram", help);
        for (labels, reading) in samples {
            let labels = labels.as_ref();
            let comma = if labels.is_empty() { "" } else { "," };
            let buckets = reading
                .cumulative()
                .map(|(bound, count)| (bound.to_string(), count));
            for (bound, count) in buckets.chain([("+Inf".into(), reading.count())]) {
                let labels = format!("{labels}{comma}le=\"{bound}\"");
                self.sample(format_args!("{name}_bucket"), &labels, count);
            }
            self.sample(format_args!("{name}_sum"), labels, reading.sum());
            self.sample(format_args!("{name}_count"), labels, reading.count());
        }
    }

    fn family<V: Display>(&mut self, name: &str, kind: &str, help: &str, samples: impl Samples<V>) {
        self.header(name, kind, help);
        for (labels, value) in samples {
            self.sample(name, labels.as_ref(), value);
        }
    }

    fn header(&mut self, name: &str, kind: &str, help: &str) {
        _ = writeln!(
            self.0,
            "# HELP levee_{name} {help}\n# TYPE levee_{name} {kind}"
        );
    }

    fn sample(&mut self, name: impl Display, labels: &str, value: impl Display) {
        _ = match labels {
            "" => writeln!(self.0, "levee_{name} {value}"),
            _ => writeln!(self.0, "levee_{name}{{{labels}}} {value}"),
        };
    }
}
