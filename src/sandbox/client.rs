//! A blocking RESP client that hides nothing: no handshake, no retries, no redirects.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{PATIENCE, Reply};

/// Appends `command` to `out` as a RESP array.
pub fn encode(command: impl IntoIterator<Item: AsRef<[u8]>>, out: &mut Vec<u8>) {
    let arguments: Vec<_> = command.into_iter().collect();
    let header = |out: &mut Vec<u8>, kind: u8, length: usize| {
        out.push(kind);
        out.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        out.extend_from_slice(b"\r\n");
    };
    header(out, b'*', arguments.len());
    for argument in &arguments {
        header(out, b'$', argument.as_ref().len());
        out.extend_from_slice(argument.as_ref());
        out.extend_from_slice(b"\r\n");
    }
}

pub struct Client {
    input: BufReader<TcpStream>,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect_timeout(&address, PATIENCE)
            .with_context(|| format!("cannot connect to {address}"))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            input: BufReader::new(stream),
        })
    }

    /// The socket, to shut half of it down or to write from another thread.
    pub fn stream(&self) -> &TcpStream {
        self.input.get_ref()
    }

    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        let sent = self.input.get_mut().write_all(bytes.as_ref());
        sent.context("cannot send a request")
    }

    pub fn send(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<()> {
        self.send_all([command]).map(drop)
    }

    /// Sends the commands in one write, and returns how many there were.
    pub fn send_all(
        &mut self,
        commands: impl IntoIterator<Item: IntoIterator<Item: AsRef<[u8]>>>,
    ) -> Result<usize> {
        let (mut bytes, mut count) = (Vec::new(), 0);
        for command in commands {
            encode(command, &mut bytes);
            count += 1;
        }
        self.send_raw(bytes).map(|()| count)
    }

    pub fn read(&mut self) -> Result<Reply> {
        let mut reply = Reply::default();
        reply.read_from(&mut self.input).map_err(|cause| {
            let what = match &cause {
                cause if is_timeout(cause) => "no reply came in time",
                cause if is_hang_up(cause) => "the server closed the connection",
                _ => "cannot read a reply",
            };
            anyhow::Error::new(cause).context(format!("{what}, after {reply:?}"))
        })?;
        Ok(reply)
    }

    /// Returns the reply, even if it is an error reply.
    pub fn call(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Reply> {
        self.send(command)?;
        self.read()
    }

    /// Like `call`, but an error reply is a failure.
    pub fn run(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Reply> {
        let reply = self.call(command)?;
        ensure!(!reply.is_error(), "a command failed: {}", reply.text());
        Ok(reply)
    }

    /// Sends all the commands, then reads a reply for each.
    pub fn pipeline(
        &mut self,
        commands: impl IntoIterator<Item: IntoIterator<Item: AsRef<[u8]>>>,
    ) -> Result<Vec<Reply>> {
        (0..self.send_all(commands)?).map(|_| self.read()).collect()
    }

    /// Whether `time` passes with nothing to read and the connection still open.
    pub fn stays_silent_for(&mut self, time: Duration) -> Result<bool> {
        self.stream().set_read_timeout(Some(time))?;
        let silent = self.input.fill_buf().is_err_and(|cause| is_timeout(&cause));
        self.stream().set_read_timeout(Some(PATIENCE))?;
        Ok(silent)
    }

    /// Waits for the server's next move, and tells whether that is to close the connection.
    pub fn is_closed(&mut self) -> bool {
        match self.input.fill_buf() {
            Ok(bytes) => bytes.is_empty(),
            Err(cause) => is_hang_up(&cause),
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn is_hang_up(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset)
}
