//! The top level of the file, and the checks that span more than one setting.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::Config;
use super::document::Document;
use crate::mapping::{self, Guard, Invalid, Mapping, Mappings};
use crate::{admin, binlog, cache, client, log, mysql, redis, units};

/// Far above any machine's cores, and below what would exhaust its threads.
const MAX_WORKERS: usize = 1024;
/// Longer than a load may take, and shorter than service managers wait before they kill.
pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(8);
const NO_REDIS: &str = "there is no [redis] section; add one with url = \"redis://127.0.0.1:6379\"";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sections {
    #[serde(default = "default_listen", deserialize_with = "units::socket_address")]
    listen: SocketAddr,
    workers: Option<NonZeroUsize>,
    #[serde(
        default = "default_drain_timeout",
        deserialize_with = "units::duration"
    )]
    drain_timeout: Duration,
    admin: Option<admin::Settings>,
    redis: Option<redis::Settings>,
    #[serde(default)]
    clients: client::Settings,
    #[serde(default)]
    cache: cache::Settings,
    #[serde(default)]
    log: log::Settings,
    mysql: Option<mysql::Settings>,
    #[serde(default)]
    binlog: binlog::Settings,
    #[serde(default)]
    mapping: Vec<mapping::Settings>,
}

pub fn default_listen() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 6380).into()
}

pub fn default_workers() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

fn default_drain_timeout() -> Duration {
    DRAIN_TIMEOUT
}

impl Sections {
    /// Reports each mistake to `document`, and goes on. `None` without a usable `[redis]`.
    pub fn into_config(mut self, document: &Document, folder: &Path) -> Option<Config> {
        if self.workers.is_some_and(|it| it.get() > MAX_WORKERS) {
            document.report("workers", format!("the most is {MAX_WORKERS}"));
        }
        match &mut self.redis {
            Some(redis) => {
                let files = [&mut redis.tls_cert, &mut redis.tls_key, &mut redis.tls_ca];
                settle_tls(document, "redis", folder, files);
                if !redis.url.tls && (redis.tls_ca.is_some() || redis.tls_cert.is_some()) {
                    let message = "the tls_ settings need a URL that begins with rediss";
                    document.report("redis.url", message);
                }
            }
            None if document.lost("", "redis") => {}
            None => document.report("", NO_REDIS),
        }
        let clients = &mut self.clients;
        let files = [
            &mut clients.tls_cert,
            &mut clients.tls_key,
            &mut clients.tls_ca,
        ];
        settle_tls(document, "clients", folder, files);
        if clients.tls_ca.is_some() && clients.tls_cert.is_none() {
            document.report("clients.tls_ca", "it needs tls_cert and tls_key too");
        }
        match &mut self.mysql {
            Some(mysql) => mysql.url.resolve_paths(folder),
            None if document.lost("", "mysql") => {}
            None => {
                if let Some(index) = self.mapping.iter().position(|it| it.sql.is_some()) {
                    let message = "a mapping needs a database; add a [mysql] section with its url";
                    document.report(&format!("mapping.{index}"), message);
                }
            }
        }
        // A missing [mysql] has been reported, and should bring no further complaints.
        let follows_binlog = (self.mysql.as_ref()).is_none_or(mysql::Settings::follows_binlog);
        let mappings = Arc::new(mappings(document, self.mapping, follows_binlog));
        Some(Config {
            listen: self.listen,
            workers: self.workers.unwrap_or_else(default_workers),
            redis: self.redis?,
            clients: self.clients,
            cache: self.cache,
            log: self.log,
            drain_timeout: self.drain_timeout,
            admin: self.admin,
            written: document.written(),
            mysql: self.mysql,
            binlog: self.binlog,
            mappings,
        })
    }
}

/// Checks that the certificate comes with its key, and makes relative paths start from `folder`.
fn settle_tls(
    document: &Document,
    section: &str,
    folder: &Path,
    [cert, key, ca]: [&mut Option<PathBuf>; 3],
) {
    if cert.is_some() != key.is_some() {
        let present = if cert.is_some() { "cert" } else { "key" };
        let message = "set both tls_cert and tls_key, or neither";
        document.report(&format!("{section}.tls_{present}"), message);
    }
    for path in [cert, key, ca].into_iter().flatten() {
        *path = folder.join(&path);
    }
}

/// Checks that the mapping asks nothing of the chosen `invalidation` that it can't give.
fn check_invalidation(mapping: &Mapping, follows_binlog: bool) -> Result<(), Invalid> {
    let invalid = |setting, message| Err(Invalid { setting, message });
    if follows_binlog {
        mapping.check_traceable()?;
        return match mapping.check_enumerable() {
            Err(cause) if mapping.bloom() => {
                invalid("bloom", format!("the keys cannot be listed: {cause}"))
            }
            _ => Ok(()),
        };
    }
    let (keeping, needs) = (
        mapping.keeping(),
        "this needs invalidation = \"binlog\" in [mysql]",
    );
    if mapping.is_strict() {
        invalid("consistency", needs.into())
    } else if mapping.bloom() {
        invalid("bloom", needs.into())
    } else if keeping.ttl.is_none() && keeping.refresh_every.is_none() {
        invalid("ttl", format!("{needs}, or refresh_every"))
    } else {
        Ok(())
    }
}

/// The mappings that can be built.
fn mappings(document: &Document, all: Vec<mapping::Settings>, follows_binlog: bool) -> Mappings {
    let (mut mappings, mut guards, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for (index, mut settings) in all.into_iter().enumerate() {
        let (name, path) = (settings.key.clone(), format!("mapping.{index}"));
        let report = |setting: &str, message: &str| {
            let message = format!("in {name:?}, {message}");
            document.report(format!("{path}.{setting}").trim_end_matches('.'), message);
        };
        let invalid = |it: Invalid| report(it.setting, &it.message);
        if !names.insert(name.clone()) {
            report("key", "an earlier mapping has the same pattern; remove one");
        } else if settings.sql.is_some() {
            if document.lost(&path, "ttl") {
                settings.ttl.get_or_insert(mapping::Ttl::STAND_IN);
            }
            let checked = |it| check_invalidation(&it, follows_binlog).map(|()| it);
            mappings.extend(Mapping::new(settings).and_then(checked).map_err(invalid));
        } else if !document.lost(&path, "sql") {
            let stray = (document.settings_in(&path)).find(|it| !Guard::SETTINGS.contains(it));
            if let Some(setting) = stray {
                let message = "this needs sql; without sql, the application stores the values";
                report(setting, message);
            }
            guards.extend(Guard::new(settings).map_err(invalid));
        }
    }
    Mappings::with_guards(mappings, guards)
}
