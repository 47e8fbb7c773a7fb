//! The events of both servers, sorted by what they mean to a follower.

use mysql_async::binlog::events::{Event, EventData};
use mysql_async::binlog::{BinlogChecksumAlg, EventFlags};

use super::super::Position;
use super::super::cell::{Cursor, Stored};
use super::super::position::{Gtid, Origin};
use super::super::probe::Offset;
use super::super::statement::Statement;
use crate::mapping::TableName;

/// In a GTID event of MariaDB's: one statement follows, and no COMMIT; or an XA PREPARE ends it.
const STANDALONE: u8 = 1;
const PREPARED_XA: u8 = 64;
/// The CRC-32 of any bytes that end with their own.
const CHECKSUM_INCLUDED: u32 = 0x2144_df1c;

pub enum Meaning<'e> {
    Begin(Gtid, Frame),
    Statement(Statement),
    TableMap(TableMap<'e>),
    Rows(RowsEvent<'e>),
    Commit,
    XaPrepare,
    Heartbeat,
    Rotate(Offset),
    /// All that came before the file that begins here.
    Earlier(Position),
    /// A transaction that has no GTID.
    Anonymous,
    Nothing,
}

/// What ends a transaction.
#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    Statement,
    Commit,
    XaPrepare,
}

pub struct TableMap<'e> {
    pub id: u64,
    pub table: TableName,
    /// The columns' types, and what else the server says of them.
    pub shape: &'e [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Insert,
    Update,
    Delete,
}

pub struct RowsEvent<'e> {
    pub table_id: u64,
    pub change: Change,
    pub is_compressed: bool,
    /// Whether options precede the new image of each row.
    pub has_options: bool,
    /// From the count of columns on.
    pub data: Cursor<'e>,
}

impl<'e> Meaning<'e> {
    /// `None` for an event that is unknown or malformed, or that reports lost changes.
    pub fn of(event: &'e Event) -> Option<Self> {
        let (header, mut data) = (event.header(), Cursor(event.data()));
        Some(match header.event_type_raw() {
            // A statement: plain, LOAD DATA, or compressed by MariaDB.
            code @ (2 | 18 | 165) => Self::Statement(statement(code, data)?),
            4 => Self::Rotate(next_file(event)?),
            16 => Self::Commit,
            19 => Self::TableMap(TableMap::read(data)?),
            code @ (23..=25 | 30..=32 | 39 | 166..=171) => Self::Rows(RowsEvent::read(code, data)?),
            27 | 41 => Self::Heartbeat,
            33 | 35 | 42 => Self::of_mysql_gtids(event.read_data().ok()??)?,
            34 => Self::Anonymous,
            // The first byte marks a commit in one phase.
            38 if data.byte()? != 0 => Self::Commit,
            38 => Self::XaPrepare,
            162 => {
                let (sequence, domain) = (data.number(8)?, data.number(4)? as u32);
                let frame = match data.byte()? {
                    flags if flags & PREPARED_XA != 0 => Frame::XaPrepare,
                    flags if flags & STANDALONE != 0 => Frame::Statement,
                    _ => Frame::Commit,
                };
                let server = header.server_id();
                Self::Begin(
                    Gtid::MariaDb {
                        domain,
                        server,
                        sequence,
                    },
                    frame,
                )
            }
            // A stop, a statement's context and files, the format, notes, and Group Replication's.
            3 | 5 | 9 | 11 | 13..=15 | 17 | 28 | 29 | 36 | 37 | 160 | 161 | 163 | 164 => {
                Self::Nothing
            }
            // A compressed transaction, whose events the library delivers next.
            40 => Self::Nothing,
            _ if header.flags().contains(EventFlags::LOG_EVENT_IGNORABLE_F) => Self::Nothing,
            _ => return None,
        })
    }

    fn of_mysql_gtids(data: EventData) -> Option<Self> {
        let origin = |uuid, tag: Option<&str>| Origin {
            uuid: u128::from_be_bytes(uuid),
            tag: tag.unwrap_or_default().into(),
        };
        match data {
            EventData::GtidEvent(it) => {
                let gtid = Gtid::MySql(origin(it.sid(), it.tag().map(|it| &**it)), it.gno());
                Some(Self::Begin(gtid, Frame::Statement))
            }
            EventData::PreviousGtidsEvent(it) => {
                let mut earlier = Position::default();
                for sid in it.sids() {
                    let origin = origin(sid.uuid(), sid.tag().map(|it| &**it));
                    (sid.intervals().iter())
                        .for_each(|it| earlier.add_range(&origin, it.start()..it.end()));
                }
                Some(Self::Earlier(earlier))
            }
            _ => None,
        }
    }
}

/// The first rotation comes before the event that tells the library to take checksums off.
fn next_file(event: &Event) -> Option<Offset> {
    let mut name = event.data().get(8..)?;
    if event.calc_checksum(BinlogChecksumAlg::BINLOG_CHECKSUM_ALG_CRC32) == CHECKSUM_INCLUDED {
        name = name.split_last_chunk::<4>()?.0;
    }
    Offset::new(&String::from_utf8_lossy(name), 0)
}

fn statement(code: u8, mut data: Cursor) -> Option<Statement> {
    let _thread_and_time = data.take(8)?;
    let (database, _error, status) = (data.byte()?, data.take(2)?, data.number(2)?);
    let file_details = if code == 18 { 13 } else { 0 };
    data.take(file_details + status as usize)?;
    let database = String::from_utf8_lossy(data.take(database.into())?);
    let database = Some(&*database).filter(|it| !it.is_empty());
    data.take(1)?;
    Some(match code {
        165 => Statement::read(&data.inflate()?, database),
        _ => Statement::read(data.0, database),
    })
}

impl<'e> TableMap<'e> {
    fn read(mut data: Cursor<'e>) -> Option<Self> {
        let (id, _flags) = (data.number(6)?, data.take(2)?);
        let mut name = || {
            let (name, _nul) = (data.counted(1)?, data.take(1)?);
            Some(String::from_utf8_lossy(name))
        };
        let (database, table) = (name()?, name()?);
        Some(Self {
            id,
            table: TableName::new(Some(&database), &table),
            shape: data.0,
        })
    }

    pub fn columns(&self) -> Option<Vec<Stored>> {
        let mut shape = Cursor(self.shape);
        let mut list = || shape.packed().and_then(|length| shape.take(length));
        let (codes, mut metadata) = (list()?, Cursor(list()?));
        (codes.iter().map(|code| Stored::read(*code, &mut metadata))).collect()
    }
}

impl<'e> RowsEvent<'e> {
    fn read(code: u8, mut data: Cursor<'e>) -> Option<Self> {
        let (table_id, _flags) = (data.number(6)?, data.take(2)?);
        // The second version has a section of extras, whose length counts itself.
        if matches!(code, 30..=32 | 39 | 169..=171) {
            let length = data.number(2)? as usize;
            data.take(length.checked_sub(2)?)?;
        }
        let change = match code {
            23 | 30 | 166 | 169 => Change::Insert,
            25 | 32 | 168 | 171 => Change::Delete,
            _ => Change::Update,
        };
        Some(Self {
            table_id,
            change,
            is_compressed: code >= 166,
            has_options: code == 39,
            data,
        })
    }
}
