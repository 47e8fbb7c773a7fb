//! Nobody can do through Levee what Redis would refuse them.

mod logins;
mod remote;
mod tls;
