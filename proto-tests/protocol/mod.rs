//! The wire, and what clients expect of a server.

mod blocking;
mod cluster_view;
mod connection_state;
mod limits;
mod pubsub;
mod tracking;
mod wire;
