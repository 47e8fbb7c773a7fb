//! One Redis or Valkey process.

use std::net::SocketAddr;
use std::ops::Deref;
use std::process::Command;

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Client, Folder, Port, Process, Reply, find_program};

/// Nothing is saved unless asked for, and a replica is in step at once.
const SETTINGS: &str = r#"
save ""
repl-diskless-sync-delay 0
repl-ping-replica-period 1
"#;

pub struct Redis {
    process: Process,
    password: Option<String>,
    port: Port,
    _bus_port: Port,
}

impl Redis {
    /// Starts a node with extra command-line arguments, such as `["--maxmemory", "1mb"]`.
    /// The node's clients, URL and replication use the password of a `--requirepass` among them.
    pub fn start(arguments: &[&str]) -> Result<Self> {
        let password = arguments
            .windows(2)
            .rfind(|pair| pair[0] == "--requirepass");
        let password = password.map(|pair| pair[1]);
        let mut all = Vec::from_iter(password.into_iter().flat_map(|p| ["--masterauth", p]));
        all.extend(arguments);
        Self::launch(SETTINGS, &all, password)
    }

    pub(super) fn launch(
        settings: &str,
        arguments: &[&str],
        password: Option<&str>,
    ) -> Result<Self> {
        let program = find_program("LEVEE_REDIS_SERVER", &["redis-server", "valkey-server"])?;
        let (port, _bus_port) = Port::reserve_with_bus()?;
        let folder = Folder::new()?;
        let settings = format!("bind 127.0.0.1\nport {port}\n{settings}");
        let mut command = Command::new(program);
        command.arg(folder.write("redis.conf", settings)?);
        command.args(arguments);
        let redis = Self {
            process: Process::start(command, folder)?,
            password: password.map(String::from),
            port,
            _bus_port,
        };
        redis.wait_until_serving().map(|()| redis)
    }

    /// Kills the node if it runs, and starts it on the same port with whatever it last saved.
    pub fn restart(&self) -> Result<()> {
        self.process.respawn()?;
        self.wait_until_serving()
    }

    fn wait_until_serving(&self) -> Result<()> {
        let ping = || Client::connect(self.address())?.call(["PING"]);
        self.wait_until_ready(|| ping().is_ok_and(|reply| !reply.text().starts_with("LOADING")))
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn port(&self) -> u16 {
        self.address().port()
    }

    pub fn password(&self) -> Option<&str> {
        self.password.as_deref()
    }

    pub fn url(&self) -> String {
        format!("redis://{}{}", self.url_login(), self.address())
    }

    pub(super) fn url_login(&self) -> String {
        let login = |password| format!(":{}@", utf8_percent_encode(password, NON_ALPHANUMERIC));
        self.password().map(login).unwrap_or_default()
    }

    /// A new connection, logged in if the node has a password.
    pub fn client(&self) -> Result<Client> {
        let mut client = Client::connect(self.address())?;
        if let Some(password) = self.password() {
            client.run(["AUTH", password])?;
        }
        Ok(client)
    }

    /// Runs one command on a new connection. An error reply is a failure.
    pub fn run(&self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Reply> {
        self.client()?.run(command)
    }

    /// One field of INFO, such as `role` or `cmdstat_get`.
    pub fn info(&self, field: &str) -> Result<Option<String>> {
        let info = self.run(["INFO", "ALL"])?.text();
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        Ok(fields.find_map(|(name, value)| (name == field).then(|| value.into())))
    }

    /// The product and its version, such as `Redis 7.0.15`.
    pub fn version(&self) -> Result<String> {
        Ok(match self.info("valkey_version")? {
            Some(version) => format!("Valkey {version}"),
            None => {
                let version = self.info("redis_version")?;
                format!("Redis {}", version.context("INFO gives no version")?)
            }
        })
    }

    /// Waits until this replica has its primary's data.
    pub fn wait_until_replicating(&self) -> Result<()> {
        let link = || self.info("master_link_status").ok().flatten();
        self.wait_until_ready(|| link().as_deref() == Some("up"))
    }
}

impl Deref for Redis {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
