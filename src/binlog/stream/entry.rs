//! One entry of the stream.

use bytes::Bytes;

use crate::binlog::feed::Position;
use crate::resp::{encode, reply};

pub(super) struct Entry {
    /// Names one unbroken reading of the binlog.
    pub term: String,
    /// Counts the term's entries from 0. Positions alone would not show that one is missing, since
    /// the pieces of a large transaction share theirs.
    pub serial: u64,
    pub from: Position,
    pub to: Position,
    pub changes: Vec<Change>,
}

pub(in crate::binlog) struct Change {
    pub mapping: usize,
    pub extent: Extent,
    pub keys: Vec<Bytes>,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::binlog) enum Extent {
    /// Only the listed keys changed.
    Keys,
    /// Any key may have changed, and a sweep is to follow.
    Untraced,
    /// A sweep or a comparison has ended.
    Swept,
}

const EXTENTS: [(Extent, &str); 3] = [
    (Extent::Keys, "keys"),
    (Extent::Untraced, "untraced"),
    (Extent::Swept, "swept"),
];

impl Change {
    pub fn whole(mapping: usize, extent: Extent) -> Self {
        let keys = Vec::new();
        Self {
            mapping,
            extent,
            keys,
        }
    }

    fn encode(&self) -> Bytes {
        let (mapping, (_, extent)) = (self.mapping.to_string(), EXTENTS[self.extent as usize]);
        let head = [mapping.as_bytes(), extent.as_bytes()];
        encode::strings(head.into_iter().chain(self.keys.iter().map(|key| &key[..])))
    }

    fn parse(list: Bytes) -> Option<Self> {
        let mut items = reply::elements(&list);
        let mapping = reply::string(&items.next()?).parse().ok()?;
        let word = reply::string(&items.next()?);
        let (extent, _) = EXTENTS.into_iter().find(|it| it.1 == word)?;
        let keys = items.map(|item| Some(item.slice_ref(reply::text(&item)?)));
        let keys = keys.collect::<Option<_>>()?;
        Some(Self {
            mapping,
            extent,
            keys,
        })
    }
}

impl Entry {
    /// Names and values in turn.
    pub fn fields(&self) -> Vec<Bytes> {
        let changes = Vec::from_iter(self.changes.iter().map(Change::encode));
        let fields: [(&'static str, Bytes); 5] = [
            ("term", self.term.clone().into()),
            ("serial", self.serial.to_string().into()),
            ("from", self.from.to_string().into()),
            ("to", self.to.to_string().into()),
            ("changes", changes.concat().into()),
        ];
        Vec::from_iter(
            fields
                .into_iter()
                .flat_map(|(name, value)| [name.into(), value]),
        )
    }

    pub fn parse(fields: &Bytes) -> Option<Self> {
        let fields = Vec::from_iter(reply::pairs(fields));
        let bytes = |name: &str| {
            let (_, value) =
                (fields.iter()).find(|it| reply::text(&it.0) == Some(name.as_bytes()))?;
            Some(value.slice_ref(reply::text(value)?))
        };
        let text = |name| String::from_utf8(bytes(name)?.into()).ok();
        Some(Self {
            term: text("term")?,
            serial: text("serial")?.parse().ok()?,
            from: text("from")?.parse().ok()?,
            to: text("to")?.parse().ok()?,
            changes: reply::each(bytes("changes")?)
                .map(Change::parse)
                .collect::<Option<_>>()?,
        })
    }
}
