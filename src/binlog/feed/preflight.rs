//! Whether the server can be followed, each mapping's changes lead to its keys, and each Bloom
//! filter can be built.

use std::sync::Arc;

use super::catalog::Catalog;
use super::dump::Dump;
use super::link::Link;
use super::{FeedError, KeyScan, Probe, prerequisites};
use crate::mapping::Mappings;
use crate::mysql::{Schema, Settings};

/// [`obstacles`] as one error.
pub async fn check(settings: &Settings, mappings: &Mappings) -> Result<(), FeedError> {
    let join = |first: FeedError, next: FeedError| match (&first, &next) {
        (FeedError::Setup(_), FeedError::Setup(_)) => {
            FeedError::setup(format!("{}. Also, {}", first.cause(), next.cause()))
        }
        _ => first,
    };
    let obstacles = obstacles(settings, mappings).await;
    obstacles.into_iter().reduce(join).map_or(Ok(()), Err)
}

/// All that can be found wrong in one go.
pub async fn obstacles(settings: &Settings, mappings: &Mappings) -> Vec<FeedError> {
    let mut found = obstacles_to_following(Arc::new(settings.clone()), mappings).await;
    // A mapping without a plan has a problem of its own.
    for mapping in mappings
        .all()
        .iter()
        .filter(|it| it.bloom() && it.plan().is_some())
    {
        found.extend(KeyScan::open(settings, mapping.clone()).await.err());
    }
    found
}

async fn obstacles_to_following(settings: Arc<Settings>, mappings: &Mappings) -> Vec<FeedError> {
    let link = &mut Link::new(settings.clone());
    let server = match prerequisites::check(link).await {
        Ok(server) => server,
        Err(error @ FeedError::Setup(_)) => {
            let grant = prerequisites::lacking_grant(link).await;
            let grant = grant.filter(|grant| *grant != error);
            return [error].into_iter().chain(grant).collect();
        }
        Err(error) => return vec![error],
    };
    let catalog = Catalog::read(&settings, &server, mappings, &mut Schema::default()).await;
    let mut found = match catalog {
        Ok(catalog) => catalog.gaps.iter().map(FeedError::setup).collect(),
        Err(error) => vec![error],
    };
    // Roles and proxies make grants hard to read, so try them.
    let dump =
        async { Dump::open(&settings, &server, &Probe::new(&settings).current().await?).await };
    let refusal = dump.await.err();
    found.extend(refusal.filter(|it| !matches!(it, FeedError::PositionLost(_))));
    found
}
