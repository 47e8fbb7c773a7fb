//! Many idle connections, and a second worker.

use std::iter::repeat_with;
use std::{fs, thread};

use anyhow::Result;

use crate::load::{Load, preload};
use crate::meter::{cpu_time, resident_mib};
use crate::options::Peer;
use crate::report::{self, Contender};
use crate::traffic::{self, WARM_KEYS, any};
use crate::{Bench, start_levee};

const IDLE_CONNECTIONS: usize = 10_000;

pub fn idle(bench: &Bench) -> Result<()> {
    let levee = bench.levee("")?;
    let use_once = |_| {
        let mut client = levee.client()?;
        client.pipeline([["GET", "bench:idle"]; 4]).map(|_| client)
    };
    let _first = use_once(0)?;
    let before = resident_mib(levee.pid())?;
    let clients = (0..IDLE_CONNECTIONS)
        .map(use_once)
        .collect::<Result<Vec<_>>>()?;
    let cpu = cpu_time(levee.pid())?;
    thread::sleep(bench.options.seconds);
    let share = (cpu_time(levee.pid())? - cpu).div_duration_f64(bench.options.seconds);
    let kib = (resident_mib(levee.pid())? - before) * 1024.0 / clients.len() as f64;
    println!("\n### {IDLE_CONNECTIONS} idle connections, each used once\n");
    println!(
        "{kib:.1} KiB each, and {:.2}% of a core in all.",
        share * 100.0
    );
    Ok(())
}

/// Both workers get the proxy's core, so that the figure shows sharing and not a busier machine.
pub fn workers(bench: &Bench) -> Result<()> {
    let options = &bench.options;
    let (one, two) = (
        bench.levee("")?,
        start_levee(&format!(
            "workers = 2\n[redis]\nurl = {:?}",
            bench.cluster.url()
        ))?,
    );
    bench.cores.give_proxy_core(two.pid())?;
    let peers = [Peer::of("one worker", &one), Peer::of("two workers", &two)];
    let (sets, gets) = traffic::plain(options.key_count(WARM_KEYS), options.value_size.get());
    preload(&peers[0], options, &sets)?;
    let contenders = peers.map(|peer| {
        let (load, gets) = (Load::on(&peer, options, 32), &gets);
        Contender::new(peer.name, move || load.run(repeat_with(|| any(gets))))
    });
    report::compare(bench, "GET, pipeline 32", &contenders)?;

    for thread in fs::read_dir(format!("/proc/{}/task", two.pid()))? {
        let folder = thread?.path();
        let [name, times] = ["comm", "schedstat"].map(|file| fs::read_to_string(folder.join(file)));
        let (name, times) = (name?, times?);
        if let (true, Some((nanoseconds, _))) = (name.starts_with("worker"), times.split_once(' '))
        {
            println!(
                "\n{} ran for {:.2} s.",
                name.trim(),
                nanoseconds.parse::<f64>()? / 1e9
            );
        }
    }
    Ok(())
}
