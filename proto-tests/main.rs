//! Every test that needs a real server. `docs/testing.md` tells how to run and write them.

pub mod support;

mod access;
mod binlog;
mod cli;
mod compat;
mod demo;
mod feed;
mod loading;
mod mysql;
mod operating;
mod pressure;
mod protocol;
mod sandbox;
mod topology;
