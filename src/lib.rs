//! Levee: a Redis-compatible proxy that fills GET misses from MySQL.
//!
//! A module imports only from those declared above it.

pub mod units;

pub mod text;

pub mod log;

pub mod runtime;

pub mod resp;

pub mod net;

pub mod metrics;

pub mod command;

pub mod mapping;

pub mod redis;

pub mod mysql;

pub mod cache;

pub mod binlog;

pub mod admin;

pub mod client;

pub mod config;

pub mod server;

pub mod sandbox;

pub mod cli;
