//! Puts the parts together: the main thread accepts clients and does the background work, and each
//! worker thread serves its clients on a runtime of its own.

mod caching;
mod drain;
mod orders;
mod reload;
mod worker;

use std::cell::RefCell;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Mutex;
use tokio::task::spawn_local;
use tokio::time::Instant;

pub use self::caching::start_loader;

use self::caching::Caching;
use self::worker::{Parts, WorkerThread};
use crate::admin::{self, Console, Phase};
use crate::client::Peers;
use crate::config::{Config, Written};
use crate::net;
use crate::redis::{Backend, Redis};

/// Room for a fleet that reconnects at once. The kernel caps it at `somaxconn`.
const BACKLOG: u32 = 8192;

struct Server {
    /// The config file, if there is one, and what it held at the start.
    file: Option<PathBuf>,
    first_written: Written,
    started: Instant,
    console: Console,
    backend: Rc<Backend>,
    peers: Arc<Peers>,
    workers: Vec<WorkerThread>,
    /// What a reload replaces.
    current: RefCell<(Config, Rc<Caching>)>,
    reloading: Mutex<()>,
}

/// Serves until SIGTERM or SIGINT. Call it on a local runtime.
pub async fn run(config: Config, file: Option<PathBuf>) -> Result<()> {
    allow_all_open_files();
    let (mut stop, hangups) = (StopSignals::new()?, signal(SignalKind::hangup())?);
    let listener = bind(config.listen)?;
    let (console, orders) = Console::new();
    if let Some(settings) = &config.admin {
        open_admin_port(settings, &console)?;
    }
    let server = tokio::select! {
        server = Server::start(config, file, console) => Rc::new(server?),
        () = stop.next() => return Ok(()),
    };
    spawn_local(server.clone().take_orders(orders, hangups));
    server.become_ready();
    tracing::info!("listening on {}", listener.local_addr()?);
    tokio::select! {
        result = server.accept_clients(listener) => return result,
        () = stop.next() => {}
    }
    tokio::select! {
        () = server.drain() => {}
        () = stop.next() => tracing::warn!("stopping at once on a second signal"),
    }
    Ok(())
}

impl Server {
    async fn start(config: Config, file: Option<PathBuf>, console: Console) -> Result<Self> {
        let (started, tls) = (Instant::now(), config.clients.acceptor()?);
        let loader = caching::start_loader(&config);
        let (redis, loader) = tokio::try_join!(Redis::start(&config.redis), loader)?;
        let caching = Caching::start(&config, &redis, loader, None).await?;
        let (parts, peers) = (Parts::new(&config, tls, &caching), Arc::<Peers>::default());
        let workers = (0..config.workers.get()).map(|number| {
            let lasting = (redis.clone(), peers.clone(), console.clone());
            WorkerThread::start(number, lasting, parts.clone())
        });
        Ok(Self {
            workers: workers.collect::<Result<_>>()?,
            first_written: config.written.clone(),
            current: RefCell::new((config, caching.into())),
            backend: Backend::new(redis),
            reloading: Mutex::default(),
            file,
            started,
            console,
            peers,
        })
    }

    fn caching(&self) -> Rc<Caching> {
        self.current.borrow().1.clone()
    }

    fn phase(&self) -> Phase {
        *self.console.phase.borrow()
    }

    /// Now or, if Redis has yet to answer, once it has: until then no command can be routed.
    fn become_ready(self: &Rc<Self>) {
        if self.backend.own.route().is_err() {
            let (server, changed) = (self.clone(), self.backend.redis.topology_changed());
            spawn_local(async move {
                changed.await;
                server.become_ready();
            });
        } else if self.phase() == Phase::Starting {
            self.console.phase.send_replace(Phase::Serving);
        }
    }

    async fn accept_clients(&self, listener: TcpListener) -> Result<()> {
        loop {
            if let Ok(socket) = net::accept(&listener).await.into_std() {
                let idlest = self.workers.iter().min_by_key(|worker| worker.clients());
                let idlest = idlest.context("there are no workers")?;
                idlest.hand_over(socket).await?;
            }
        }
    }
}

struct StopSignals([Signal; 2]);

impl StopSignals {
    fn new() -> Result<Self> {
        let [terminate, interrupt] = [SignalKind::terminate(), SignalKind::interrupt()].map(signal);
        Ok(Self([terminate?, interrupt?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

fn open_admin_port(settings: &admin::Settings, console: &Console) -> Result<()> {
    let listener = bind(settings.listen).context("admin.listen")?;
    let address = listener.local_addr()?;
    console.password.send_replace(settings.password.clone());
    tracing::info!("the admin port is at http://{address}/");
    tokio::spawn(admin::http::serve(listener, address.ip(), console.clone()));
    Ok(())
}

fn bind(address: SocketAddr) -> Result<TcpListener> {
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

/// The usual soft limit of 1,024 would cap the clients at about that.
pub fn allow_all_open_files() {
    // A system whose hard limit is "unlimited" may refuse that as the soft one.
    const MOST: u64 = 1 << 20;
    let raised = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(soft, hard)| {
        setrlimit(Resource::RLIMIT_NOFILE, hard.min(MOST).max(soft), hard)
    });
    if let Err(cause) = raised {
        tracing::debug!("cannot raise the limit on open files: {cause}");
    }
}
