//! Reads the config again. Whatever can fail is built first, beside what is serving; then one swap.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::Server;
use super::caching::{self, Caching};
use super::worker::Parts;
use crate::admin::{Phase, Reloaded};
use crate::config::Config;
use crate::mapping::{Mapping, Mappings};
use crate::metrics::{FAILED_RELOADS, RELOADS};

/// Settings, and whole sections, that are read only at the start.
const NEED_A_RESTART: [&str; 7] = [
    "listen",
    "workers",
    "redis.url",
    "redis.timeout",
    "cache.remember_logins",
    "admin.listen",
    "log",
];
/// While these stay the same, so do the loader, the follower and all that the cache remembers.
const SHAPE_THE_CACHE: [&str; 4] = ["mapping", "mysql", "cache", "binlog"];

/// The mappings whose values have changed their form, and what now serves them.
type Reshaped = (Rc<Caching>, Vec<Arc<Mapping>>);

impl Server {
    pub(super) async fn reload(&self) -> Result<Reloaded> {
        let (mut notes, reshaped) = self.swap().await.inspect_err(|fault| {
            FAILED_RELOADS.add(1);
            tracing::error!("the config was not reloaded, and nothing has changed: {fault:#}");
        })?;
        notes.iter().for_each(|note| tracing::info!("{note}"));
        // The old cache is retired, so no load of the old SQL can store a row behind the sweep.
        if let Some((caching, mappings)) = reshaped {
            let names = Vec::from_iter(mappings.iter().map(|it| it.name())).join(", ");
            notes.push(match caching.sweep(&mappings).await {
                Ok(()) => format!("deleted the values that older SQL gave: {names}"),
                Err(fault) => {
                    let note = format!(
                        "values that older SQL gave may be left ({fault:#}); run LEVEE INVALIDATE MAPPING for: {names}"
                    );
                    tracing::error!("{note}");
                    note
                }
            });
        }
        RELOADS.add(1);
        Ok(Reloaded(notes))
    }

    /// Returns what to tell the operator, and what is left to sweep.
    async fn swap(&self) -> Result<(Vec<String>, Option<Reshaped>)> {
        let _alone = self.reloading.lock().await;
        ensure!(self.phase() != Phase::Draining, "Levee is shutting down");
        let file = self.file.as_ref();
        let config = Config::load(file.context("Levee was started without a config file")?)?;
        let (old_config, old) = self.current.borrow().clone();
        let changed = config.written.changes_since(&old_config.written);

        let (tls, redis_tls) = (config.clients.acceptor()?, config.redis.connector()?);
        let reshapes = |it: &&str| is_among(it, &SHAPE_THE_CACHE) && !is_among(it, &NEED_A_RESTART);
        let caching = match changed.iter().any(reshapes) {
            true => Rc::new(
                self.rebuild(&config, &old, changed.contains(&"mysql.url"))
                    .await?,
            ),
            false => old.clone(),
        };

        let mut notes = vec![match changed.is_empty() {
            true => "reloaded the config: no setting changed".into(),
            false => format!("reloaded the config: changed {}", changed.join(", ")),
        }];
        let mut stuck = config.written.changes_since(&self.first_written);
        stuck.retain(|it| is_among(it, &NEED_A_RESTART));
        // Certificates for another Redis would lock Levee out of the one that it still uses.
        let redis_tls = redis_tls.filter(|_| !stuck.contains(&"redis.url"));
        notes.extend((!stuck.is_empty()).then(|| format!("needs a restart: {}", stuck.join(", "))));

        let parts = Parts::new(&config, tls, &caching);
        self.backend.redis.adopt(&config.redis, redis_tls);
        if let Some(admin) = &config.admin {
            self.console.password.send_replace(admin.password.clone());
        }
        self.current.replace((config, caching.clone()));
        let is_rebuilt = !Rc::ptr_eq(&caching, &old);
        if is_rebuilt {
            keep_pauses(&old.mappings, &caching.mappings);
        }
        for worker in &self.workers {
            worker.renew(parts.clone()).await;
        }
        self.peers.announce_reload();
        if is_rebuilt {
            old.retire().await;
            close_later(&old);
        }
        let reshaped = caching.mappings.all().iter().filter(|new| {
            let old = old.mappings.named(new.name().as_bytes());
            old.is_some_and(|old| !old.gives_same_values_as(new))
        });
        let reshaped = Vec::from_iter(reshaped.cloned());
        Ok((notes, (!reshaped.is_empty()).then_some((caching, reshaped))))
    }

    /// Stricter than the start, which waits for a missing table: here a typo would replace a
    /// mapping that works. Only what is unchanged may stay unchecked while the database is down.
    async fn rebuild(&self, config: &Config, old: &Caching, is_new_url: bool) -> Result<Caching> {
        let loader = caching::start_loader(config).await?;
        for mapping in config.mappings.all() {
            let known = old.mappings.named(mapping.name().as_bytes());
            let is_known = !is_new_url && known.is_some_and(|it| it.gives_same_values_as(mapping));
            let loader = loader.as_ref().filter(|_| !is_known);
            if let Some(fault) = loader.and_then(|it| it.why_unusable(mapping)) {
                bail!("mapping {}: {fault}", mapping.name());
            }
        }
        Caching::start(config, &self.backend.redis, loader, Some(old)).await
    }
}

fn is_among(setting: &str, names: &[&str]) -> bool {
    let section = setting.split('.').next().unwrap_or_default();
    names.contains(&setting) || names.contains(&section)
}

/// A new mapping begins paused if all the old ones were.
fn keep_pauses(old: &Mappings, new: &Mappings) {
    let all_paused = !old.is_empty() && old.all().iter().all(|it| it.is_paused());
    for mapping in new.all() {
        let old = old.named(mapping.name().as_bytes());
        mapping.set_paused(old.map_or(all_paused, |old| old.is_paused()));
    }
}

/// A blocked client would else keep the old loader's connections open for as long as it waits.
fn close_later(old: &Caching) {
    // A command may wait for another proxy's load twice over, and a long MGET loads in rounds.
    const LOADS_TO_WAIT_FOR: u32 = 5;
    if let Some(loader) = old.loader.clone() {
        spawn_local(async move {
            sleep(LOADS_TO_WAIT_FOR * loader.longest_load()).await;
            loader.close("the config was reloaded");
        });
    }
}
