//! The process's handle on Redis.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio_rustls::TlsConnector;

use super::discovery::{self, View};
use super::link::Transport;
use super::scripts::ScriptBodies;
use super::shedding::Limits;
use super::{Identity, RedisUrl, Settings};

/// What all workers share about the backend.
#[derive(Clone)]
pub struct Redis {
    pub(super) view: watch::Receiver<View>,
    pub(super) transport: Transport,
    /// Who Levee is when it does its own work.
    pub(super) identity: Identity,
    pub(super) scripts: Arc<ScriptBodies>,
    pub(super) limits: Arc<Limits>,
    /// The last answer to whether a new connection must log in.
    pub(super) needs_login: watch::Sender<Option<bool>>,
}

impl RedisUrl {
    pub(super) fn identity(&self) -> Identity {
        let (credentials, database) = (self.credentials.clone(), self.database);
        Identity {
            credentials,
            database,
            ..Identity::default()
        }
    }
}

impl Redis {
    /// Returns after the first survey, even a failed one. Call it on a local runtime.
    pub async fn start(settings: &Settings) -> anyhow::Result<Self> {
        let url = &settings.url;
        let (publisher, view) = watch::channel(Err(Bytes::new()));
        let transport = Transport {
            tls: settings.connector()?.map(watch::Sender::new),
            timeout: settings.timeout,
            doubt: Arc::default(),
            view: view.clone(),
            first_down: Arc::default(),
        };
        let redis = Self {
            view,
            transport,
            identity: url.identity(),
            scripts: Arc::default(),
            limits: Limits::new(settings).into(),
            needs_login: watch::Sender::default(),
        };
        discovery::start(&redis, url, publisher).await;
        Ok(redis)
    }

    /// Takes on the limits in `settings`, and `tls` for the connections to come.
    pub fn adopt(&self, settings: &Settings, tls: Option<TlsConnector>) {
        self.limits.adopt(settings);
        if let Some((current, new)) = self.transport.tls.as_ref().zip(tls) {
            current.send_replace(new);
        }
    }

    pub fn timeout(&self) -> Duration {
        self.transport.timeout
    }

    /// Whether any survey has succeeded yet.
    pub fn is_known(&self) -> bool {
        self.view.borrow().is_ok()
    }

    /// Asks for a survey soon.
    pub fn doubt_topology(&self) {
        self.transport.doubt.notify_one();
    }

    /// Completes at the next change of topology.
    pub fn topology_changed(&self) -> impl Future<Output = ()> + use<> {
        let mut view = self.view.clone();
        view.mark_unchanged();
        async move {
            if view.changed().await.is_err() {
                std::future::pending().await
            }
        }
    }
}
