//! What Levee knows about commands, without I/O: where their keys are, what part Levee plays in
//! each, and how one is split across nodes and its replies merged.

mod keys;
mod merge;
mod roles;
mod slot;
mod split;
mod table;

pub use keys::Key;
pub use merge::Merge;
pub use roles::{Channels, Local, Nodes, Role, ValueUse};
pub use slot::{SLOT_COUNT, Slot};
pub use split::Split;
pub use table::{Command, CommandTable};
