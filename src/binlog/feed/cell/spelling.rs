//! A cell of a row event, as a reader spells it in a key.

use std::net::Ipv4Addr;

use super::super::values::uuid;
use super::column::Stored;
use super::encoding::Encoding;
use super::packed;
use crate::mapping::{Binding, KeyType, Kind, little_endian};
use crate::mysql::{Declared, Schema, Session};

/// What the schema says of a column, and a table map does not.
#[derive(Clone)]
pub struct Spelling {
    pub binding: Binding,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Integer(Kind),
    Text(Encoding),
    /// With the length that trailing zeros fill it to; the binlog leaves them out.
    Bytes(usize),
    Enum(Vec<String>),
    Decimal,
    Temporal,
    Uuid,
    Inet4,
    Inet6,
}

impl Spelling {
    /// `None` if the column's type cannot be a key's.
    pub async fn read(
        column: &Declared,
        session: &mut Session,
        schema: &mut Schema,
    ) -> sqlx::Result<Option<Self>> {
        let Some(key_type) = column.key_type() else {
            return Ok(None);
        };
        let binding = key_type.binding();
        let form = match key_type {
            KeyType::Integer(range) if *range.start() < 0 => Form::Integer(Kind::Signed),
            KeyType::Integer(_) => Form::Integer(Kind::Unsigned),
            KeyType::Text { .. } => {
                Form::Text(Encoding::read(column.charset(), session, schema).await?)
            }
            KeyType::Binary(lengths) => Form::Bytes(*lengths.start()),
            KeyType::Enum(members) => Form::Enum(members),
            KeyType::Decimal { .. } => Form::Decimal,
            KeyType::Formatted(..) => match &*column.definition {
                "uuid" => Form::Uuid,
                "inet4" => Form::Inet4,
                "inet6" => Form::Inet6,
                _ => Form::Temporal,
            },
        };
        Ok(Some(Self { binding, form }))
    }

    /// Replaces `out`. `None` if the cell is not what the schema says, as after an ALTER.
    pub fn write(&self, stored: Stored, cell: &[u8], out: &mut Vec<u8>) -> Option<()> {
        out.clear();
        let text = match (&self.form, stored) {
            (Form::Integer(kind), Stored::Integer(_)) => return kind.write_plain(cell, out).ok(),
            (Form::Integer(_), Stored::Bit(_)) => return Kind::Bit.write_plain(cell, out).ok(),
            (Form::Integer(_), Stored::Year) => match little_endian(cell) {
                0 => "0".into(),
                since => (1900 + since).to_string(),
            },
            (Form::Text(encoding), Stored::Counted(_)) => return encoding.decode(cell, out),
            (Form::Bytes(length), Stored::Counted(_)) => {
                out.extend_from_slice(cell);
                out.resize(cell.len().max(*length), 0);
                return Some(());
            }
            // Zero stands for a value that was no member.
            (Form::Enum(members), Stored::Enum(_)) => match little_endian(cell) as usize {
                0 => String::new(),
                number => members.get(number - 1)?.clone(),
            },
            (Form::Decimal, Stored::Decimal { whole, scale }) => {
                packed::decimal(cell, whole, scale)?
            }
            (Form::Temporal, Stored::Date) => packed::date(cell),
            (Form::Temporal, Stored::DateTime(digits)) => packed::date_time(cell, digits),
            (Form::Temporal, Stored::Timestamp(digits)) => packed::timestamp(cell, digits),
            (Form::Temporal, Stored::Time(digits)) => packed::time(cell, digits),
            (Form::Uuid, Stored::Counted(_)) => uuid(padded(cell)),
            (Form::Inet4, Stored::Counted(_)) => Ipv4Addr::from(padded::<4>(cell)).to_string(),
            (Form::Inet6, Stored::Counted(_)) => packed::inet6(padded(cell)),
            _ => return None,
        };
        out.extend_from_slice(text.as_bytes());
        Some(())
    }
}

fn padded<const N: usize>(cell: &[u8]) -> [u8; N] {
    std::array::from_fn(|at| cell.get(at).copied().unwrap_or(0))
}
