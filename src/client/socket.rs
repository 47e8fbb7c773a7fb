//! A client's socket, and the limits on what is buffered for it.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::time::{Sleep, sleep, timeout};

use crate::net::{self, Stream, WriteQueue};
use crate::resp::Input;

/// How far Levee reads ahead of commands that have to wait. Beyond it, TCP holds the client back.
const READ_AHEAD: usize = 64 << 10;
/// How long a client that is over its limit of unread replies may go without reading.
const READER_PATIENCE: Duration = Duration::from_secs(10);
/// A round trip across any network that a cache is used over.
const LINGER: Duration = Duration::from_millis(200);

/// The connection is over.
pub(super) struct Closed;

pub(super) struct Socket {
    stream: Stream,
    pub input: Input,
    pub output: WriteQueue,
    /// The client has sent all that it will.
    pub at_end: bool,
    max_unread: usize,
    /// Runs while the client is over the limit, from the last time that it read.
    overdue: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: Stream, max_unread: usize) -> Self {
        let (input, output) = Default::default();
        Self {
            stream,
            input,
            output,
            at_end: false,
            max_unread,
            overdue: None,
        }
    }

    /// Whether anything happened. `starved` says that `input` holds no whole command.
    pub fn read(&mut self, cx: &mut Context<'_>, starved: bool) -> Result<bool, Closed> {
        if self.at_end || (!starved && self.input.len() >= READ_AHEAD) {
            return Ok(false);
        }
        match net::poll_fill(&mut self.stream, cx, &mut self.input) {
            Poll::Pending => return Ok(false),
            Poll::Ready(Err(_)) => return Err(Closed),
            Poll::Ready(Ok(size)) => self.at_end = size == 0,
        }
        Ok(true)
    }

    /// Whether more commands may run, with `held` bytes of replies waiting for earlier ones.
    #[inline]
    pub fn has_room(&self, held: usize) -> bool {
        self.output.len() + held < self.max_unread
    }

    /// Replies already under way, and pushes, keep coming after commands have been paused.
    pub fn check_overflow(&self, held: usize, largest: usize) -> Result<(), Closed> {
        if (self.output.len() + held).saturating_sub(largest) / 2 > self.max_unread {
            return Err(self.give_up());
        }
        Ok(())
    }

    /// Returns whether everything has been written.
    pub fn write(&mut self, cx: &mut Context<'_>) -> Result<bool, Closed> {
        let before = self.output.len();
        let written = self
            .output
            .poll_drain(&mut self.stream, cx)
            .map_err(|_| Closed)?;
        if self.output.len() < before {
            self.overdue = None;
        }
        if !self.has_room(0) {
            let overdue = self
                .overdue
                .get_or_insert_with(|| Box::pin(sleep(READER_PATIENCE)));
            if overdue.as_mut().poll(cx).is_ready() {
                return Err(self.give_up());
            }
        }
        Ok(written.is_ready())
    }

    fn give_up(&self) -> Closed {
        tracing::warn!(
            limit = self.max_unread,
            "closed a client that left more than clients.max_unread of replies unread"
        );
        Closed
    }

    /// Discards input for a moment. Closing on unread input resets the connection, which can
    /// destroy replies that are still on their way.
    pub async fn linger(&mut self) {
        let discard = async {
            while let Ok(1..) =
                poll_fn(|cx| net::poll_fill(&mut self.stream, cx, &mut self.input)).await
            {
                self.input = Input::default();
            }
        };
        timeout(LINGER, discard).await.ok();
    }

    /// TLS's farewell, if the socket has room for it.
    pub fn shut_down(&mut self) {
        let _ = self
            .stream
            .poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}
