//! A Redis or a Levee that scripts are played against.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use levee::sandbox::Client;
use percent_encoding::percent_decode_str;
use url::Url;

use super::words::Word;
use crate::support::Value;

pub struct Server {
    pub address: SocketAddr,
    /// The AUTH and SELECT that its URL asks for.
    greeting: Vec<Vec<Word>>,
}

impl Server {
    pub fn at(url: &str) -> Result<Self> {
        const DEFAULT_PORT: u16 = 6379;
        let url = Url::parse(url).context("expected redis://[[user]:password@]host:port[/db]")?;
        ensure!(url.scheme() == "redis", "only redis:// URLs are supported");
        let mut greeting = Vec::new();
        if let Some(password) = url.password() {
            let user = Some(url.username()).filter(|user| !user.is_empty());
            let login = ["AUTH", user.unwrap_or("default"), password];
            greeting.push(login.map(|word| percent_decode_str(word).collect()).into());
        }
        if let Some(database) = url.path().strip_prefix('/').filter(|db| !db.is_empty()) {
            greeting.push(vec!["SELECT".into(), database.into()]);
        }
        let addresses = url.socket_addrs(|| Some(DEFAULT_PORT))?;
        // Servers often listen on only the IPv4 address of `localhost`.
        let address = addresses.into_iter().min().context("unknown host")?;
        Ok(Self { address, greeting })
    }

    pub fn connect(&self, protocol: u8) -> Result<Client> {
        let mut client = Client::connect(self.address)?;
        for command in &self.greeting {
            client.run(command)?;
        }
        if protocol == 3 {
            client.run(["HELLO", "3"])?;
        }
        Ok(client)
    }

    pub fn is_cluster(&self) -> Result<bool> {
        let hello = self.connect(2)?.run(["HELLO"])?.value();
        Ok(hello.items().contains(&Value::Bulk(b"cluster".into())))
    }

    /// The names of its commands and subcommands, such as `GET` and `CLIENT KILL`.
    pub fn commands(&self) -> Result<BTreeSet<String>> {
        /// Where Redis 7 and later list a command's subcommands.
        const SUBCOMMANDS: usize = 9;
        let table = self.connect(2)?.run(["COMMAND"])?.value();
        let entries = table.items().iter().flat_map(|command| {
            let subcommands = command.items().get(SUBCOMMANDS);
            [command]
                .into_iter()
                .chain(subcommands.into_iter().flat_map(Value::items))
        });
        let names = entries.filter_map(|entry| entry.items().first());
        Ok(names
            .map(|name| name.text().to_uppercase().replace('|', " "))
            .collect())
    }
}
