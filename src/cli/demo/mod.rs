//! `levee demo`: real servers in temporary folders, and a tour of what Levee does for them.

mod tour;

use std::env;
use std::io::{self, Write};
use std::thread;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use crate::sandbox::{Cluster, Database, Proxy};

const SHOP: &str = include_str!("shop.sql");

const ADMIN: &str = "[admin]\nlisten = \"127.0.0.1:0\"\n";

const MAPPING: &str = r#"[[mapping]]
key = "product:<id>"
sql = "SELECT name, price FROM products WHERE id = :id"
ttl = "1h"
jitter = "10m"
"#;

#[derive(Args)]
pub struct Options {
    /// Exit after the tour, instead of staying up until Ctrl-C
    #[arg(long)]
    exit: bool,
}

pub fn run(options: Options) -> Result<()> {
    // Not `println!`, which panics when the output is piped to a program that has quit.
    let out = &mut io::stdout();
    writeln!(out, "Starting real servers in temporary folders...\n")?;
    let (cluster, database) = thread::scope(|scope| {
        let cluster = scope.spawn(|| Cluster::start(3, 0, &[]));
        let database = Database::start(&[]);
        (cluster.join(), database)
    });
    let cluster = cluster.map_err(|_| anyhow!("cannot start the Cluster"))??;
    let database = database?;
    let shop = database.create_schema("shop")?;
    shop.run(SHOP)?;
    let config = format!(
        "[redis]\nurl = {:?}\n\n[mysql]\nurl = {:?}\n\n{ADMIN}\n{MAPPING}",
        cluster.url(),
        shop.url(),
    );
    let proxy = Proxy::start(&env::current_exe()?, &config)?;

    let nodes = Vec::from_iter(cluster.nodes().iter().map(|n| n.address().to_string()));
    let redis = format!("{} Cluster", cluster.nodes()[0].version()?);
    writeln!(out, "  {redis:22} {}", nodes.join(", "))?;
    writeln!(out, "  {:22} {}", database.version()?, database.address())?;
    writeln!(out, "  {:22} {}", "Levee", proxy.address())?;
    let admin = proxy
        .admin_address()
        .context("the admin port did not open")?;
    writeln!(out, "  {:22} http://{admin}/", "Status page")?;
    writeln!(out, "\nThe database holds a shop. Levee has one mapping:\n")?;
    for line in MAPPING.lines() {
        writeln!(out, "  {line}")?;
    }
    tour::give(&proxy, &shop, out)?;

    let port = proxy.address().port();
    if options.exit {
        writeln!(
            out,
            "\nWithout --exit, the servers stay up for you to try:\n"
        )?;
    } else {
        writeln!(out, "\nYour turn. In another terminal:\n")?;
    }
    writeln!(out, "  redis-cli -p {port} GET product:1\n")?;
    if !options.exit {
        writeln!(out, "Products 1 to 1000 exist. Other keys work as usual.")?;
        writeln!(out, "Watch the traffic at http://{admin}/")?;
        writeln!(out, "The database is at {}\n", shop.url())?;
        wait_for_ctrl_c(out)?;
    }
    drop((proxy, cluster, database));
    Ok(writeln!(out, "The servers and their folders are gone.")?)
}

fn wait_for_ctrl_c(out: &mut impl Write) -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    runtime.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        writeln!(out, "Press Ctrl-C to stop.")?;
        interrupt.recv().await;
        Ok(writeln!(out)?)
    })
}
