//! The cache's background work, none of which is on a request's path.

mod ahead;
mod copier;
mod recency;
mod schedule;

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::OptionFuture;

use super::{Cache, Shared};
use crate::redis::{Backend, Redis};

/// Runs for ever, if any mapping loads. Call it on a local runtime.
pub async fn run(shared: Arc<Shared>, redis: Redis) {
    if shared.mappings.is_empty() {
        return;
    }
    if let Some(freshness) = &shared.freshness {
        let shared = Arc::downgrade(&shared);
        freshness.listen(move |notice| {
            shared
                .upgrade()
                .iter()
                .for_each(|it| it.take_notice(notice))
        });
    }
    let backend = Backend::new(redis.clone());
    let cache = Rc::new(Cache::new(shared.clone(), backend.own.clone()));
    let copies = shared
        .local
        .clone()
        .map(|local| copier::run(cache.clone(), local, redis));
    tokio::join!(
        shared.logins.review(backend),
        ahead::run(cache.clone()),
        ahead::reload_invalidated(cache.clone()),
        schedule::run(&cache),
        recency::run(cache.clone()),
        OptionFuture::from(copies),
    );
}
