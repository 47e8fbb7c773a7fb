//! A task that works one item ahead of its reader.

use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinHandle;

use super::FeedError;

/// The task ends when this is dropped.
pub struct Producer<T> {
    items: Receiver<T>,
    task: JoinHandle<Result<(), FeedError>>,
    outcome: Option<Result<(), FeedError>>,
}

impl<T> Producer<T> {
    pub fn spawn<W>(work: impl FnOnce(Sender<T>) -> W) -> Self
    where
        W: Future<Output = Result<(), FeedError>> + Send + 'static,
    {
        let (output, items) = mpsc::channel(1);
        Self {
            items,
            task: tokio::spawn(work(output)),
            outcome: None,
        }
    }

    /// `None` once the task has ended well. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<T>, FeedError> {
        if let Some(item) = self.items.recv().await {
            return Ok(Some(item));
        }
        let outcome = match self.outcome.take() {
            Some(outcome) => outcome,
            None => (&mut self.task).await.unwrap_or_else(|cause| {
                Err(FeedError::Unreachable(format!(
                    "the reader stopped: {cause}"
                )))
            }),
        };
        self.outcome.insert(outcome).clone().map(|()| None)
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
