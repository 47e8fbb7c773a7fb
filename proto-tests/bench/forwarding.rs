//! One SET to ten GETs, through Levee, twemproxy and any other proxy named.

use std::iter::repeat_with;
use std::process::Command;

use anyhow::Result;
use levee::sandbox::{Client, Folder, Port, Process, Proxy, Redis, find_program};

use crate::Bench;
use crate::load::{Load, preload};
use crate::options::Peer;
use crate::report::{self, Contender};
use crate::traffic::{self, WARM_KEYS, any};

const GETS_PER_SET: u8 = 10;

/// Levee first, then its peers, each holding the plain keys.
pub struct Field {
    pub peers: Vec<Peer>,
    _servers: (Proxy, Twemproxy),
}

impl Field {
    pub fn start(bench: &Bench) -> Result<Self> {
        let options = &bench.options;
        let (levee, twemproxy) = (bench.levee("")?, Twemproxy::start()?);
        let mut peers = vec![Peer::of("Levee", &levee), twemproxy.peer()];
        peers.extend(options.peers.iter().cloned());
        let (sets, _) = traffic::plain(options.key_count(WARM_KEYS), options.value_size.get());
        for peer in &peers {
            bench.cores.give_proxy_core(peer.pid)?;
            preload(peer, options, &sets)?;
        }
        Ok(Self {
            peers,
            _servers: (levee, twemproxy),
        })
    }
}

pub fn compare(bench: &Bench, Field { peers, .. }: &Field) -> Result<()> {
    let options = &bench.options;
    let (sets, gets) = traffic::plain(options.key_count(WARM_KEYS), options.value_size.get());
    let next = || match fastrand::u8(..=GETS_PER_SET) {
        0 => any(&sets),
        _ => any(&gets),
    };
    for pipeline in &options.pipelines {
        let contenders = Vec::from_iter(peers.iter().map(|peer| {
            let load = Load::on(peer, options, pipeline.get());
            Contender::new(&peer.name, move || load.run(repeat_with(next)))
        }));
        let title = format!("One SET to ten GETs, pipeline {pipeline}");
        report::compare(bench, &title, &contenders)?;
    }
    Ok(())
}

/// It does not speak Cluster, so it shards over three plain nodes.
struct Twemproxy {
    process: Process,
    port: Port,
    _stats_port: Port,
    _nodes: Vec<Redis>,
}

impl Twemproxy {
    fn start() -> Result<Self> {
        let program = find_program("LEVEE_TWEMPROXY", &["nutcracker"])?;
        let nodes = (0..3)
            .map(|_| Redis::start(&[]))
            .collect::<Result<Vec<_>>>()?;
        let (port, stats_port) = (Port::reserve()?, Port::reserve()?);
        let mut config = format!(
            "bench:\n  listen: {}\n  redis: true\n  preconnect: true\n  \
             hash: murmur\n  distribution: modula\n  servers:\n",
            port.address()
        );
        for node in &nodes {
            config += &format!("    - {}:1\n", node.address());
        }
        let folder = Folder::new()?;
        let mut command = Command::new(program);
        command
            .arg("-c")
            .arg(folder.write("twemproxy.yml", config)?);
        command.args(["-a", "127.0.0.1", "-s", &stats_port.to_string()]);
        let process = Process::start(command, folder)?;
        process.wait_until_ready(|| Client::connect(port.address()).is_ok())?;
        Ok(Self {
            process,
            port,
            _stats_port: stats_port,
            _nodes: nodes,
        })
    }

    fn peer(&self) -> Peer {
        Peer {
            name: "twemproxy".into(),
            address: self.port.address(),
            pid: self.process.pid(),
        }
    }
}
