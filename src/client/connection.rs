//! The task that serves one client.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Worker;
use super::commands::{self, Alone};
use super::dispatch::dispatch;
use super::peer::Peer;
use super::pipeline::{Manner, Pipeline};
use super::session::{Gate, Session};
use super::socket::{Closed, Socket};
use super::upstream::Upstream;
use crate::command::Command;
use crate::net::Stream;
use crate::resp::{Input, ProtocolError, RequestScanner, encode};

const TLS_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// A client counts toward the total in steps of this, so that ordinary traffic never touches it.
const ACCOUNTING_STEP: usize = 64 << 10;

pub async fn serve(worker: Rc<Worker>, socket: TcpStream, address: SocketAddr) {
    let Ok(local_address) = socket.local_addr() else {
        return;
    };
    let accept = Stream::accept(socket, worker.tls.as_ref());
    let stream = match Box::pin(timeout(TLS_HANDSHAKE_TIMEOUT, accept)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(cause)) => return tracing::debug!(%address, "TLS handshake failed: {cause}"),
        Err(_) => return tracing::debug!(%address, "TLS handshake timed out"),
    };
    let peer = worker.peers.add(address, local_address);
    let is_one_too_many = worker.peers.count() > worker.settings.max_clients.get() as usize;
    let mut wire = Wire {
        socket: Socket::new(stream, worker.settings.max_unread),
        scanner: RequestScanner::default(),
        pipeline: Pipeline::new(worker.settings.max_unread),
        peer: peer.clone(),
        next_alone: None,
        starved: true,
        worker: worker.clone(),
        accounted: 0,
        timed: None,
        draining: false,
    };
    let mut session = Session::new(worker, peer);
    if is_one_too_many {
        let refusal = encode::error("ERR max number of clients reached");
        wire.pipeline.answer(refusal, Manner::default());
        session.closing = true;
    }

    while let Ok((alone, manner)) = poll_fn(|cx| wire.poll_pipelined(&mut session, cx)).await {
        let (may_block, upstream) = (alone.may_block(), wire.pipeline.upstream().cloned());
        let mut task = Box::pin(commands::run(&mut session, upstream, alone, manner));
        match poll_fn(|cx| wire.poll_alone(task.as_mut(), may_block, cx)).await {
            Ok(reply) => wire.socket.output.push(&reply),
            Err(Closed) => break,
        }
    }
    wire.socket.shut_down();
    if wire.draining {
        Box::pin(wire.socket.linger()).await;
    }
}

/// The part of a connection that keeps moving while a command runs alone with the session.
struct Wire {
    socket: Socket,
    scanner: RequestScanner,
    pipeline: Pipeline,
    peer: Arc<Peer>,
    /// Runs once the pipeline is empty. Nothing after it is dispatched meanwhile.
    next_alone: Option<(Alone, Manner)>,
    /// The input holds no whole command.
    starved: bool,
    worker: Rc<Worker>,
    /// The bytes that it holds, as last reported.
    accounted: usize,
    /// The round being timed: the ticket after its last, and when it began.
    timed: Option<(u64, Instant)>,
    /// The process is stopping.
    draining: bool,
}

impl Wire {
    /// Keeps the pipeline going until a command has to run alone.
    fn poll_pipelined(
        &mut self,
        session: &mut Session,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(Alone, Manner), Closed>> {
        loop {
            self.account(
                session
                    .state
                    .transaction
                    .as_ref()
                    .map_or(0, |open| open.bytes()),
            );
            self.take_notices(cx)?;
            self.pipeline.collect(cx);
            self.pipeline.emit(&mut self.socket.output);
            self.stop_timing();
            self.pipeline.may_read_locally = !session.needs_reads_seen();
            if !self.starved && !session.closing {
                self.dispatch_input(session)?;
            }
            self.pipeline.release();
            let due = self.pipeline.emit(&mut self.socket.output);
            self.stop_timing();
            if self.pipeline.is_empty()
                && let Some(alone) = self.next_alone.take()
            {
                return Poll::Ready(Ok(alone));
            }
            let flushed = due && self.write(cx)?;
            let has_news = !session.closing && self.socket.read(cx, self.starved)?;
            if self.draining && session.state.transaction.is_none() && session.state.watch.is_none()
            {
                // What has been received is still answered, and an open transaction may end.
                self.socket.at_end = true;
            }
            if has_news {
                self.starved = false;
                if session.state.gate.refusal().is_some() {
                    session.state.gate = Gate::Unchecked;
                }
                continue;
            }
            let transaction = session.state.transaction.as_ref();
            if self.starved
                && self.next_alone.is_none()
                && transaction.is_some_and(|open| open.owes_replies())
            {
                self.next_alone = Some((Alone::ConfirmQueued, Manner::default()));
                continue;
            }
            // With nothing under way, nothing else would wake this task to go on.
            let has_more = !self.starved && !session.closing;
            if has_more && self.pipeline.is_empty() && self.socket.has_room(0) {
                continue;
            }
            let finished = session.closing || (self.socket.at_end && self.starved);
            self.account(transaction.map_or(0, |open| open.bytes()));
            if finished && flushed && self.pipeline.is_empty() {
                return Poll::Ready(Err(Closed));
            }
            return Poll::Pending;
        }
    }

    fn poll_alone(
        &mut self,
        task: Pin<&mut impl Future<Output = Bytes>>,
        may_block: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Bytes, Closed>> {
        if let Poll::Ready(reply) = task.poll(cx) {
            return Poll::Ready(Ok(reply));
        }
        // Otherwise pushes wait, so that no message precedes the confirmation of its SUBSCRIBE.
        if may_block {
            self.take_notices(cx)?;
            self.pipeline.emit(&mut self.socket.output);
            while self.socket.read(cx, false)? {
                self.starved = false;
            }
        }
        self.write(cx)?;
        if (self.socket.at_end || self.draining) && self.peer.details().blocked_on.is_some() {
            // As in Redis: nothing may be popped for a client that has left.
            return Poll::Ready(Err(Closed));
        }
        Poll::Pending
    }

    #[inline]
    fn stop_timing(&mut self) {
        let answered = self.pipeline.tickets().start;
        if let Some((_, began)) = self.timed.take_if(|(end, _)| *end <= answered) {
            self.worker
                .metrics
                .request_time
                .observe_time(began.elapsed());
        }
    }

    #[inline]
    fn account(&mut self, queued_bytes: usize) {
        let socket = &self.socket;
        let held = socket.input.len() + socket.output.len() + self.pipeline.bytes() + queued_bytes;
        let held = held - held % ACCOUNTING_STEP;
        if held != std::mem::replace(&mut self.accounted, held) {
            self.worker
                .peers
                .account(&self.peer, held, self.worker.settings.max_buffered);
        }
    }

    fn write(&mut self, cx: &mut Context<'_>) -> Result<bool, Closed> {
        let flushed = self.socket.write(cx)?;
        self.socket
            .check_overflow(self.pipeline.held_bytes(), self.pipeline.largest_reply())?;
        Ok(flushed)
    }

    fn take_notices(&mut self, cx: &mut Context<'_>) -> Result<(), Closed> {
        if let Some(notices) = self.peer.take_notices(cx) {
            if notices.killed {
                return Err(Closed);
            }
            self.draining |= notices.draining;
            // A client moves to a new config as it dispatches, even if it finds no command.
            self.starved &= !notices.reloaded;
            // Behind every reply now owed: an invalidation must not precede the value that it voids.
            for push in notices.pushes {
                self.pipeline.answer(push, Manner::default());
            }
        }
        Ok(())
    }

    fn dispatch_input(&mut self, session: &mut Session) -> Result<(), Closed> {
        if self.next_alone.is_some() {
            return Ok(());
        }
        if matches!(session.state.gate, Gate::Unchecked) && !self.socket.input.is_empty() {
            self.next_alone = Some((Alone::CheckGate, Manner::default()));
            return Ok(());
        }
        while let Some(successor) = self.worker.successor.get().cloned() {
            (self.worker, session.worker) = (successor.clone(), successor);
        }
        let upstream = match session.pool.route() {
            Err(no_topology) => Err(no_topology),
            Ok(route) => match self.pipeline.upstream() {
                Some(current)
                    if Rc::ptr_eq(&current.route, &route)
                        && Rc::ptr_eq(&current.worker, &self.worker) =>
                {
                    Ok(current.clone())
                }
                // On a new route or config, a command could overtake one that is under way on the old.
                _ if !self.pipeline.is_empty() => return Ok(()),
                _ => Ok(self.pipeline.switch_to(Upstream::new(session, route))),
            },
        };
        self.scanner.before_login = matches!(session.state.gate, Gate::Closed(_));
        let (mut last_command, mut requests) = (None, 0);
        let first_ticket = self.pipeline.tickets().end;
        let mut local_pass = upstream
            .as_ref()
            .ok()
            .and_then(|_| self.pipeline.local_pass());
        while self.pipeline.has_room() && self.socket.has_room(self.pipeline.held_bytes()) {
            if let (Some(pass), Ok(upstream)) = (&mut local_pass, &upstream)
                && session.is_ordinary()
                && self.scanner.is_between_requests()
                && let Some(gets) = self
                    .pipeline
                    .answer_leading_gets(&mut self.socket.input, pass)
            {
                requests += gets;
                last_command = upstream.commands().named(b"get");
                continue;
            }
            let request = match self.scanner.next(&mut self.socket.input) {
                Ok(Some(request)) => request,
                Ok(None) => {
                    self.starved = true;
                    break;
                }
                Err(error) => {
                    self.refuse(session, &error)?;
                    break;
                }
            };
            requests += 1;
            let manner = Manner {
                silent: session.take_silence(),
                caching: session.state.caching.take(),
                offline: matches!(session.state.gate, Gate::Unanswered(_)),
            };
            match &upstream {
                Err(no_topology) => self.pipeline.answer(no_topology.clone(), manner),
                Ok(upstream) => {
                    let again = last_command.filter(|last: &&Command| last.is_run_by(&request));
                    let command = again.or_else(|| upstream.commands().find(&request));
                    last_command = command.or(last_command);
                    if let Some(alone) = dispatch(
                        session,
                        &mut self.pipeline,
                        upstream,
                        command,
                        request,
                        manner,
                    ) {
                        self.next_alone = Some((alone, manner));
                        break;
                    }
                }
            }
        }
        self.pipeline.end_round();
        self.worker.metrics.add_requests(requests);
        if let Some(command) = last_command {
            let (now, end) = (Instant::now(), self.pipeline.tickets().end);
            if end > first_ticket {
                self.timed.get_or_insert((end, now));
            }
            let mut details = self.peer.details();
            details.last_command = Some((command.name.clone(), now));
            details.queued = session.state.transaction.as_ref().map(|open| open.queued());
        }
        Ok(())
    }

    fn refuse(&mut self, session: &mut Session, error: &ProtocolError) -> Result<(), Closed> {
        if *error == ProtocolError::Http {
            tracing::warn!(client = %self.peer.address, "closed a connection that sent HTTP to the Redis port");
            return Err(Closed);
        }
        let reply = encode::error(format_args!("ERR Protocol error: {error}"));
        self.pipeline.answer(reply, Manner::default());
        self.socket.input = Input::default();
        session.closing = true;
        Ok(())
    }
}
