//! One MariaDB or MySQL server.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use nix::unistd::geteuid;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};

use super::programs::{locate, version_text};
use super::{Folder, Port, Process, Schema, Session, find_program};

const ADMIN: &str = "sandbox";

/// Fast and small. A killed server keeps its commits; only a power cut would lose them.
const STORAGE: &[&str] = &[
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=0",
    "--innodb-use-native-aio=0",
];

const SERVING: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--socket=server.sock",
    "--skip-name-resolve",
    "--max-connections=2000",
    "--max-allowed-packet=256M",
    "--character-set-server=utf8mb4",
    "--server-id=1",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--sync-binlog=0",
    // Where `Schema::loads` reads from.
    "--general-log=1",
    "--log-output=TABLE",
];

/// A killed server leaves the log's table marked as crashed. MariaDB then drops entries, and can
/// crash if several connections find it so at once.
const REPAIR_LOG: &str = "SET @logging = @@general_log, GLOBAL general_log = 0;
    REPAIR NO_WRITE_TO_BINLOG TABLE mysql.general_log;
    SET GLOBAL general_log = @logging;\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    MariaDb,
    MySql,
}

pub struct Database {
    process: Process,
    port: Port,
    flavor: Flavor,
    admin: MySqlConnectOptions,
}

impl Database {
    /// Starts an empty server with extra command-line arguments, which override the defaults.
    pub fn start(arguments: &[&str]) -> Result<Self> {
        let program = find_program("LEVEE_MYSQL_SERVER", &["mariadbd", "mysqld"])?;
        let flavor = match version_text(&program)?.contains("MariaDB") {
            true => Flavor::MariaDb,
            false => Flavor::MySql,
        };
        let folder = Folder::new()?;
        let folder = Process::prepare(flavor.installer(&program, &folder)?, folder)?;

        // The server's own root account is reachable only through the socket in the folder.
        let password = new_password();
        let account = format!("{ADMIN}@'127.0.0.1'");
        let setup = format!(
            "{REPAIR_LOG}CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{password}';\n\
             GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        );
        let setup = folder.write("setup.sql", setup)?;
        let port = Port::reserve()?;
        let mut command = flavor.server(&program, &folder);
        command.args(SERVING).args(flavor.serving());
        command.arg(format!("--port={port}"));
        command.arg(format!("--init-file={}", setup.display()));
        command.args(arguments);

        let admin = MySqlConnectOptions::new()
            .host("127.0.0.1")
            .port(port.address().port())
            .username(ADMIN)
            .password(&password)
            .ssl_mode(MySqlSslMode::Preferred);
        let database = Self {
            process: Process::start(command, folder)?,
            port,
            flavor,
            admin,
        };
        database.wait_until_serving().map(|()| database)
    }

    /// Kills the server if it runs, and starts it on the same port with the same data.
    pub fn restart(&self) -> Result<()> {
        self.process.respawn()?;
        self.wait_until_serving()
    }

    fn wait_until_serving(&self) -> Result<()> {
        self.wait_until_ready(|| self.session().is_ok())
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// The product and its version, such as `MariaDB 10.11.6`.
    pub fn version(&self) -> Result<String> {
        let number = "SELECT SUBSTRING_INDEX(VERSION(), '-', 1)";
        let product = match self.flavor {
            Flavor::MariaDb => "MariaDB",
            Flavor::MySql => "MySQL",
        };
        Ok(format!("{product} {}", self.session()?.value(number)?))
    }

    /// A new connection with every privilege.
    pub fn session(&self) -> Result<Session> {
        Session::open(&self.admin)
    }

    /// Makes an empty schema, and a user of the same name who may use it alone.
    pub fn create_schema(&self, name: &str) -> Result<Schema> {
        Schema::create(&self.admin, name, new_password())
    }
}

impl Deref for Database {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Flavor {
    /// The command that makes an empty data folder.
    fn installer(self, server: &Path, folder: &Folder) -> Result<Command> {
        if self == Self::MySql {
            let mut command = self.server(server, folder);
            command.arg("--initialize-insecure");
            return Ok(command);
        }
        let beside = ["../bin", "../scripts"].map(|path| server.with_file_name(path));
        let script = locate(Path::new("mariadb-install-db"), &beside)
            .context("cannot find mariadb-install-db, which comes with MariaDB's server")?;
        let mut command = self.with_storage(&script, folder);
        command.args(["--skip-test-db", "--skip-name-resolve"]);
        Ok(command)
    }

    fn server(self, program: &Path, folder: &Folder) -> Command {
        let mut command = self.with_storage(program, folder);
        command.args(geteuid().is_root().then_some("--user=root"));
        command
    }

    fn with_storage(self, program: &Path, folder: &Folder) -> Command {
        let mut command = Command::new(program);
        // Must come first. It keeps the machine's own my.cnf out.
        command.arg("--no-defaults");
        command.arg(format!("--datadir={}/data", folder.path().display()));
        command.env("TMPDIR", folder.path());
        command.args(STORAGE).arg(match self {
            Self::MariaDb => "--innodb-log-file-size=32M",
            Self::MySql => "--innodb-redo-log-capacity=64M",
        });
        command
    }

    /// MariaDB always writes GTIDs, and has no second port to close.
    fn serving(self) -> &'static [&'static str] {
        match self {
            Self::MariaDb => &[],
            Self::MySql => &[
                "--gtid-mode=ON",
                "--enforce-gtid-consistency=ON",
                "--mysqlx=OFF",
            ],
        }
    }
}

fn new_password() -> String {
    (0..20).map(|_| fastrand::alphanumeric()).collect()
}
