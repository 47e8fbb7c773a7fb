//! Redis: its nodes and slots, and what Levee's own user may do there.

use std::collections::BTreeSet;
use std::rc::Rc;

use bytes::Bytes;

use super::keyspace;
use super::report::Report;
use crate::cache::side_key;
use crate::cli::common::counted;
use crate::command::SLOT_COUNT;
use crate::config::Config;
use crate::mapping::RESERVED_PREFIX;
use crate::redis::{Address, Backend, Pool, Redis};
use crate::resp::{Batch, reply};

/// What Levee's own user runs for the mappings, with `@` for one of its own keys.
#[rustfmt::skip]
const OWN_COMMANDS: [&str; 23] = [
    "GET @", "MGET @", "SET @ v", "DEL @", "UNLINK @", "EXISTS @", "PTTL @", "PEXPIRE @ 1",
    "EVAL s 0", "EVALSHA s 0", "SCAN 0", "TIME", "EXPIRE @ 1",
    "HGET @ f", "HMGET @ f", "HSET @ f v", "HDEL @ f",
    "XADD @ * f v", "XREAD STREAMS @ 0", "XREVRANGE @ + -", "ZADD @ 1 m", "ZCARD @", "ZPOPMIN @",
];

pub async fn check(config: &Config, report: &mut Report) {
    // It fails only for TLS files, which are reported already.
    let Ok(redis) = Redis::start(&config.redis).await else {
        return;
    };
    let backend = Backend::new(redis);
    let route = match backend.own.route() {
        Ok(route) => route,
        Err(error) => {
            let message = format!("{}; check redis.url, and that Redis runs", cause(&error));
            return report.problem("redis", message);
        }
    };
    let (layout, hello) = (&route.topology.layout, &route.topology.hello);
    let version = reply::string(&reply::field(hello, "version"));
    let primaries = Vec::from_iter(layout.primaries.iter().map(Address::to_string)).join(", ");
    let kind = if layout.is_cluster() {
        "a Cluster"
    } else {
        "one node"
    };
    report.ok("redis", format!("version {version}, {kind} at {primaries}"));

    let mut reachable = Vec::new();
    for node in &layout.primaries {
        match check_node(&backend.own, node, layout.is_cluster(), report).await {
            Ok(()) => reachable.push(node),
            Err(error) => {
                let cause = cause(&error);
                report.problem(
                    "redis",
                    format!("{node}: {cause}; Levee must reach every primary"),
                );
            }
        }
    }
    let is_plain = config.mappings.is_empty() && config.mappings.guards().is_empty();
    if let Some(node) = reachable.first().filter(|_| !is_plain) {
        check_permissions(config, &backend.own, node, report).await;
        keyspace::check(&config.mappings, &backend.own, &reachable, report).await;
    }
    let is_exposed = !config.listen.ip().is_loopback();
    if is_exposed && config.clients.protected_mode && backend.needs_login().await == Ok(false) {
        let message = "Redis needs no password, so clients off loopback will be refused; give \
                       Redis one, or set protected_mode = false under [clients]";
        report.warning("config", message);
    }
}

/// Without the note on whether a command ran, which is for clients.
fn cause(error: &Bytes) -> String {
    let text = reply::string(error);
    let text = text.trim_start_matches("REDISERR ");
    text.split("; the command").next().unwrap_or(text).into()
}

async fn check_node(
    pool: &Pool,
    node: &Address,
    is_cluster: bool,
    report: &mut Report,
) -> Result<(), Bytes> {
    let link = pool.link(node);
    let hello = reply::checked(link.hello().await)?;
    if reply::string(&reply::field(&hello, "role")) != "master" {
        let message =
            format!("{node} is a replica, which stores nothing; name its primary in redis.url");
        report.problem("redis", message);
    }
    let mut info = reply::string(&link.call(&Batch::command(["INFO", "memory"])).await);
    if is_cluster {
        info += &reply::string(&link.call(&Batch::command(["CLUSTER", "INFO"])).await);
    }
    let field = |name: &str| {
        info.lines()
            .find_map(|it| it.strip_prefix(name)?.strip_prefix(':'))
    };
    let served = field("cluster_slots_ok").and_then(|it| it.parse::<usize>().ok());
    if let Some(served) = served.filter(|served| *served < SLOT_COUNT) {
        let message = format!(
            "{node} sees no working primary for {}; bring the failed nodes back, or run \
             redis-cli --cluster fix {node}",
            counted(SLOT_COUNT - served, "slot")
        );
        report.problem("redis", message);
    }
    if field("maxmemory_policy") == Some("noeviction") && field("maxmemory") != Some("0") {
        let message = format!(
            "{node} evicts nothing, so once it is full every miss is a query; set its \
             maxmemory-policy to volatile-lru"
        );
        report.warning("redis", message);
    }
    Ok(())
}

/// Redis checks a command's permissions as it joins a transaction, so none has to run.
async fn check_permissions(config: &Config, pool: &Rc<Pool>, node: &Address, report: &mut Report) {
    // Dropping the connection discards the transaction, and a pinned one never reopens without it.
    let link = pool.borrow_new(node);
    link.pin();
    if reply::is_error(&link.call(&Batch::command(["MULTI"])).await) {
        let message =
            "the permissions of Levee's user are unchecked; to check them, allow it +multi";
        return report.warning("redis", message);
    }
    let refusal = async |line: &str, key: &[u8]| {
        let words = line
            .split(' ')
            .map(|it| if it == "@" { key } else { it.as_bytes() });
        let answer = link.call(&Batch::command(words)).await;
        let is_about_key = reply::string(&answer).contains(" key");
        match &answer {
            error if reply::has_code(error, "NOPERM") && is_about_key => Some(Refusal::Key),
            error if reply::has_code(error, "NOPERM") => Some(Refusal::Command),
            _ => None,
        }
    };
    let mut rules = BTreeSet::new();
    let own_key = side_key::of(b"check", 0);
    for line in OWN_COMMANDS {
        let name = line.split(' ').next().unwrap_or_default().to_lowercase();
        rules.extend(refusal(line, &own_key).await.map(|refusal| match refusal {
            Refusal::Command => format!("+{name}"),
            Refusal::Key => format!("~{RESERVED_PREFIX}*"),
        }));
    }
    for mapping in config.mappings.all() {
        if let Some(Refusal::Key) = refusal("SET @ v", mapping.name().as_bytes()).await {
            rules.insert(format!("~{}*", String::from_utf8_lossy(mapping.prefix())));
        }
    }
    if rules.is_empty() {
        return report.ok(
            "redis",
            "Levee's user may lease, fill and delete the mappings' keys",
        );
    }
    let user = (config.redis.url.credentials.as_ref()).and_then(|it| it.user.clone());
    let user = user.unwrap_or("default".into());
    let message = format!(
        "Levee's user may not do its work; on every node, run ACL SETUSER {} {}",
        String::from_utf8_lossy(&user),
        Vec::from_iter(rules).join(" ")
    );
    report.problem("redis", message);
}

enum Refusal {
    Command,
    Key,
}
