//! A client connection that fails the test on any fault, and the replies to compare with.

use std::fmt::Display;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use levee::sandbox::{Client, Proxy, Redis, Reply};

pub const OK: &str = "+OK\r\n";
pub const NIL: &str = "$-1\r\n";

pub fn bulk(text: impl Display) -> String {
    let text = text.to_string();
    format!("${}\r\n{text}\r\n", text.len())
}

pub fn integer(number: i64) -> String {
    format!(":{number}\r\n")
}

/// An array of elements that are encoded already.
pub fn array(items: impl IntoIterator<Item: Display>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    format!("*{}\r\n{}", items.len(), items.concat())
}

pub trait Connect {
    fn connect(&self) -> Connection;
}

impl Connect for SocketAddr {
    #[track_caller]
    fn connect(&self) -> Connection {
        Connection(Client::connect(*self).unwrap())
    }
}

impl Connect for Proxy {
    #[track_caller]
    fn connect(&self) -> Connection {
        self.address().connect()
    }
}

/// Logs in if the node has a password; `redis.address().connect()` does not.
impl Connect for Redis {
    #[track_caller]
    fn connect(&self) -> Connection {
        Connection(self.client().unwrap())
    }
}

/// See [`Client`] for what each method does.
pub struct Connection(pub Client);

impl Connection {
    #[track_caller]
    pub fn call(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Reply {
        self.0.call(command).unwrap()
    }

    /// Calls a command whose arguments are separated by spaces.
    #[track_caller]
    pub fn line(&mut self, command: &str) -> Reply {
        self.call(command.split_whitespace())
    }

    #[track_caller]
    pub fn pipeline(
        &mut self,
        commands: impl IntoIterator<Item: IntoIterator<Item: AsRef<[u8]>>>,
    ) -> Vec<Reply> {
        self.0.pipeline(commands).unwrap()
    }

    /// Pipelines commands whose arguments are separated by spaces.
    #[track_caller]
    pub fn lines(&mut self, commands: impl IntoIterator<Item: AsRef<str>>) -> Vec<Reply> {
        let commands = Vec::from_iter(commands);
        self.pipeline(commands.iter().map(|line| line.as_ref().split_whitespace()))
    }

    #[track_caller]
    pub fn send(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.0.send(command).unwrap();
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.send_raw(bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.0.read().unwrap()
    }

    #[track_caller]
    pub fn stays_silent_for(&mut self, time: Duration) -> bool {
        self.0.stays_silent_for(time).unwrap()
    }

    pub fn is_closed(&mut self) -> bool {
        self.0.is_closed()
    }

    pub fn stream(&self) -> &TcpStream {
        self.0.stream()
    }
}

impl Connection {
    /// One of the counters in `INFO levee`.
    #[track_caller]
    pub fn counter(&mut self, name: &str) -> usize {
        self.info(&format!("levee_{name}")).parse().unwrap()
    }

    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let (info, start) = (self.line("INFO").text(), format!("{field}:"));
        let value = info.lines().find_map(|line| line.strip_prefix(&start));
        value
            .unwrap_or_else(|| panic!("INFO has no {field}"))
            .into()
    }

    /// Runs a command that must fail, and returns the error's text.
    #[track_caller]
    pub fn error(&mut self, command: &str) -> String {
        let reply = self.line(command);
        assert!(reply.is_error(), "{command} gave {reply:?}");
        reply.text()
    }

    #[track_caller]
    pub fn number(&mut self, command: &str) -> i64 {
        let reply = self.line(command);
        reply
            .value()
            .integer()
            .unwrap_or_else(|| panic!("{command} gave {reply:?}"))
    }
}

/// Asserts that text starts a certain way, and shows all of it if not.
#[track_caller]
pub fn assert_starts(text: impl AsRef<str>, start: &str) {
    let text = text.as_ref();
    assert!(text.starts_with(start), "expected {start:?}…, got {text:?}");
}
