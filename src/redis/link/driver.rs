//! A link's task: connects when there is work, and again after a fault.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::{Event, HELLO, Link, Pin, Profile, Shared, Tracking};
use crate::metrics;
use crate::net::Stream;
use crate::redis::connection::{Connection, SHORTEST_SILENCE};
use crate::redis::fault::Fault;
use crate::redis::membership::Membership;
use crate::redis::{Address, Identity};
use crate::resp::{Batch, Protocol, encode, reply};

/// Redis closes a connection after more than a second of idleness at the earliest. One that old is
/// tested before use, since a write that crossed the close could not be sent again.
const TRUSTED_IDLE: Duration = Duration::from_millis(900);
/// Between attempts to reach a node that is down. Requests wait for the next attempt.
const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// For more requests before a write, while each finds some. Further ones gain nothing measurable.
const MOST_LOOKS: usize = 2;

struct Driver {
    shared: Rc<Shared>,
    address: Address,
    profile: Rc<Profile>,
    membership: Membership,
    /// How many requests were queued at the last look for more, and how many looks there were.
    gathered: Cell<(usize, usize)>,
}

pub(super) async fn run(shared: Rc<Shared>, address: Address, profile: Rc<Profile>) {
    let driver = Driver {
        membership: Membership::of(&address, &profile.transport.view),
        gathered: Default::default(),
        shared,
        address,
        profile,
    };
    while poll_fn(|cx| driver.poll_wanted(cx)).await {
        let pause = if driver.shared.pin.get() == Pin::Broken {
            driver.fail_queued(&Fault::Closed);
            false
        } else {
            Box::pin(driver.connect_and_serve()).await
        };
        if pause {
            sleep(RETRY_PAUSE).await;
        }
    }
}

impl Driver {
    /// Whether to connect; `false` once the link is gone.
    fn poll_wanted(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let shared = &self.shared;
        let has_work = !shared.queued.borrow().is_empty();
        if shared.dropped.get() {
            return Poll::Ready(has_work && !shared.patient.get());
        }
        let is_eager = self.profile.tracking.is_some() || shared.silenced.borrow().is_some();
        if has_work || (is_eager && shared.pin.get() != Pin::Broken) {
            return Poll::Ready(true);
        }
        shared.driver.set(Some(cx.waker().clone()));
        Poll::Pending
    }

    /// Returns whether to pause before the next attempt.
    async fn connect_and_serve(&self) -> bool {
        let (mut connection, relay) = match self.connect().await {
            Ok(connected) => connected,
            Err(fault) => {
                self.fail_queued(&fault);
                self.note_silence(Some(&fault));
                if !matches!(fault, Fault::Refused(_)) {
                    self.report(&fault);
                }
                return true;
            }
        };
        self.note_silence(None);
        if self.shared.failing.replace(false) {
            tracing::info!(node = %self.address, "connected to Redis again");
        }
        let Err(fault) = self.serve(&mut connection, relay.as_ref()).await else {
            return false;
        };
        if !connection.in_flight.is_empty() {
            self.report(&fault);
        }
        connection.in_flight.fail(&fault.reply(true));
        if fault.is_silence() {
            self.fail_queued(&fault);
            self.note_silence(Some(&fault));
        }
        self.shared.in_flight.set(0);
        if self.shared.pin.get() == Pin::ToThisConnection {
            self.shared.pin.set(Pin::Broken);
        }
        if let Some(listener) = &self.profile.listener {
            listener(Event::Lost);
        }
        self.profile.tracking.is_some()
    }

    async fn connect(&self) -> Result<(Connection, Option<Link>), Fault> {
        let Profile {
            transport,
            identity,
            listener,
            tracking,
        } = &*self.profile;
        let mut handshake = identity.commands_from(&Identity::default());
        let mut relay = None;
        if let Some(tracking) = tracking {
            handshake.push(self.tracking_command(tracking, &mut relay).await?);
        }
        let tls = transport.tls.as_ref().map(|tls| tls.borrow().clone());
        let dial = Stream::connect(&self.address.host, self.address.port, tls.as_ref());
        let given_up =
            async { tokio::join!(sleep(SHORTEST_SILENCE), self.membership.clone().end()) };
        let stream = tokio::select! {
            stream = timeout(transport.timeout, dial) => stream,
            _ = given_up => return Err(Fault::GivenUp),
        };
        let stream = stream.map_err(|_| Fault::Silent(transport.timeout))??;
        let membership = self.membership.clone();
        let mut connection =
            Connection::new(stream, listener.clone(), transport.timeout, membership);
        if self.shared.silenced.borrow().is_some() {
            // The kernel accepts connections for a frozen node too.
            connection.ask(&Batch::single(HELLO)).await?;
        }
        if !handshake.is_empty() {
            let replies = connection.ask(&Batch::join(handshake)).await?;
            if let Some(refusal) = reply::each(replies).find(|reply| reply::is_error(reply)) {
                return Err(Fault::Refused(refusal));
            }
        }
        Ok((connection, relay))
    }

    /// RESP2 has no pushes, so there Redis sends the invalidations to a second connection.
    async fn tracking_command(
        &self,
        tracking: &Tracking,
        relay: &mut Option<Link>,
    ) -> Result<Bytes, Fault> {
        let mut args = tracking.clone();
        if self.profile.identity.protocol == Protocol::Resp2 {
            let mut profile = Profile {
                tracking: None,
                ..(*self.profile).clone()
            };
            profile.identity.protocol = Protocol::Resp3;
            let link = relay.insert(Link::new(self.address.clone(), profile.into()));
            link.pin();
            let hello = link.hello().await;
            let id = reply::integer(&reply::field(&hello, "id")).ok_or(Fault::Refused(hello))?;
            args.extend(["REDIRECT".into(), id.to_string().into()]);
        }
        Ok(encode::strings(args))
    }

    /// Returns `Ok` when the link has been dropped.
    async fn serve(&self, connection: &mut Connection, relay: Option<&Link>) -> Result<(), Fault> {
        while poll_fn(|cx| self.poll_serve(connection, relay, cx)).await? {
            connection.patience = Some(self.profile.transport.timeout);
            let probe = connection.ask(&Batch::single(HELLO)).await;
            if matches!(probe, Err(Fault::Closed | Fault::Io(_))) {
                // An idle connection's end is no failure.
                connection.in_flight = Default::default();
            }
            probe?;
        }
        Ok(())
    }

    /// Ready with `true` when the connection needs testing, and with `false` when it is done.
    fn poll_serve(
        &self,
        connection: &mut Connection,
        relay: Option<&Link>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<bool, Fault>> {
        let shared = &self.shared;
        if shared.dropped.get() && shared.patient.get() {
            return Poll::Ready(Ok(false));
        }
        if relay.is_some_and(Link::is_broken) {
            return Poll::Ready(Err(Fault::Closed));
        }
        let is_gathering = self.gathers(cx);
        if !is_gathering && !shared.queued.borrow().is_empty() {
            if !connection.accept(&mut shared.queued.borrow_mut(), TRUSTED_IDLE) {
                return Poll::Ready(Ok(true));
            }
            connection.patience = (!shared.patient.get()).then_some(self.profile.transport.timeout);
            if shared.pin.get() == Pin::ToNextConnection {
                shared.pin.set(Pin::ToThisConnection);
            }
        }
        let waker = shared.driver.take().unwrap_or_else(|| cx.waker().clone());
        shared.driver.set(Some(waker).filter(|_| !is_gathering));
        let fault = connection.poll_until_fault(cx);
        shared.in_flight.set(connection.in_flight.len());
        match fault {
            Poll::Ready(fault) => Poll::Ready(Err(fault)),
            Poll::Pending
                if shared.dropped.get() && !is_gathering && connection.in_flight.is_empty() =>
            {
                Poll::Ready(Ok(false))
            }
            Poll::Pending => Poll::Pending,
        }
    }

    /// Whether to put off the write, to look at the clients' sockets once more. A write costs as
    /// much as a whole request, and a look a tenth of that.
    fn gathers(&self, cx: &mut Context<'_>) -> bool {
        let ((seen, looks), queued) = (self.gathered.take(), self.shared.queued.borrow().len());
        if queued <= seen || looks == MOST_LOOKS {
            return false;
        }
        self.gathered.set((queued, looks + 1));
        // It wakes this task once the runtime has polled the sockets, which it does without sleeping.
        pin!(yield_now()).poll(cx).is_pending()
    }

    fn note_silence(&self, fault: Option<&Fault>) {
        let silence = fault.filter(|fault| fault.is_silence());
        self.shared
            .silenced
            .replace(silence.map(|fault| fault.reply(false)));
    }

    fn fail_queued(&self, fault: &Fault) {
        self.shared.queued.take().fail(&fault.reply(false));
    }

    fn report(&self, fault: &Fault) {
        metrics::REDIS_FAULTS.add(1);
        self.profile.transport.doubt.notify_one();
        if !self.shared.failing.replace(true) {
            tracing::warn!(node = %self.address, "{fault}");
        }
    }
}
