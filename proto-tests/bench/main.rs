//! The benchmark. Run it with `scripts/bench`; `docs/testing.md` explains its tables.

mod bloom;
mod cold;
mod commands;
mod following;
mod forwarding;
mod jobs;
mod load;
mod local;
mod mapped;
mod meter;
mod options;
mod recipe;
mod report;
mod scale;
mod system_calls;
mod traffic;

use std::sync::atomic::Ordering;

use anyhow::Result;
use clap::Parser;
use levee::sandbox::{Cluster, Proxy};

use meter::Cores;
use options::{Options, Workload};

/// What all workloads share.
struct Bench {
    options: Options,
    cores: Cores,
    cluster: Cluster,
}

impl Bench {
    /// A Levee with one worker on the proxy's core. `config` follows the `[redis]` section.
    fn levee(&self, config: &str) -> Result<Proxy> {
        let url = self.cluster.url();
        let config = format!("workers = 1\n[redis]\nurl = {url:?}\n{config}");
        let proxy = start_levee(&config)?;
        self.cores.give_proxy_core(proxy.pid())?;
        Ok(proxy)
    }

    fn empty_cache(&self) -> Result<()> {
        let mut nodes = self.cluster.nodes().iter();
        nodes.try_for_each(|node| node.run(["FLUSHALL"]).map(drop))
    }
}

fn start_levee(config: &str) -> Result<Proxy> {
    Proxy::start(env!("CARGO_BIN_EXE_levee").as_ref(), config)
}

fn main() -> Result<()> {
    // Only `cargo bench` passes this; `cargo test --all-targets` must not run the benchmark.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let options = Options::parse();
    system_calls::WANTED.store(options.system_calls, Ordering::Relaxed);
    let cores = Cores::split()?;
    // The servers inherit this.
    cores.give_other_cores(std::process::id())?;
    levee::server::allow_all_open_files();
    let bench = Bench {
        cluster: Cluster::start(options.primaries.get(), 0, &[])?,
        options,
        cores,
    };
    report::preamble(&bench)?;

    let wanted = |workload| bench.options.workloads.contains(&workload);
    if wanted(Workload::Forwarding) || wanted(Workload::Commands) {
        let field = forwarding::Field::start(&bench)?;
        if wanted(Workload::Forwarding) {
            forwarding::compare(&bench, &field)?;
        }
        if wanted(Workload::Commands) {
            commands::compare(&bench, &field)?;
        }
    }
    if wanted(Workload::Scale) {
        scale::idle(&bench)?;
        scale::workers(&bench)?;
    }
    if [
        Workload::Hits,
        Workload::Cold,
        Workload::Local,
        Workload::Jobs,
    ]
    .into_iter()
    .any(wanted)
    {
        let shop = mapped::Shop::start(&bench)?;
        if wanted(Workload::Hits) {
            mapped::compare_hits(&bench, &shop)?;
        }
        if wanted(Workload::Local) {
            local::compare(&bench, &shop)?;
        }
        if wanted(Workload::Cold) {
            cold::compare(&bench, &shop)?;
        }
        if wanted(Workload::Jobs) {
            jobs::measure(&bench, &shop)?;
        }
    }
    if wanted(Workload::Following) {
        following::measure(&bench)?;
    }
    if wanted(Workload::Bloom) {
        bloom::measure(&bench)?;
    }
    Ok(())
}
