//! Every test that needs a real server. `docs/testing.md` tells how to run and write them.

pub mod support;

mod demo;
mod mysql;
mod sandbox;
