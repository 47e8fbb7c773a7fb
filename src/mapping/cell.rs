//! One cell of a row, from MySQL's binary protocol to plain bytes or JSON.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;

/// How a column's cells arrive and are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Bit,
    Float,
    /// Also DECIMAL, which a JSON reader would round if it were a number.
    Text,
    Json,
    Bytes,
    Date,
    /// With the least number of fraction digits to write.
    DateTime(usize),
    Time(usize),
}

impl Kind {
    pub fn write_plain(self, cell: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let mut digits = itoa::Buffer::new();
        match self {
            Self::Text | Self::Json | Self::Bytes => out.write_all(cell),
            Self::Unsigned => out.write_all(digits.format(little_endian(cell)).as_bytes()),
            Self::Bit => out.write_all(digits.format(big_endian(cell.iter())).as_bytes()),
            Self::Signed => {
                let unused_bits = 64 - 8 * cell.len().clamp(1, 8);
                let number = (little_endian(cell) << unused_bits).cast_signed() >> unused_bits;
                out.write_all(digits.format(number).as_bytes())
            }
            Self::Float => Ok(match cell.try_into() {
                Ok(single) => serde_json::to_writer(out, &f32::from_le_bytes(single)),
                Err(_) => serde_json::to_writer(out, &f64::from_bits(little_endian(cell))),
            }?),
            Self::Date => write_date(&temporal(cell), out),
            Self::DateTime(fraction) => {
                let fields = temporal(cell);
                write_date(&fields, out)?;
                out.push(b' ');
                write_clock(0, &fields[4..11], fraction, out)
            }
            Self::Time(fraction) => {
                let fields = temporal(cell);
                if fields[0] != 0 {
                    out.push(b'-');
                }
                write_clock(little_endian(&fields[1..5]), &fields[5..], fraction, out)
            }
        }
    }

    pub fn write_json(self, cell: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let text = || str::from_utf8(cell).map_err(io::Error::other);
        match self {
            Self::Signed | Self::Unsigned | Self::Bit | Self::Float => self.write_plain(cell, out),
            Self::Text => Ok(serde_json::to_writer(out, text()?)?),
            Self::Json => {
                // MariaDB's check can be switched off, and is laxer than the standard.
                serde_json::from_str::<IgnoredAny>(text()?)?;
                out.write_all(cell)
            }
            Self::Bytes => write!(out, "\"{}\"", BASE64_STANDARD.encode(cell)),
            Self::Date | Self::DateTime(_) | Self::Time(_) => {
                out.push(b'"');
                self.write_plain(cell, out)?;
                out.write_all(b"\"")
            }
        }
    }
}

pub fn big_endian<'b>(bytes: impl Iterator<Item = &'b u8>) -> u64 {
    bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    big_endian(bytes.iter().rev())
}

/// The fields after the length byte. The server leaves out those at the end that are zero.
fn temporal(cell: &[u8]) -> [u8; 12] {
    std::array::from_fn(|at| cell.get(at + 1).copied().unwrap_or(0))
}

fn write_date(fields: &[u8; 12], out: &mut Vec<u8>) -> io::Result<()> {
    let year = little_endian(&fields[..2]);
    write!(out, "{year:04}-{:02}-{:02}", fields[2], fields[3])
}

/// `fields` holds the hour, minute and second, then four bytes of microseconds.
fn write_clock(days: u64, fields: &[u8], fraction: usize, out: &mut Vec<u8>) -> io::Result<()> {
    let hours = days * 24 + u64::from(fields[0]);
    write!(out, "{hours:02}:{:02}:{:02}", fields[1], fields[2])?;
    let (mut value, mut digits) = (little_endian(&fields[3..]), 6);
    while digits > fraction && value % 10 == 0 {
        (value, digits) = (value / 10, digits - 1);
    }
    match digits {
        0 => Ok(()),
        _ => write!(out, ".{value:0digits$}"),
    }
}
