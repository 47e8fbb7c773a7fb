//! INFO and ROLE: true of the backend, but with Levee's address wherever a backend's would be.

use std::collections::HashMap;
use std::fmt::Write;

use bytes::Bytes;

use super::Outcome;
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::Nodes;
use crate::metrics;
use crate::resp::{Request, encode, reply};

/// Added up over a Cluster's primaries. Every other field is the first primary's.
const SUMMED: [&str; 10] = [
    "used_memory",
    "used_memory_rss",
    "maxmemory",
    "total_commands_processed",
    "instantaneous_ops_per_sec",
    "expired_keys",
    "evicted_keys",
    "keyspace_hits",
    "keyspace_misses",
    "rdb_changes_since_last_save",
];

pub(super) async fn info(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    // Clients send INFO on connecting, so one node that is down must not fail it.
    let replies = upstream
        .pool
        .broadcast(Nodes::Primaries, &request.into())
        .await;
    let (mut errors, reports): (Vec<_>, Vec<_>) = replies
        .into_iter()
        .partition(|reply| reply::is_error(reply));
    if reports.is_empty() {
        return Err(errors.swap_remove(0));
    }
    Ok(merged(session, request, &reports))
}

pub(super) fn merged(session: &Session, request: &Request, reports: &[Bytes]) -> Bytes {
    let texts: Vec<_> = reports.iter().map(|report| reply::string(report)).collect();
    let mut values: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, value) in texts
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(|line| line.split_once(':'))
    {
        values.entry(name).or_default().push(value);
    }
    let mut text = String::new();
    for line in texts[0].lines() {
        match line.split_once(':') {
            Some((name, _)) if is_numbered(name, "db") => {}
            Some((name, value)) => {
                _ = write!(text, "{name}:{}\r\n", field(session, name, value, &values))
            }
            None => _ = write!(text, "{line}\r\n"),
        }
        if line == "# Keyspace" {
            text += &databases(&values);
        }
    }
    let wanted = |at| {
        ["levee", "default", "all", "everything"]
            .iter()
            .any(|section| request.is(at, section))
    };
    if request.count() == 1 || (1..request.count()).any(wanted) {
        text += if text.is_empty() { "" } else { "\r\n" };
        _ = write!(
            text,
            "# Levee\r\nlevee_version:{}\r\n",
            env!("CARGO_PKG_VERSION")
        );
        for (name, value) in metrics::totals() {
            _ = write!(text, "levee_{name}:{value}\r\n");
        }
    }
    session.protocol().verbatim(&text)
}

fn is_numbered(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem)
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

fn sum<'a>(numbers: impl IntoIterator<Item = &'a str>) -> u64 {
    numbers
        .into_iter()
        .filter_map(|number| number.parse::<u64>().ok())
        .sum()
}

fn field(session: &Session, name: &str, value: &str, values: &HashMap<&str, Vec<&str>>) -> String {
    let total = |name: &str| sum(values.get(name).into_iter().flatten().copied());
    let announced = || session.announced();
    match name {
        "tcp_port" | "master_port" => announced().port.to_string(),
        "master_host" => announced().host.to_string(),
        "connected_clients" => session.worker.peers.count().to_string(),
        "loading" => total(name).min(1).to_string(),
        _ if SUMMED.contains(&name) => total(name).to_string(),
        _ if values[name].len() > 1
            && let Some(stem) = name
                .strip_suffix("_human")
                .filter(|stem| SUMMED.contains(stem)) =>
        {
            format!("{:.2}M", total(stem) as f64 / f64::from(1 << 20))
        }
        _ if is_numbered(name, "slave") || is_numbered(name, "listener") => {
            rewrite_parts(value, |part| match part {
                "ip" | "bind" => Some(announced().host.to_string()),
                "port" => Some(announced().port.to_string()),
                _ => None,
            })
        }
        _ => value.into(),
    }
}

/// Lines like `db0:keys=3,expires=1,avg_ttl=0`. Some nodes may have none.
fn databases(values: &HashMap<&str, Vec<&str>>) -> String {
    let mut names: Vec<_> = values
        .keys()
        .filter(|name| is_numbered(name, "db"))
        .collect();
    names.sort_by_key(|name| (name.len(), **name));
    let line = |name: &&&str| {
        let nodes = &values[**name];
        let parts = || {
            nodes
                .iter()
                .flat_map(|line| line.split(','))
                .filter_map(|part| part.split_once('='))
        };
        let total = |part: &str| sum(parts().filter(|found| found.0 == part).map(|found| found.1));
        let merged = rewrite_parts(nodes[0], |part| {
            (part != "avg_ttl").then(|| total(part).to_string())
        });
        format!("{name}:{merged}\r\n")
    };
    names.iter().map(line).collect()
}

/// Rewrites a value like `a=1,b=2`.
fn rewrite_parts(value: &str, rewrite: impl Fn(&str) -> Option<String>) -> String {
    let parts = value.split(',').map(|part| {
        let name = part.split('=').next().unwrap_or_default();
        rewrite(name).map_or(part.into(), |value| format!("{name}={value}"))
    });
    parts.collect::<Vec<_>>().join(",")
}

pub(super) fn role(session: &Session, theirs: &Bytes) -> Bytes {
    let announced = session.announced();
    let mut fields: Vec<_> = reply::elements(theirs).collect();
    match &mut fields[..] {
        [_primary, _offset, replicas] => {
            let replicas_here = reply::elements(replicas).map(|replica| {
                let offset = reply::elements(&replica).last().unwrap_or_default();
                encode::array(&[
                    encode::bulk(&*announced.host),
                    encode::bulk(announced.port.to_string()),
                    offset,
                ])
            });
            *replicas = encode::array(&replicas_here.collect::<Vec<_>>());
        }
        [_replica, host, port, ..] => {
            (*host, *port) = (
                encode::bulk(&*announced.host),
                encode::integer(announced.port),
            )
        }
        _ => {}
    }
    encode::array(&fields)
}
