//! How any thread reaches the main one, which alone can see and change the whole proxy.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

use super::{Password, Status};

/// Askers beyond these wait their turn.
const WAITING_ORDERS: usize = 16;

/// `Err` is a message for the operator.
type Answer<T> = oneshot::Sender<Result<T, String>>;

pub enum Order {
    Status(Answer<Status>),
    Reload(Answer<Reloaded>),
    /// Delete the keys of the mapping with this pattern.
    Sweep(String, Answer<()>),
}

/// What a reload did, and what it could not do, a line each.
pub struct Reloaded(pub Vec<String>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    /// Until Redis has answered for the first time.
    #[default]
    Starting,
    Serving,
    Draining,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Serving => "serving",
            Self::Draining => "draining",
        }
    }
}

#[derive(Clone)]
pub struct Console {
    orders: mpsc::Sender<Order>,
    pub phase: Arc<watch::Sender<Phase>>,
    pub password: Arc<watch::Sender<Option<Password>>>,
}

impl Console {
    pub fn new() -> (Self, mpsc::Receiver<Order>) {
        let (orders, receiver) = mpsc::channel(WAITING_ORDERS);
        let console = Self {
            orders,
            phase: Arc::default(),
            password: Arc::default(),
        };
        (console, receiver)
    }

    /// As in `console.ask(Order::Reload)`.
    pub async fn ask<T>(&self, order: impl FnOnce(Answer<T>) -> Order) -> Result<T, String> {
        let (answer, answered) = oneshot::channel();
        self.orders.send(order(answer)).await.ok();
        let stopped = |_| Err("Levee is shutting down".into());
        answered.await.unwrap_or_else(stopped)
    }
}
