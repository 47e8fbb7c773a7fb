//! `levee demo`, run as a user would, away from the checkout.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use levee::sandbox::Process;
use nix::sys::signal::Signal;

use crate::support::*;

struct Demo {
    process: Process,
    temporary: Folder,
}

impl Demo {
    fn start(arguments: &[&str]) -> Self {
        let temporary = Folder::new().unwrap();
        let mut command = Command::new(LEVEE);
        command.arg("demo").args(arguments);
        command.env("TMPDIR", temporary.path());
        let process = Process::start(command, Folder::new().unwrap()).unwrap();
        Self { process, temporary }
    }

    /// Connects to every server once the tour is over.
    fn connections(&self) -> Vec<Connection> {
        let over = || self.process.log().contains("Press Ctrl-C");
        self.process.wait_until_ready(over).unwrap();
        let log = self.process.log();
        let addresses = log
            .split([' ', ',', '\n'])
            .flat_map(str::parse::<SocketAddr>);
        let connections = Vec::from_iter(addresses.map(|address| address.connect()));
        assert_eq!(connections.len(), 5, "{log}");
        connections
    }

    fn folders(&self) -> usize {
        fs::read_dir(self.temporary.path()).unwrap().count()
    }

    fn assert_ends_cleanly(&self) {
        let status = self.process.wait_for_exit().unwrap();
        assert!(status.success(), "{}", self.process.log());
        assert_eq!(self.folders(), 0);
    }
}

#[test]
fn the_tour_shows_the_query_counts() {
    let demo = Demo::start(&["--exit"]);
    demo.assert_ends_cleanly();
    let log = demo.process.log();
    let counts = log.lines().filter_map(|line| line.split_once("queries: "));
    let counts = Vec::from_iter(counts.map(|(_, count)| count.parse::<u32>().unwrap()));
    assert!(matches!(counts[..], [1, 0, 1..=2, 1, 1, 1..500]), "{log}");
    assert!(log.contains(r#""price":"14.95""#), "{log}");
    assert!(log.matches(" min ").count() >= 5, "{log}");
}

#[test]
fn it_serves_until_ctrl_c() {
    let demo = Demo::start(&[]);
    let mut proxy = demo.connections().pop().unwrap();
    let row = proxy.line("GET product:1000").text();
    assert!(row.contains("Navy tarpaulin"), "{row}");
    assert!(demo.process.log().contains("http://127.0.0.1:"));
    demo.process.signal(Signal::SIGINT).unwrap();
    demo.assert_ends_cleanly();
    assert!(proxy.is_closed());
}

#[test]
fn nothing_outlives_a_killed_demo() {
    let demo = Demo::start(&[]);
    let connections = demo.connections();
    assert_ne!(demo.folders(), 0);
    demo.process.kill();
    eventually("the folders are gone", || demo.folders() == 0);
    for mut connection in connections {
        // Reads past the database's greeting.
        let _ = std::io::copy(&mut connection.stream(), &mut std::io::sink());
        assert!(connection.is_closed());
    }
}
