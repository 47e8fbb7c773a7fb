//! The feed's task: from events to groups of readable commits.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mysql_async::binlog::events::Event;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, timeout};

use super::catalog::Catalog;
use super::decode::{Decoder, Group};
use super::dump::{Dump, HEARTBEAT};
use super::found::Found;
use super::link::Link;
use super::prerequisites::{self, Server};
use super::vouch::Vouch;
use super::{Changes, FeedError, Position, Probe, lookups};
use crate::mapping::Mappings;
use crate::mysql::{Schema, Settings};

/// How long a commit may wait for the events behind it, if they never stop coming.
const LONGEST_GROUP: Duration = Duration::from_millis(5);
/// Heartbeats that may be missed before the connection counts as dead.
const MISSED_HEARTBEATS: u32 = 4;
/// The same at first, when the server may be searching a whole file for the position, in silence.
const MISSED_FIRST_HEARTBEATS: u32 = 60;
/// How often the schema is read again while a table is missing: a grant can make it appear.
const INCOMPLETE_SCHEMA_AGE: Duration = Duration::from_secs(5);
/// Events between yields to the runtime. Those of a compressed transaction never wait by themselves.
const EVENTS_PER_TURN: u32 = 64;

pub struct Follower {
    mappings: Arc<Mappings>,
    server: Server,
    dump: Dump,
    decoder: Decoder,
    /// On the same server as `dump`, for good.
    probe: Probe,
    probed: Instant,
    lookups: Link,
    schema: Schema,
    schema_read: Instant,
    vouch: Vouch,
}

impl Follower {
    pub async fn open(
        settings: &Settings,
        mappings: Arc<Mappings>,
        from: Position,
    ) -> Result<Self, FeedError> {
        let mut probe = Probe::new(settings);
        probe.link.reconnects = false;
        let server = prerequisites::check(&mut probe.link).await?;
        let mut schema = Schema::default();
        let catalog = Catalog::read(&probe.link.settings, &server, &mappings, &mut schema).await?;
        catalog.warn();
        let present = probe.settled().await?;
        if !present.covers(&from) {
            return Err(FeedError::PositionLost(format!(
                "the server is at {present}, and lacks transactions up to {from}"
            )));
        }
        let dump = Dump::open(settings, &server, &from).await?;
        let mut vouch = Vouch::new(from.clone());
        vouch.rely_on(present);
        Ok(Self {
            decoder: Decoder::new(mappings.clone(), server.clone(), catalog, from),
            lookups: Link::new(probe.link.settings.clone()),
            probed: Instant::now(),
            schema_read: Instant::now(),
            mappings,
            server,
            dump,
            probe,
            schema,
            vouch,
        })
    }

    pub async fn run(mut self, output: Sender<Changes>) -> Result<(), FeedError> {
        // Events pile up while the reader is busy, and then make one group.
        while output.reserve().await.is_ok() {
            self.gather().await?;
            let before = self.vouch.position();
            let mut found = self.settle().await?;
            // What has been found goes out even if the schema is gone, as after DROP DATABASE.
            let refreshed = self.refresh_schema(&mut found).await;
            let mut parts = found.into_parts().into_iter();
            while let Some(mappings) = parts.next() {
                let to = match parts.len() {
                    0 => self.vouch.position(),
                    _ => before.clone(),
                };
                let _ = output.send(Changes { to, mappings }).await;
            }
            refreshed?;
        }
        Ok(())
    }

    /// Reads events until there is something to tell and no more are waiting.
    async fn gather(&mut self) -> Result<(), FeedError> {
        let mut began = None;
        for count in 1u32.. {
            let event = match self.dump.next().now_or_never() {
                Some(event) => event?,
                None if self.decoder.has_news() => break,
                None => self.await_event().await?,
            };
            self.decoder.read(&event)?;
            let patience = if self.decoder.has_news() {
                LONGEST_GROUP
            } else {
                HEARTBEAT
            };
            if self.decoder.must_pause()
                || began.get_or_insert_with(Instant::now).elapsed() > patience
            {
                break;
            }
            if count % EVENTS_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    async fn await_event(&mut self) -> Result<Event, FeedError> {
        let beats = match self.decoder.has_started() {
            true => MISSED_HEARTBEATS,
            false => MISSED_FIRST_HEARTBEATS,
        };
        let deadline = Instant::now() + HEARTBEAT * beats;
        while Instant::now() < deadline {
            match timeout(HEARTBEAT * 2, self.dump.next()).await {
                Ok(event) => return event,
                Err(_) => drop(self.probe.current().await?),
            }
        }
        let silence = humantime::format_duration(HEARTBEAT * beats);
        Err(FeedError::Unreachable(format!(
            "the database sent no heartbeat for {silence}"
        )))
    }

    /// Waits until what has been read is readable, and finds the rest of its keys.
    async fn settle(&mut self) -> Result<Found, FeedError> {
        let Group {
            mut found,
            reached,
            seen,
            offset,
            xa_commits,
        } = self.decoder.take();
        // Asking even without need keeps the connection from going idle.
        if !found.is_empty() || self.probed.elapsed() > HEARTBEAT {
            self.probe.await_readable(&seen, offset).await?;
            self.probe.await_xa_commits(&xa_commits).await?;
            self.probed = Instant::now();
        }
        if !found.lookups.is_empty() || !found.suspects.is_empty() {
            lookups::resolve(&mut self.lookups, &self.mappings, &mut found).await?;
            self.vouch.rely_on(self.probe.current().await?);
        }
        self.vouch.reach(&reached);
        Ok(found)
    }

    async fn refresh_schema(&mut self, found: &mut Found) -> Result<(), FeedError> {
        let is_due = self.schema_read.elapsed() > INCOMPLETE_SCHEMA_AGE;
        if self.decoder.needs_schema(is_due) {
            let settings = &self.probe.link.settings;
            let catalog =
                Catalog::read(settings, &self.server, &self.mappings, &mut self.schema).await?;
            self.decoder.replace_catalog(catalog, found);
            self.vouch.rely_on(self.probe.current().await?);
            self.schema_read = Instant::now();
        }
        Ok(())
    }
}
