//! One socket to one node: writes requests and matches replies to them.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, Sleep, sleep};

use super::fault::Fault;
use super::link::{Event, Listener};
use super::mailbox::Mailbox;
use super::membership::Membership;
use crate::net::{self, Stream, WriteQueue};
use crate::resp::{Batch, Frame, Input, ReplyScanner, reply};

/// After this many full reads the link yields, so that clients can pass the replies on.
const READS_PER_TURN: usize = 4;
/// After each such silence, a link looks whether its node has been given up. One that left the
/// topology in good health has answered by then.
pub(super) const SHORTEST_SILENCE: Duration = Duration::from_millis(250);

/// Requests and those who await their replies, in the same order.
#[derive(Default)]
pub(super) struct Requests {
    bytes: WriteQueue,
    askers: VecDeque<Asker>,
}

pub(super) struct Asker {
    pub mailbox: Rc<Mailbox>,
    pub ticket: u64,
    pub replies: u32,
    /// The first command answers with pushes, or else with an error that `replies` leaves out.
    pub may_fail_first: bool,
}

impl Asker {
    #[inline]
    pub fn new(replies: u32, mailbox: &Rc<Mailbox>, ticket: u64) -> Self {
        Self {
            mailbox: mailbox.clone(),
            ticket,
            replies,
            may_fail_first: false,
        }
    }

    pub fn fail(self, error: &Bytes) {
        let replies = error.repeat(self.replies as usize);
        self.mailbox.deliver(self.ticket, replies.into());
    }
}

impl Requests {
    #[inline]
    pub fn push(&mut self, batch: &Batch, asker: Asker) {
        self.bytes.push(&batch.bytes);
        self.askers.push_back(asker);
    }

    #[inline]
    pub fn push_copy(&mut self, command: &[u8], asker: Asker) {
        self.bytes.push_copy(command);
        self.askers.push_back(asker);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.askers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.askers.is_empty()
    }

    pub fn fail(&mut self, error: &Bytes) {
        for asker in std::mem::take(self).askers {
            asker.fail(error);
        }
    }
}

pub(super) struct Connection {
    stream: Stream,
    pub in_flight: Requests,
    input: Input,
    scanner: ReplyScanner,
    /// The replies so far to a batch that is owed more, and their number.
    gathered: (Vec<u8>, u32),
    listener: Option<Listener>,
    /// How long Redis may stay silent while it owes a reply.
    pub patience: Option<Duration>,
    last_progress: Instant,
    /// Left running between requests: resetting a timer costs more than a request.
    alarm: Pin<Box<Sleep>>,
    socket_was_full: bool,
    membership: Membership,
}

impl Connection {
    pub fn new(
        stream: Stream,
        listener: Option<Listener>,
        patience: Duration,
        membership: Membership,
    ) -> Self {
        Self {
            stream,
            in_flight: Requests::default(),
            input: Input::default(),
            scanner: ReplyScanner::default(),
            gathered: Default::default(),
            listener,
            patience: Some(patience),
            last_progress: Instant::now(),
            alarm: Box::pin(sleep(patience.min(SHORTEST_SILENCE))),
            membership,
            socket_was_full: false,
        }
    }

    /// Takes over all of `requests`, unless the connection has been idle for `max_idle`.
    pub fn accept(&mut self, requests: &mut Requests, max_idle: Duration) -> bool {
        if self.in_flight.is_empty() {
            let now = Instant::now();
            if now - std::mem::replace(&mut self.last_progress, now) >= max_idle {
                return false;
            }
        }
        self.in_flight.bytes.append(&mut requests.bytes);
        self.in_flight.askers.append(&mut requests.askers);
        true
    }

    /// Runs commands of the link's own, while nothing else is in flight.
    pub async fn ask(&mut self, batch: &Batch) -> Result<Bytes, Fault> {
        let mailbox = Rc::default();
        self.in_flight
            .push(batch, Asker::new(batch.replies, &mailbox, 0));
        self.last_progress = Instant::now();
        poll_fn(
            |cx| match (self.poll_until_fault(cx), mailbox.poll_take(cx)) {
                (Poll::Ready(fault), _) => Poll::Ready(Err(fault)),
                (_, arrival) => arrival.map(|(_, replies)| Ok(replies.into())),
            },
        )
        .await
    }

    pub fn poll_until_fault(&mut self, cx: &mut Context<'_>) -> Poll<Fault> {
        if let Err(fault) = self.write(cx).and_then(|()| self.read(cx)) {
            return Poll::Ready(fault);
        }
        let Some(patience) = self.patience.filter(|_| !self.in_flight.is_empty()) else {
            return Poll::Pending;
        };
        loop {
            ready!(self.alarm.as_mut().poll(cx));
            let silence = (self.alarm.deadline()).saturating_duration_since(self.last_progress);
            if silence >= patience {
                return Poll::Ready(Fault::Silent(patience));
            }
            if silence >= SHORTEST_SILENCE && self.membership.has_ended() {
                return Poll::Ready(Fault::GivenUp);
            }
            let next_look = self.last_progress + patience.min(silence + SHORTEST_SILENCE);
            self.alarm.as_mut().reset(next_look);
        }
    }

    fn write(&mut self, cx: &mut Context<'_>) -> Result<(), Fault> {
        let bytes = &mut self.in_flight.bytes;
        let before = bytes.len();
        let is_full = bytes.poll_drain(&mut self.stream, cx)?.is_pending();
        // The kernel takes bytes for a frozen node too; only room in a full socket is a sign of life.
        if self.socket_was_full && bytes.len() < before {
            self.last_progress = Instant::now();
        }
        self.socket_was_full = is_full;
        Ok(())
    }

    fn read(&mut self, cx: &mut Context<'_>) -> Result<(), Fault> {
        for _ in 0..READS_PER_TURN {
            match net::poll_fill(&mut self.stream, cx, &mut self.input)? {
                Poll::Pending => return Ok(()),
                Poll::Ready(0) => return Err(Fault::Closed),
                Poll::Ready(_) => self.last_progress = Instant::now(),
            }
            while let Some(frame) = self.scanner.next(&mut self.input)? {
                self.deliver(frame);
            }
        }
        cx.waker().wake_by_ref();
        Ok(())
    }

    #[inline]
    fn deliver(&mut self, mut frame: Frame) {
        let askers = &mut self.in_flight.askers;
        let Some(asker) = askers.front_mut().filter(|_| frame[0] != b'>') else {
            if let Some(listener) = &self.listener {
                listener(Event::Push(frame.into()));
            }
            return;
        };
        if std::mem::take(&mut asker.may_fail_first) && reply::is_error(&frame) {
            asker.replies += 1;
        }
        if asker.replies > 1 {
            let (bytes, count) = &mut self.gathered;
            bytes.extend_from_slice(&frame);
            *count += 1;
            if *count < asker.replies {
                return;
            }
            frame = std::mem::take(&mut self.gathered).0.into();
        }
        asker.mailbox.deliver(asker.ticket, frame);
        askers.pop_front();
    }
}
