//! Where replies are left for the task that asked.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;

use crate::resp::Frame;

/// Each reply comes with the ticket that its request was sent with.
#[derive(Default)]
pub struct Mailbox {
    arrived: RefCell<VecDeque<(u64, Frame)>>,
    waker: Cell<Option<Waker>>,
    is_closed: Cell<bool>,
}

impl Mailbox {
    #[inline]
    pub fn deliver(&self, ticket: u64, reply: Frame) {
        if self.is_closed.get() {
            return;
        }
        self.arrived.borrow_mut().push_back((ticket, reply));
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    #[inline]
    pub fn poll_take(&self, cx: &mut Context<'_>) -> Poll<(u64, Frame)> {
        if let Some(arrival) = self.arrived.borrow_mut().pop_front() {
            return Poll::Ready(arrival);
        }
        let waker = self.waker.take().filter(|old| old.will_wake(cx.waker()));
        self.waker.set(waker.or_else(|| Some(cx.waker().clone())));
        Poll::Pending
    }

    pub(super) async fn next_reply(&self) -> Bytes {
        poll_fn(|cx| self.poll_take(cx)).await.1.into()
    }

    /// Nobody will read it again, but requests under way keep it alive.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.arrived.take();
    }

    /// Gives back the memory of a burst.
    pub fn shrink_to(&self, capacity: usize) {
        self.arrived.borrow_mut().shrink_to(capacity);
    }
}
