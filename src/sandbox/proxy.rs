//! The real `levee` binary as a child process.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Client, Folder, Process};

const LISTENING: &str = "listening on ";

pub struct Proxy {
    process: Process,
    address: SocketAddr,
}

impl Proxy {
    /// Runs `program` with this config, on a free port unless the config sets `listen`.
    pub fn start(program: &Path, config: &str) -> Result<Self> {
        let top_level = config.lines().map(str::trim_start);
        let mut top_level = top_level.take_while(|line| !line.starts_with('['));
        let listen = match top_level.any(|line| line.starts_with("listen")) {
            true => "",
            false => "listen = \"127.0.0.1:0\"\n",
        };
        let folder = Folder::new()?;
        let mut command = Command::new(program);
        command.args(["run", "--config"]);
        command.arg(folder.write("levee.toml", format!("{listen}{config}"))?);
        Self::launch(command, folder)
    }

    /// Runs any `levee run` command line, and waits until it serves.
    pub fn launch(command: Command, folder: Folder) -> Result<Self> {
        let process = Process::start(command, folder)?;
        process.wait_until_ready(|| announced_address(&process.log(), LISTENING).is_some())?;
        let address =
            announced_address(&process.log(), LISTENING).context("the proxy's log is gone")?;
        Ok(Self { process, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `None` unless the config has an `[admin]` section.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        announced_address(&self.log(), "the admin port is at http://")
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    pub fn client(&self) -> Result<Client> {
        Client::connect(self.address)
    }
}

impl Deref for Proxy {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

fn announced_address(log: &str, lead: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once(lead)?;
    // Without its end, the line may hold only part of the port.
    let (line, _) = rest.split_once('\n')?;
    let address = line.split_whitespace().next()?;
    let address = address.trim_end_matches(|c: char| !c.is_ascii_digit());
    address.parse().ok()
}
