//! A thread that serves clients. It shares no connection with the others.

use std::cell::OnceCell;
use std::net;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::{MissedTickBehavior, interval};
use tokio_rustls::TlsAcceptor;

use super::caching::Caching;
use crate::admin::Console;
use crate::cache::hot::{HotKeys, Sampler};
use crate::cache::{self, Cache};
use crate::client::{self, Peers, Worker};
use crate::config::Config;
use crate::metrics::{self, WorkerMetrics};
use crate::redis::{Backend, Redis};
use crate::runtime;

/// Accepted clients that a busy worker has yet to pick up. The listener's backlog holds the rest.
const HANDOVER_QUEUE: usize = 1024;
const TIDY_EVERY: Duration = Duration::from_secs(1);

/// What a worker has for its whole life.
pub(super) type Lasting = (Redis, Arc<Peers>, Console);

/// What it has until the next reload.
#[derive(Clone)]
pub(super) struct Parts {
    settings: client::Settings,
    tls: Option<TlsAcceptor>,
    cache: Option<Arc<cache::Shared>>,
    hot_keys: Arc<HotKeys>,
}

impl Parts {
    pub fn new(config: &Config, tls: Option<TlsAcceptor>, caching: &Caching) -> Self {
        Self {
            settings: config.clients.clone(),
            tls,
            cache: caching.cache.clone(),
            hot_keys: caching.hot_keys.clone(),
        }
    }
}

/// Each client holds a clone, so the count of references is the count of clients.
type Headcount = Arc<()>;

enum Arrival {
    Client(net::TcpStream, Headcount),
    Reload(Box<Parts>, oneshot::Sender<()>),
}

pub(super) struct WorkerThread {
    arrivals: mpsc::Sender<Arrival>,
    headcount: Headcount,
}

impl WorkerThread {
    pub fn start(number: usize, lasting: Lasting, parts: Parts) -> Result<Self> {
        let (arrivals, receiver) = mpsc::channel(HANDOVER_QUEUE);
        let work = async move || serve(lasting, parts, receiver).await;
        runtime::spawn_thread(format!("worker-{number}"), work)?;
        Ok(Self {
            arrivals,
            headcount: Headcount::default(),
        })
    }

    pub fn clients(&self) -> usize {
        Arc::strong_count(&self.headcount) - 1
    }

    pub async fn hand_over(&self, socket: net::TcpStream) -> Result<()> {
        let client = Arrival::Client(socket, self.headcount.clone());
        let sent = self.arrivals.send(client).await;
        sent.ok().context("a worker has stopped")
    }

    /// Returns once every further command will run with `parts`.
    pub async fn renew(&self, parts: Parts) {
        let (done, renewed) = oneshot::channel();
        self.arrivals
            .send(Arrival::Reload(parts.into(), done))
            .await
            .ok();
        renewed.await.ok();
    }
}

async fn serve(
    (redis, peers, console): Lasting,
    parts: Parts,
    mut arrivals: mpsc::Receiver<Arrival>,
) {
    let (backend, metrics) = (Backend::new(redis), WorkerMetrics::register());
    let assemble = |parts: Parts| {
        Rc::new(Worker {
            settings: parts.settings,
            tls: parts.tls,
            peers: peers.clone(),
            backend: backend.clone(),
            cache: (parts.cache).map(|shared| Cache::new(shared, backend.own.clone()).into()),
            hot_keys: parts.hot_keys,
            sampler: Sampler::default(),
            metrics,
            console: console.clone(),
            successor: OnceCell::new(),
        })
    };
    let mut worker = assemble(parts);
    let mut tidying = interval(TIDY_EVERY);
    tidying.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = tidying.tick() => tidy(&worker),
            arrival = arrivals.recv() => match arrival {
                Some(Arrival::Client(socket, counted)) => {
                    spawn_local(serve_client(worker.clone(), socket, counted));
                }
                Some(Arrival::Reload(parts, done)) => {
                    worker = worker.successor.get_or_init(|| assemble(*parts)).clone();
                    done.send(()).ok();
                }
                None => return,
            },
        }
    }
}

async fn serve_client(worker: Rc<Worker>, socket: net::TcpStream, _counted: Headcount) {
    let _connected = metrics::CLIENTS.raise();
    if let (Ok(address), Ok(socket)) = (socket.peer_addr(), TcpStream::from_std(socket)) {
        client::serve(worker, socket, address).await;
    }
}

fn tidy(worker: &Worker) {
    worker.sampler.sample_soon();
    // The allocator returns freed memory only in the course of further work, which may never come.
    mimalloc::collect(false);
}
