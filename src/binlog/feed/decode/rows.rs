//! From the rows of one event to keys.

use super::super::catalog::{Action, Table, Trigger, Watch};
use super::super::cell::{Bitmap, Cursor, Spelling, Stored};
use super::super::found::Found;
use super::super::values::literal;
use super::event::{Change, RowsEvent};
use crate::mapping::{Mappings, TableName};
use crate::mysql::Declared;

const LACKS_COLUMN: &str = "changed, and the row image lacks a key column (see binlog_row_image)";
const UNREADABLE: &str = "changed, and a key column's value cannot be read";
/// In the options before an updated row: some of its JSON cells hold only a difference.
const PARTIAL_JSON: usize = 1;

#[derive(Clone, Copy, PartialEq)]
enum Cell<'e> {
    /// Not in the image.
    Unknown,
    Null,
    Value(&'e [u8]),
}

/// A table as one table map describes it, with its watches in terms of column numbers.
pub struct Layout {
    name: TableName,
    pub columns: Vec<Stored>,
    watches: Vec<Placed>,
}

struct Placed {
    watch: Watch,
    reads: Vec<(usize, Spelling)>,
    /// The columns of a [`Trigger::Update`].
    compares: Vec<usize>,
}

impl Layout {
    /// `None` if `columns` cannot be those of `table`. Hidden ones may follow the declared.
    pub fn new(name: TableName, table: &Table, columns: Vec<Stored>) -> Option<Self> {
        let has_unknown_size = |(declared, stored): (&Declared, &Stored)| {
            matches!(stored, Stored::OldTime(_)) && declared.definition.contains('(')
        };
        if columns.len() < table.columns.len()
            || table.columns.iter().zip(&columns).any(has_unknown_size)
        {
            return None;
        }
        let number = |name: &String| table.columns.iter().position(|it| it.name == *name);
        let place = |watch: &Watch| {
            let read = |name| Some((number(name)?, table.spellings.get(name)?.clone()));
            Some(Placed {
                watch: watch.clone(),
                reads: watch.columns.iter().map(read).collect::<Option<_>>()?,
                compares: match &watch.on {
                    Trigger::Update(names) => names.iter().map(number).collect::<Option<_>>()?,
                    _ => Vec::new(),
                },
            })
        };
        let watches = table.watches.iter().map(place).collect::<Option<_>>()?;
        Some(Self {
            name,
            columns,
            watches,
        })
    }

    pub fn sweep(&self, reason: &str, found: &mut Found) {
        for placed in &self.watches {
            found.sweep(placed.watch.mapping, format_args!("{} {reason}", self.name));
        }
    }

    /// `None` if the event does not fit the table map.
    pub fn find(&self, event: RowsEvent, mappings: &Mappings, found: &mut Found) -> Option<()> {
        let mut data = event.data;
        let count = data.packed().filter(|it| *it == self.columns.len())?;
        let first = data.bitmap(count)?;
        let second = if event.change == Change::Update {
            data.bitmap(count)?
        } else {
            first
        };
        let inflated;
        if event.is_compressed {
            inflated = data.inflate()?;
            data = Cursor(&inflated);
        }
        let (mut old, mut new, mut values) = (Vec::new(), Vec::new(), Vec::new());
        while !data.0.is_empty() {
            let before = data.0.len();
            self.image(&mut data, first, &mut old)?;
            if event.change == Change::Update {
                if event.has_options && data.packed()? & PARTIAL_JSON != 0 {
                    let is_json = |it: &&Stored| matches!(it, Stored::Json(_));
                    data.bitmap(self.columns.iter().filter(is_json).count())?;
                }
                self.image(&mut data, second, &mut new)?;
                // A minimal image leaves out what the update did not touch.
                let untouched = new
                    .iter_mut()
                    .zip(&old)
                    .filter(|(new, _)| **new == Cell::Unknown);
                untouched.for_each(|(new, old)| *new = *old);
            }
            for placed in self
                .watches
                .iter()
                .filter(|it| it.fires(event.change, &old, &new))
            {
                let has_moved =
                    !new.is_empty() && placed.reads.iter().any(|(at, _)| old[*at] != new[*at]);
                for image in [&old].into_iter().chain(has_moved.then_some(&new)) {
                    if let Err(reason) = self.act(placed, image, &mut values, mappings, found) {
                        found.sweep(placed.watch.mapping, format_args!("{} {reason}", self.name));
                    }
                }
            }
            // An image without columns takes no bytes, so the rows could not be counted.
            (data.0.len() < before).then_some(())?;
        }
        (!old.is_empty()).then_some(())
    }

    fn image<'e>(
        &self,
        data: &mut Cursor<'e>,
        present: Bitmap,
        cells: &mut Vec<Cell<'e>>,
    ) -> Option<()> {
        let included = || (0..self.columns.len()).filter(|at| present.has(*at));
        let nulls = data.bitmap(included().count())?;
        cells.clear();
        cells.resize(self.columns.len(), Cell::Unknown);
        for (nth, at) in included().enumerate() {
            cells[at] = match nulls.has(nth) {
                true => Cell::Null,
                false => Cell::Value(self.columns[at].cell(data)?),
            };
        }
        Some(())
    }

    /// Carries out a watch for one image of a row, or tells why it takes a sweep.
    fn act(
        &self,
        Placed { watch, reads, .. }: &Placed,
        image: &[Cell],
        values: &mut Vec<Vec<u8>>,
        mappings: &Mappings,
        found: &mut Found,
    ) -> Result<(), &'static str> {
        values.resize(reads.len(), Vec::new());
        for ((at, spelling), value) in reads.iter().zip(&mut *values) {
            match image[*at] {
                Cell::Unknown => return Err(LACKS_COLUMN),
                Cell::Null if watch.action == Action::Keys => return Ok(()),
                Cell::Null => {}
                Cell::Value(cell) => spelling
                    .write(self.columns[*at], cell, value)
                    .ok_or(UNREADABLE)?,
            }
        }
        match &watch.action {
            Action::Sweep(reason) => return Err(reason),
            Action::Keys => {
                if let Some(key) = mappings.all()[watch.mapping].spell(values) {
                    found.key(watch.mapping, key);
                }
            }
            Action::Query(query) => {
                let sql = query.text(|index| match &reads[index] {
                    (at, _) if image[*at] == Cell::Null => "NULL".into(),
                    (_, spelling) => literal(spelling.binding, &values[index]),
                });
                found.lookup(watch.mapping, sql);
            }
        }
        Ok(())
    }
}

impl Placed {
    fn fires(&self, change: Change, old: &[Cell], new: &[Cell]) -> bool {
        match self.watch.on {
            Trigger::Any => true,
            Trigger::Delete => change == Change::Delete,
            Trigger::Update(_) => {
                change == Change::Update && self.compares.iter().any(|at| old[*at] != new[*at])
            }
        }
    }
}
