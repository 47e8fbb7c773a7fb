//! One client connection: its state, the dispatch of its commands and the order of its replies.
//!
//! A command takes one of two ways. Most join the [`pipeline`], which sends them down shared links
//! without waiting. Those that change the [`session`] or need several nodes run *alone*, as plain
//! async functions in [`commands`], once every earlier command has its reply.

mod commands;
mod connection;
mod dispatch;
mod peer;
mod pipeline;
mod read_through;
mod session;
mod settings;
mod socket;
mod transaction;
mod upstream;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

pub use connection::serve;
pub use peer::Peers;
pub use settings::Settings;
use tokio_rustls::TlsAcceptor;

use crate::admin::Console;
use crate::cache::Cache;
use crate::cache::hot::{HotKeys, Sampler};
use crate::metrics::WorkerMetrics;
use crate::redis::Backend;

/// What the clients of one worker share, under one config.
pub struct Worker {
    pub settings: Settings,
    pub tls: Option<TlsAcceptor>,
    pub peers: Arc<Peers>,
    pub backend: Rc<Backend>,
    /// `None` when there are no mappings.
    pub cache: Option<Rc<Cache>>,
    pub hot_keys: Arc<HotKeys>,
    pub sampler: Sampler,
    pub metrics: &'static WorkerMetrics,
    pub console: Console,
    /// Set by a reload. Each client moves over before its next command.
    pub successor: OnceCell<Rc<Worker>>,
}
