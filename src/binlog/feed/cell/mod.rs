//! The cells of a row event: how each is stored, and how a key spells it.

mod column;
mod cursor;
mod encoding;
mod packed;
mod spelling;

pub use column::Stored;
pub use cursor::{Bitmap, Cursor};
pub use spelling::Spelling;
