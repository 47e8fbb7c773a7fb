//! Levee's own walks over a node's keys.

use std::rc::Rc;

use bytes::Bytes;

use super::{Address, Loan, Pool};
use crate::resp::{Batch, reply};

/// About a millisecond of Redis's time.
const KEYS_PER_PAGE: &[u8] = b"1000";

/// One pass over the names of one node's strings.
pub struct Scan {
    /// Pinned, because a cursor means nothing to a node that has restarted.
    link: Loan,
    pattern: Vec<u8>,
    cursor: Option<String>,
    filter: &'static [&'static [u8]],
}

impl Scan {
    /// Finds the keys that start with a match of `glob` and go on with exactly `prefix`.
    pub fn new(pool: &Rc<Pool>, node: &Address, glob: &[u8], prefix: &[u8]) -> Self {
        let link = pool.borrow_new(node);
        link.pin();
        let escaped = prefix.iter().flat_map(|&byte| [b'\\', byte]);
        let pattern = glob.iter().copied().chain(escaped).chain([b'*']).collect();
        Self {
            link,
            pattern,
            cursor: Some("0".into()),
            filter: &[b"TYPE", b"string"],
        }
    }

    /// Finds keys of the other types too.
    pub fn of_any_type(mut self) -> Self {
        self.filter = &[];
        self
    }

    /// `None` after the last page; `Err` is Redis's error reply.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Bytes>>, Bytes> {
        let Some(cursor) = self.cursor.take() else {
            return Ok(None);
        };
        let args = [
            b"SCAN",
            cursor.as_bytes(),
            b"MATCH",
            &self.pattern,
            b"COUNT",
            KEYS_PER_PAGE,
        ];
        let page = self
            .link
            .call(&Batch::command(args.iter().chain(self.filter)))
            .await;
        let (cursor, names) = reply::pairs(&page).next().ok_or(page)?;
        self.cursor = Some(reply::string(&cursor)).filter(|cursor| cursor != "0");
        let name = |frame: Bytes| Some(frame.slice_ref(reply::text(&frame)?));
        Ok(Some(reply::elements(&names).filter_map(name).collect()))
    }
}
