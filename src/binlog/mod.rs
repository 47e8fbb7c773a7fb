//! Following the database's binlog.

pub mod feed;
