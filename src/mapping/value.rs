//! The rows of one key, assembled into the value that Redis stores.

use bytes::Bytes;

use super::{Kind, Rows};

/// The selected columns of a result set.
#[derive(Debug)]
pub struct Layout {
    columns: Vec<Column>,
}

#[derive(Debug)]
struct Column {
    /// The name as a JSON string.
    label: String,
    kind: Kind,
}

impl Layout {
    pub fn new<'n>(named: impl Iterator<Item = (&'n str, Kind)>) -> Result<Self, String> {
        let mut columns = Vec::<Column>::new();
        for (name, kind) in named {
            let label = serde_json::Value::from(name).to_string();
            if columns.iter().any(|earlier| earlier.label == label) {
                return Err(format!(
                    "two selected columns are named {label}; rename one with AS"
                ));
            }
            columns.push(Column { label, kind });
        }
        Ok(Self { columns })
    }

    fn write_json<'c>(
        &self,
        cell: impl Fn(usize) -> Option<&'c [u8]>,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let is_object = self.columns.len() > 1;
        for (index, Column { label, kind }) in self.columns.iter().enumerate() {
            if is_object {
                out.push(if index == 0 { b'{' } else { b',' });
                out.extend_from_slice(label.as_bytes());
                out.push(b':');
            }
            match cell(index) {
                None => out.extend_from_slice(b"null"),
                Some(cell) => kind
                    .write_json(cell, out)
                    .map_err(|cause| format!("column {label} cannot go into JSON: {cause}"))?,
            }
        }
        if is_object {
            out.push(b'}');
        }
        Ok(())
    }
}

/// A value under construction.
#[derive(Clone, Debug)]
pub struct Value {
    rows: Rows,
    has_row: bool,
    outcome: Result<Option<Vec<u8>>, String>,
}

impl Value {
    pub fn new(rows: Rows) -> Self {
        Self {
            rows,
            has_row: false,
            outcome: Ok(None),
        }
    }

    /// Adds a row, whose `cell` at an index is `None` for NULL. Returns the bytes that it added.
    pub fn push<'c>(&mut self, layout: &Layout, cell: impl Fn(usize) -> Option<&'c [u8]>) -> usize {
        let is_first = !std::mem::replace(&mut self.has_row, true);
        let Ok(value) = &mut self.outcome else {
            return 0;
        };
        let before = value.as_ref().map_or(0, Vec::len);
        let written = match (self.rows, &layout.columns[..]) {
            (Rows::One, _) if !is_first => Err("the query returned more than one row for this \
                 key; select by a unique key, or set rows = \"many\""
                .into()),
            (Rows::One, [only]) => cell(0).map_or(Ok(()), |cell| {
                let written = only.kind.write_plain(cell, value.insert(Vec::new()));
                written.map_err(|cause| cause.to_string())
            }),
            (Rows::One, _) => layout.write_json(cell, value.insert(Vec::with_capacity(128))),
            (Rows::Many, _) => {
                let out = value.get_or_insert_default();
                out.push(if is_first { b'[' } else { b',' });
                layout.write_json(cell, out)
            }
        };
        let added = value.as_ref().map_or(0, Vec::len) - before;
        if let Err(cause) = written {
            self.outcome = Err(cause);
        }
        added
    }

    /// `None` means absent.
    pub fn finish(self) -> Result<Option<Bytes>, String> {
        Ok(match (self.rows, self.outcome?) {
            (Rows::One, value) => value.map(Bytes::from),
            (Rows::Many, None) => Some(Bytes::from_static(b"[]")),
            (Rows::Many, Some(mut array)) => {
                array.push(b']');
                Some(array.into())
            }
        })
    }
}
