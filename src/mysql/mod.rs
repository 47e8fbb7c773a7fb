//! Loading rows from MySQL or MariaDB.
//!
//! Misses wait in the [`queue`]. Whenever a connection is free and the rate allows, [`dispatch`]
//! takes what one mapping has waiting and runs it as a [`batch`]. While batches fail, a
//! [`breaker`] keeps loads out of the queue. Beside them, the [`watcher`] keeps each mapping's plan
//! in step with the schema.

mod batch;
mod breaker;
mod connection;
mod describe;
mod dispatch;
mod error;
mod failing;
mod fetch;
mod inspect;
mod loader;
mod pacer;
mod queue;
mod schema;
mod settings;
mod url;
mod watcher;

pub use breaker::BreakerState;
pub use error::LoadError;
pub use failing::Streak;
pub use inspect::{Index, Inspector, Lookup, Table};
pub use loader::Loader;
pub use pacer::Pacer;
pub use queue::Health;
pub use settings::{Invalidation, Settings};
pub use url::MysqlUrl;

pub(crate) use connection::{Connection, Session, cell, quoted_account, text, within};
pub(crate) use error::Fault;
pub(crate) use schema::{Declared, Schema};
pub(crate) use url::File;
