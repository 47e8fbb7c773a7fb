//! Filling an empty cache, through Levee and by the cache-aside recipe.

use anyhow::Result;

use crate::load::Load;
use crate::mapped::{Shop, key};
use crate::meter::Sample;
use crate::options::Peer;
use crate::report::{self, Contender};
use crate::traffic::Exchange;
use crate::{Bench, recipe};

const KEYS_PER_MGET: usize = 32;

pub fn compare(bench: &Bench, shop: &Shop) -> Result<()> {
    // Neighbouring ids would flatter a batched query.
    let mut ids = Vec::from_iter(0..shop.rows);
    fastrand::shuffle(&mut ids);
    let gets = Vec::from_iter(ids.iter().map(|&id| shop.get(0, id)));
    let entry = |&id: &usize| (key(0, id), shop.value(id));
    let mget = |ids: &[usize]| Exchange::mget(&Vec::from_iter(ids.iter().map(entry)));
    let mgets = Vec::from_iter(ids.chunks(KEYS_PER_MGET).map(mget));

    let fill = |exchanges: &[Exchange], pipeline| -> Result<Sample> {
        bench.empty_cache()?;
        let mut load = Load::on(&Peer::of("Levee", &shop.proxy), &bench.options, pipeline);
        load.watched.database = Some(shop.database.pid());
        load.run(exchanges.iter())
    };

    let mut contenders = vec![Contender::new("cache-aside recipe", || {
        bench.empty_cache()?;
        recipe::fill(bench, shop, &ids)
    })];
    for pipeline in &bench.options.pipelines {
        let name = format!("Levee, GET at pipeline {pipeline}");
        contenders.push(Contender::new(name, || fill(&gets, pipeline.get())));
    }
    let name = format!("Levee, MGET of {KEYS_PER_MGET}");
    contenders.push(Contender::new(name, || fill(&mgets, 1)));
    let version = shop.database.version()?;
    let title = format!("Cold keys from {version}; each key counts as a request");
    report::compare(bench, &title, &contenders)
}
