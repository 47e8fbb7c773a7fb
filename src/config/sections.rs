//! The top level of the file, and the checks that span more than one setting.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, de::Error};

use super::Config;
use super::document::Document;
use super::error::Problem;
use crate::mapping::{self, Guard, Invalid, Mapping, Mappings};
use crate::{cache, client, mysql, redis};

/// Far above any machine's cores, and below what would exhaust its threads.
const MAX_WORKERS: usize = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sections {
    #[serde(default = "default_listen", deserialize_with = "listen")]
    listen: SocketAddr,
    workers: Option<NonZeroUsize>,
    redis: redis::Settings,
    #[serde(default)]
    clients: client::Settings,
    #[serde(default)]
    cache: cache::Settings,
    mysql: Option<mysql::Settings>,
    #[serde(default)]
    mapping: Vec<mapping::Settings>,
}

pub fn default_listen() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 6380).into()
}

pub fn default_workers() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

fn listen<'de, D: Deserializer<'de>>(input: D) -> Result<SocketAddr, D::Error> {
    let hint = || Error::custom("write an IP address and a port, like \"127.0.0.1:6380\"");
    let text = String::deserialize(input).map_err(|_| hint())?;
    let text = text
        .trim()
        .to_lowercase()
        .replace("localhost:", "127.0.0.1:");
    text.parse().map_err(|_| hint())
}

impl Sections {
    pub fn into_config(mut self, document: &Document, folder: &Path) -> Result<Config, Problem> {
        if self.workers.is_some_and(|it| it.get() > MAX_WORKERS) {
            return Err(document.problem("workers", format!("the most is {MAX_WORKERS}")));
        }
        let (redis, clients) = (&mut self.redis, &mut self.clients);
        let files = [&mut redis.tls_cert, &mut redis.tls_key, &mut redis.tls_ca];
        settle_tls(document, "redis", folder, files)?;
        let files = [
            &mut clients.tls_cert,
            &mut clients.tls_key,
            &mut clients.tls_ca,
        ];
        settle_tls(document, "clients", folder, files)?;
        if !redis.url.tls && (redis.tls_ca.is_some() || redis.tls_cert.is_some()) {
            let message = "the tls_ settings need a URL that begins with rediss";
            return Err(document.problem("redis.url", message));
        }
        if clients.tls_ca.is_some() && clients.tls_cert.is_none() {
            return Err(document.problem("clients.tls_ca", "it needs tls_cert and tls_key too"));
        }
        match &mut self.mysql {
            Some(mysql) => mysql.url.resolve_paths(folder),
            None => {
                if let Some(index) = self.mapping.iter().position(|it| it.sql.is_some()) {
                    let message = "a mapping needs a database; add a [mysql] section with its url";
                    return Err(document.problem(&format!("mapping.{index}"), message));
                }
            }
        }
        Ok(Config {
            listen: self.listen,
            workers: self.workers.unwrap_or_else(default_workers),
            redis: self.redis,
            clients: self.clients,
            cache: self.cache,
            mysql: self.mysql,
            mappings: Arc::new(mappings(document, self.mapping)?),
        })
    }
}

/// Checks that the certificate comes with its key, and makes relative paths start from `folder`.
fn settle_tls(
    document: &Document,
    section: &str,
    folder: &Path,
    [cert, key, ca]: [&mut Option<PathBuf>; 3],
) -> Result<(), Problem> {
    if cert.is_some() != key.is_some() {
        let present = if cert.is_some() { "cert" } else { "key" };
        let message = "set both tls_cert and tls_key, or neither";
        return Err(document.problem(&format!("{section}.tls_{present}"), message));
    }
    for path in [cert, key, ca].into_iter().flatten() {
        *path = folder.join(&path);
    }
    Ok(())
}

fn mappings(document: &Document, all: Vec<mapping::Settings>) -> Result<Mappings, Problem> {
    let (mut mappings, mut guards, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for (index, settings) in all.into_iter().enumerate() {
        let name = settings.key.clone();
        let problem = |setting: &str, message: &str| {
            let message = format!("in {name:?}, {message}");
            document.problem(
                format!("mapping.{index}.{setting}").trim_end_matches('.'),
                message,
            )
        };
        let invalid = |it: Invalid| problem(it.setting, &it.message);
        if !names.insert(name.clone()) {
            return Err(problem("key", "an earlier mapping has the same pattern"));
        }
        if settings.sql.is_some() {
            mappings.push(Mapping::new(settings).map_err(invalid)?);
            continue;
        }
        let path = format!("mapping.{index}");
        if let Some(setting) = document
            .settings_in(&path)
            .find(|it| !Guard::SETTINGS.contains(it))
        {
            return Err(problem(
                setting,
                "this needs sql; without sql, the application stores the values",
            ));
        }
        guards.push(Guard::new(settings).map_err(invalid)?);
    }
    Ok(Mappings::with_guards(mappings, guards))
}
