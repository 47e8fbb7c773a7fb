//! A queue of requests to one node that outlives any one connection.
//!
//! Sending only queues. The link's task runs after the other ready tasks, so everything queued in
//! one turn of the event loop, or in up to three that follow each other at once, leaves in one write.

mod driver;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Notify, watch};
use tokio_rustls::TlsConnector;

use super::connection::{Asker, Requests};
use super::discovery::View;
use super::{Address, Identity, Mailbox};
use crate::resp::Batch;

/// Any user may send it at any time, and it changes nothing.
pub(super) const HELLO: Bytes = Bytes::from_static(b"*1\r\n$5\r\nHELLO\r\n");

/// What a connection brings besides replies.
pub enum Event {
    /// A RESP3 push, or any frame that nobody asked for.
    Push(Bytes),
    /// The connection ended, and its subscriptions and tracking with it.
    Lost,
}

pub type Listener = Rc<dyn Fn(Event)>;

/// The arguments of a CLIENT TRACKING command without REDIRECT.
pub type Tracking = Vec<Bytes>;

/// How every link reaches Redis.
#[derive(Clone)]
pub(super) struct Transport {
    pub tls: Option<watch::Sender<TlsConnector>>,
    pub timeout: Duration,
    /// Told of anything that suggests that the topology has changed.
    pub doubt: Arc<Notify>,
    pub view: watch::Receiver<View>,
    /// How many primaries, from the first, the last survey could not reach.
    pub first_down: Arc<AtomicUsize>,
}

/// How a link sets up each of its connections.
#[derive(Clone)]
pub(super) struct Profile {
    pub transport: Transport,
    pub identity: Identity,
    pub listener: Option<Listener>,
    /// With this, the link stays connected even while it has no requests.
    pub tracking: Option<Tracking>,
}

impl Profile {
    pub fn new(transport: Transport, identity: Identity) -> Self {
        Self {
            transport,
            identity,
            listener: None,
            tracking: None,
        }
    }
}

/// Whether requests rely on state that an earlier one left on the connection.
#[derive(Clone, Copy, Default, PartialEq)]
enum Pin {
    #[default]
    Free,
    ToNextConnection,
    ToThisConnection,
    Broken,
}

#[derive(Default)]
struct Shared {
    queued: RefCell<Requests>,
    driver: Cell<Option<Waker>>,
    pin: Cell<Pin>,
    patient: Cell<bool>,
    failing: Cell<bool>,
    /// While the node is silent, the error that requests get at once instead of waiting in turn.
    silenced: RefCell<Option<Bytes>>,
    in_flight: Cell<usize>,
    dropped: Cell<bool>,
}

/// Once dropped, it closes after the last reply or, if patient, at once.
pub struct Link {
    pub address: Address,
    shared: Rc<Shared>,
}

impl Link {
    pub(super) fn new(address: Address, profile: Rc<Profile>) -> Self {
        let shared = Rc::<Shared>::default();
        tokio::task::spawn_local(driver::run(shared.clone(), address.clone(), profile));
        Self { address, shared }
    }

    /// Queues `batch`. Its replies will reach `mailbox` together, under `ticket`.
    #[inline]
    pub fn send(&self, batch: &Batch, mailbox: &Rc<Mailbox>, ticket: u64) {
        let asker = Asker::new(batch.replies, mailbox, ticket);
        self.enqueue(asker, |queue, asker| queue.push(batch, asker));
    }

    /// [`Self::send`] for one short command, which then needs no memory of its own.
    #[inline]
    pub fn send_copy(&self, command: &[u8], mailbox: &Rc<Mailbox>, ticket: u64) {
        let asker = Asker::new(1, mailbox, ticket);
        self.enqueue(asker, |queue, asker| queue.push_copy(command, asker));
    }

    /// Queues `batch` now, whether or not the future is ever polled.
    pub fn call(&self, batch: &Batch) -> impl Future<Output = Bytes> + use<> {
        self.call_with(batch, false)
    }

    /// Sends a command that answers with pushes. The result starts with an error if it failed.
    pub(super) fn call_for_pushes(&self, command: Bytes) -> impl Future<Output = Bytes> + use<> {
        let bytes = [command, HELLO].concat();
        self.call_with(&Batch::single(bytes), true)
    }

    /// Redis's description of the connection.
    pub fn hello(&self) -> impl Future<Output = Bytes> + use<> {
        self.call(&Batch::single(HELLO))
    }

    fn call_with(
        &self,
        batch: &Batch,
        may_fail_first: bool,
    ) -> impl Future<Output = Bytes> + use<> {
        let mailbox = Rc::default();
        let asker = Asker {
            may_fail_first,
            ..Asker::new(batch.replies, &mailbox, 0)
        };
        self.enqueue(asker, |queue, asker| queue.push(batch, asker));
        async move { mailbox.next_reply().await }
    }

    #[inline]
    fn enqueue(&self, asker: Asker, push: impl FnOnce(&mut Requests, Asker)) {
        if let Some(error) = &*self.shared.silenced.borrow() {
            return asker.fail(error);
        }
        push(&mut self.shared.queued.borrow_mut(), asker);
        self.wake_driver();
    }

    #[inline]
    fn wake_driver(&self) {
        if let Some(driver) = self.shared.driver.take() {
            driver.wake();
        }
    }

    /// From the next request on, the link never reconnects: once lost, it fails every request.
    pub fn pin(&self) {
        if self.shared.pin.get() == Pin::Free {
            self.shared.pin.set(Pin::ToNextConnection);
        }
    }

    pub fn is_broken(&self) -> bool {
        self.shared.pin.get() == Pin::Broken
    }

    /// Lets Redis take for ever to reply.
    pub fn be_patient(&self) {
        self.shared.patient.set(true);
    }

    /// Undoes [`Self::pin`] and [`Self::be_patient`].
    pub(super) fn release(&self) {
        self.shared.pin.set(Pin::Free);
        self.shared.patient.set(false);
    }

    /// How many requests are waiting for their replies.
    #[inline]
    pub fn backlog(&self) -> usize {
        self.shared.queued.borrow().len() + self.shared.in_flight.get()
    }

    /// Whether the last attempt to reach the node failed.
    pub(super) fn is_failing(&self) -> bool {
        self.shared.failing.get()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared.dropped.set(true);
        self.wake_driver();
    }
}
