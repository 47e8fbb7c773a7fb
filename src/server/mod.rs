//! Puts the parts together: the main thread accepts clients and does the background work, and each
//! worker thread serves its clients on a runtime of its own.

mod worker;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::sleep;

use self::worker::{Parts, WorkerThread};
use crate::config::Config;
use crate::mysql::Loader;
use crate::net::tls;
use crate::redis::Redis;
use crate::{binlog, cache};

/// Room for a fleet that reconnects at once. The kernel caps it at `somaxconn`.
const BACKLOG: u32 = 8192;
/// After a failed accept, which usually means that the process is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Serves for ever. Call it inside a `LocalSet`.
pub async fn run(config: Config, listener: TcpListener) -> Result<()> {
    allow_all_open_files();
    let clients = &config.clients;
    let cert_and_key = clients.tls_cert.as_deref().zip(clients.tls_key.as_deref());
    let tls = cert_and_key.map(|(cert, key)| tls::acceptor(cert, key, clients.tls_ca.as_deref()));
    let (redis, loader) = tokio::try_join!(Redis::start(&config.redis), start_loader(&config))?;
    let cache = start_cache(&config, &redis, loader).await?;
    if let Some(shared) = &cache {
        tokio::task::spawn_local(cache::upkeep::run(shared.clone(), redis.clone()));
    }
    let parts = Parts {
        hot_keys: cache
            .as_ref()
            .map(|shared| shared.hot_keys().clone())
            .unwrap_or_default(),
        settings: clients.clone(),
        tls: tls.transpose()?,
        peers: Arc::default(),
        redis,
        cache,
    };
    let workers =
        (0..config.workers.get()).map(|number| WorkerThread::start(number, parts.clone()));
    let workers = workers.collect::<Result<Vec<_>>>()?;

    tracing::info!("listening on {}", listener.local_addr()?);
    loop {
        match listener
            .accept()
            .await
            .and_then(|(socket, _)| socket.into_std())
        {
            Ok(socket) => {
                let idlest = workers.iter().min_by_key(|worker| worker.clients());
                idlest
                    .context("there are no workers")?
                    .hand_over(socket)
                    .await?;
            }
            Err(cause) => {
                tracing::warn!("cannot accept clients: {cause}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn start_loader(config: &Config) -> Result<Option<Loader>> {
    let Some(mysql) = config
        .mysql
        .as_ref()
        .filter(|_| !config.mappings.is_empty())
    else {
        return Ok(None);
    };
    let loader = Loader::start(mysql, config.mappings.clone())?;
    loader.ready().await?;
    Ok(Some(loader))
}

async fn start_cache(
    config: &Config,
    redis: &Redis,
    loader: Option<Loader>,
) -> Result<Option<Arc<cache::Shared>>> {
    if loader.is_none() && config.mappings.guards().is_empty() {
        return Ok(None);
    }
    let mut freshness = None;
    if let (Some(loader), Some(mysql)) = (&loader, &config.mysql)
        && mysql.follows_binlog()
    {
        let binlog = binlog::Parts::new(&config.binlog, mysql, &config.mappings, loader, redis);
        binlog.start().await?;
        freshness = Some(binlog.freshness);
    }
    let (settings, mappings) = (config.cache.clone(), config.mappings.clone());
    Ok(Some(
        cache::Shared::new(settings, mappings, loader, freshness).into(),
    ))
}

/// The usual soft limit of 1,024 would cap the clients at about that.
pub fn allow_all_open_files() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    if let Err(cause) = raised {
        tracing::debug!("cannot raise the limit on open files: {cause}");
    }
}
