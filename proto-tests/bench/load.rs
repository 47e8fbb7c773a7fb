//! The load generator: one thread, many connections, every reply checked.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use levee::sandbox::{Client, PATIENCE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Builder;
use tokio::time::timeout;

use crate::meter::{Meter, Sample, Watched};
use crate::options::{Options, Peer};
use crate::traffic::Exchange;

const READ_BUFFER: usize = 64 << 10;
const PRELOAD_PIPELINE: usize = 32;

#[derive(Clone, Copy)]
pub struct Load {
    /// A command that each connection begins with.
    pub greeting: Option<&'static [&'static str]>,
    pub address: SocketAddr,
    pub watched: Watched,
    pub connections: usize,
    pub pipeline: usize,
    pub duration: Duration,
}

impl Load {
    pub fn on(peer: &Peer, options: &Options, pipeline: usize) -> Self {
        Self {
            address: peer.address,
            watched: peer.into(),
            greeting: None,
            connections: options.connections.get(),
            pipeline,
            duration: options.seconds,
        }
    }

    /// Sends the exchanges until they or the time run out.
    pub fn run<'a>(&self, exchanges: impl Iterator<Item = &'a Exchange>) -> Result<Sample> {
        block_on(async {
            let mut streams = Vec::new();
            for _ in 0..self.connections {
                let mut client = Client::connect(self.address)?;
                self.greeting
                    .map(|greeting| client.run(greeting))
                    .transpose()?;
                let stream = client.stream().try_clone()?;
                stream.set_nonblocking(true)?;
                streams.push(TcpStream::from_std(stream)?);
            }
            let exchanges = RefCell::new(exchanges);
            let meter = RefCell::new(Meter::start(self.watched)?);
            let talk = |stream| self.talk(stream, &exchanges, &meter);
            try_join_all(streams.iter_mut().map(talk)).await?;
            meter.into_inner().finish()
        })
        .with_context(|| format!("the proxy at {} failed", self.address))
    }

    async fn talk<'a>(
        &self,
        stream: &mut TcpStream,
        exchanges: &RefCell<impl Iterator<Item = &'a Exchange>>,
        meter: &RefCell<Meter>,
    ) -> Result<()> {
        let (mut batch, mut buffer) = (Exchange::default(), vec![0; READ_BUFFER]);
        while meter.borrow().is_within(self.duration) {
            batch.clear();
            for exchange in exchanges.borrow_mut().by_ref().take(self.pipeline) {
                batch.append(exchange);
            }
            if batch.keys == 0 {
                break;
            }
            let sent = Instant::now();
            let done = timeout(PATIENCE, perform(stream, &batch, &mut buffer)).await;
            done.context("no reply came in time")??;
            meter.borrow_mut().record(batch.keys, sent);
        }
        Ok(())
    }
}

/// Performs each exchange once, however long that takes.
pub fn preload(peer: &Peer, options: &Options, exchanges: &[Exchange]) -> Result<()> {
    if exchanges.is_empty() {
        return Ok(());
    }
    let load = Load {
        duration: Duration::MAX,
        ..Load::on(peer, options, PRELOAD_PIPELINE)
    };
    load.run(exchanges.iter()).map(drop)
}

/// Reads while it writes, since a large batch fits in no socket buffer.
async fn perform(stream: &mut TcpStream, batch: &Exchange, buffer: &mut [u8]) -> Result<()> {
    let (mut input, mut output) = stream.split();
    let write = async { Ok(output.write_all(&batch.request).await?) };
    let read = async {
        let mut expected = &batch.reply[..];
        while !expected.is_empty() {
            let length = input.read(buffer).await?;
            ensure!(length > 0, "it closed a connection");
            let got = &buffer[..length];
            expected = (expected.strip_prefix(got)).ok_or_else(|| mismatch(got, expected))?;
        }
        Ok(())
    };
    tokio::try_join!(write, read).map(drop)
}

fn mismatch(got: &[u8], expected: &[u8]) -> anyhow::Error {
    let same = got.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let show = |bytes: &[u8]| {
        bytes[same..bytes.len().min(same + 200)]
            .escape_ascii()
            .to_string()
    };
    anyhow::anyhow!("wrong reply: got `{}`, not `{}`", show(got), show(expected))
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(work)
}
