//! Skewed reads from Levee's own memory, beside the same reads from a Redis on the same core.

use std::iter::repeat_with;

use anyhow::Result;
use levee::sandbox::{Redis, wait_until};

use crate::following::counter;
use crate::load::{Load, preload};
use crate::mapped::{Shop, key};
use crate::options::Peer;
use crate::report::{self, Contender};
use crate::traffic::Exchange;
use crate::{Bench, start_levee};

const KEYS: usize = 100_000;

pub fn compare(bench: &Bench, shop: &Shop) -> Result<()> {
    let (options, direct, behind) = (&bench.options, Redis::start(&[])?, Redis::start(&[])?);
    let levee = start_levee(&format!(
        "workers = 1\n[redis]\nurl = {:?}\n[mysql]\nurl = {:?}\n[[mapping]]\nkey = 'item0:<id>'\n\
         sql = 'SELECT body FROM items WHERE id = :id'\nttl = '1h'\nlocal_cache = true",
        behind.url(),
        shop.schema.url()
    ))?;
    let keys = KEYS.min(shop.rows);
    let gets = Vec::from_iter((0..keys).map(|id| shop.get(0, id)));
    let sets = Vec::from_iter((0..keys).map(|id| Exchange::set(&key(0, id), &shop.value(id))));
    // Zipf's law: the key of rank n is read in proportion to 1/n.
    let skewed = || &gets[(keys as f64).powf(fastrand::f64()) as usize - 1];

    let redis = Peer {
        name: "Redis, direct".into(),
        address: direct.address(),
        pid: direct.pid(),
    };
    let cases = [
        (redis, &direct, &sets),
        (Peer::of("Levee, local_cache", &levee), &behind, &gets),
    ];
    let contenders = cases.into_iter().map(|(peer, backend, fill)| {
        bench.cores.give_proxy_core(peer.pid)?;
        preload(&peer, options, fill)?;
        let mut load = Load::on(&peer, options, 32);
        load.watched.database = Some(backend.pid());
        Ok(Contender::new(peer.name, move || {
            load.run(repeat_with(skewed))
        }))
    });
    let contenders = contenders.collect::<Result<Vec<_>>>()?;
    // Copies are made at a bounded rate, and the figures are for the state that follows.
    wait_until("every key has its copy", || {
        let before = counter(&levee, "local_hits")?;
        preload(&Peer::of("Levee", &levee), options, &gets)?;
        Ok(counter(&levee, "local_hits")? - before >= keys as f64)
    })?;
    let title = format!("Zipf reads of {keys} keys, pipeline 32; the DB column is Redis's CPU");
    report::compare(bench, &title, &contenders)
}
