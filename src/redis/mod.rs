//! Talking to Redis: topology, connections and redirects.
//!
//! One task, [`Redis::start`], keeps the [`Topology`] current for the whole process. Each worker has
//! a [`Backend`] with a [`Pool`] per [`Identity`], and each pool a [`Link`] per node.
//!
//! A request always ends in a reply. When Redis gives none, the link makes up a `REDISERR`.

mod backend;
mod connection;
mod discovery;
mod fault;
mod handle;
mod identity;
mod link;
mod logins;
mod mailbox;
mod membership;
mod pool;
mod redirect;
mod scan;
mod scripts;
mod settings;
mod shedding;
mod subscriber;
mod survey;
mod topology;
mod url;

pub use backend::Backend;
pub use fault::FAULT_CODE;
pub use handle::Redis;
pub use identity::Identity;
pub use link::{Event, Link, Listener, Tracking};
pub use logins::{Login, Logins, Read, Verdict};
pub use mailbox::Mailbox;
pub use pool::{Loan, Pool, Route};
pub use redirect::{Hop, Redirect};
pub use scan::Scan;
pub use scripts::Script;
pub use settings::Settings;
pub use subscriber::Subscriber;
pub use topology::Topology;
pub use url::{Address, Credentials, RedisUrl, Seeds};
