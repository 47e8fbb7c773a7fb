//! A thread that serves clients. It shares no connection with the others.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{net, thread};

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio::runtime;
use tokio::sync::mpsc;
use tokio::task::LocalSet;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use crate::cache::hot::{HotKeys, Sampler};
use crate::cache::{self, Cache};
use crate::client::{self, Peers, Worker};
use crate::metrics::WorkerMetrics;
use crate::redis::{Backend, Redis};

/// Accepted clients that a busy worker has yet to pick up. The listener's backlog holds the rest.
const HANDOVER_QUEUE: usize = 1024;
const TIDY_EVERY: Duration = Duration::from_secs(1);

/// What every worker is made from.
#[derive(Clone)]
pub(super) struct Parts {
    pub settings: client::Settings,
    pub tls: Option<TlsAcceptor>,
    pub peers: Arc<Peers>,
    pub redis: Redis,
    pub cache: Option<Arc<cache::Shared>>,
    pub hot_keys: Arc<HotKeys>,
}

/// Each client holds a clone, so the count of references is the count of clients.
type Headcount = Arc<()>;

pub(super) struct WorkerThread {
    arrivals: mpsc::Sender<(net::TcpStream, Headcount)>,
    headcount: Headcount,
}

impl WorkerThread {
    pub fn start(number: usize, parts: Parts) -> Result<Self> {
        let (arrivals, receiver) = mpsc::channel(HANDOVER_QUEUE);
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let work = move || LocalSet::new().block_on(&runtime, serve(parts, receiver));
        thread::Builder::new()
            .name(format!("worker-{number}"))
            .spawn(work)?;
        Ok(Self {
            arrivals,
            headcount: Headcount::default(),
        })
    }

    pub fn clients(&self) -> usize {
        Arc::strong_count(&self.headcount) - 1
    }

    pub async fn hand_over(&self, socket: net::TcpStream) -> Result<()> {
        let sent = self.arrivals.send((socket, self.headcount.clone())).await;
        sent.ok().context("a worker has stopped")
    }
}

async fn serve(parts: Parts, mut arrivals: mpsc::Receiver<(net::TcpStream, Headcount)>) {
    let Parts {
        settings,
        tls,
        peers,
        redis,
        cache,
        hot_keys,
    } = parts;
    let backend = Backend::new(redis);
    let cache = cache.map(|shared| Cache::new(shared, backend.own.clone()).into());
    let worker = Rc::new(Worker {
        settings,
        tls,
        peers,
        backend,
        cache,
        hot_keys,
        sampler: Sampler::default(),
        metrics: WorkerMetrics::register(),
        successor: Default::default(),
    });
    tokio::task::spawn_local(tidy(worker.clone()));
    while let Some((socket, counted)) = arrivals.recv().await {
        let worker = worker.clone();
        tokio::task::spawn_local(async move {
            if let (Ok(address), Ok(socket)) = (socket.peer_addr(), TcpStream::from_std(socket)) {
                client::serve(worker, socket, address).await;
            }
            drop(counted);
        });
    }
}

async fn tidy(worker: Rc<Worker>) {
    loop {
        sleep(TIDY_EVERY).await;
        worker.sampler.sample_soon();
        // The allocator returns freed memory only in the course of further work, which may never come.
        mimalloc::collect(false);
    }
}
