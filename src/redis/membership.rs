//! Whether the Cluster, or the Sentinels, have given up on a node.
//!
//! Waiting out the timeout for such a node would hold up clients whose shard is served again.

use tokio::sync::watch;

use super::Address;
use super::discovery::View;

#[derive(Clone)]
pub(super) struct Membership {
    view: watch::Receiver<View>,
    /// `None` for a stranger to the topology, such as a Sentinel.
    member: Option<Address>,
}

impl Membership {
    pub fn of(address: &Address, view: &watch::Receiver<View>) -> Self {
        Self {
            member: lists(&view.borrow(), address).then(|| address.clone()),
            view: view.clone(),
        }
    }

    pub fn has_ended(&self) -> bool {
        (self.member.as_ref()).is_some_and(|address| !lists(&self.view.borrow(), address))
    }

    pub async fn end(mut self) {
        while !self.has_ended() {
            if self.view.changed().await.is_err() {
                std::future::pending().await
            }
        }
    }
}

fn lists(view: &View, address: &Address) -> bool {
    (view.iter()).any(|topology| topology.layout.nodes().any(|node| node == address))
}
