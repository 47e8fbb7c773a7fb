//! How a column is stored in row events, as a table map tells it.
//!
//! The library would build a value for every cell, and fails on MariaDB's own types. Here a cell
//! that is not needed is only stepped over.

use super::cursor::Cursor;

/// The bytes that hold up to nine decimal digits, by their number.
pub const DECIMAL_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// With its bytes, as are the next two.
    Integer(usize),
    Bit(usize),
    Enum(usize),
    Year,
    Decimal {
        whole: usize,
        scale: usize,
    },
    Date,
    /// With its fraction digits, as are the next two.
    DateTime(usize),
    Timestamp(usize),
    Time(usize),
    /// Text or bytes, after a count of this many bytes.
    Counted(usize),
    Json(usize),
    /// Like `Counted`, in a form that spells no key.
    Opaque(usize),
    /// A time in the format of before MySQL 5.6, of this many bytes unless it has a fraction.
    OldTime(usize),
    /// Anything else of a fixed size.
    Fixed(usize),
}

impl Stored {
    /// Reads the type with the protocol's `code`, taking what it needs from the table's `metadata`.
    pub fn read(code: u8, metadata: &mut Cursor) -> Option<Self> {
        let count_for = |longest| if longest < 256 { 1 } else { 2 };
        let mut next = || metadata.byte().map(usize::from);
        Some(match code {
            1 => Self::Integer(1),
            2 => Self::Integer(2),
            9 => Self::Integer(3),
            3 => Self::Integer(4),
            8 => Self::Integer(8),
            // FLOAT and DOUBLE.
            4 | 5 => Self::Fixed(next()?),
            6 => Self::Fixed(0),
            7 => Self::OldTime(4),
            11 => Self::OldTime(3),
            12 => Self::OldTime(8),
            10 | 14 => Self::Date,
            13 => Self::Year,
            15 => Self::Counted(count_for(next()? | next()? << 8)),
            16 => Self::Bit(next()?.div_ceil(8) + next()?),
            17 => Self::Timestamp(next()?.min(6)),
            18 => Self::DateTime(next()?.min(6)),
            19 => Self::Time(next()?.min(6)),
            // The hidden column of a multi-valued index, with the type of its elements.
            20 => {
                let element = u8::try_from(next()?).ok()?;
                Self::read(element, metadata)?;
                metadata.take(usize::from(element == 15))?;
                Self::Json(4)
            }
            // MariaDB's compressed BLOB, VECTOR and GEOMETRY; then its compressed VARCHAR.
            140 | 242 | 255 => Self::Opaque(next()?),
            141 => Self::Opaque(count_for(next()? | next()? << 8)),
            245 => Self::Json(next()?),
            246 => {
                let (precision, scale) = (next()?, next()?);
                Self::Decimal {
                    whole: precision.checked_sub(scale)?,
                    scale,
                }
            }
            249..=252 => Self::Counted(next()?),
            254 => match (next()?, next()?) {
                (247, bytes) => Self::Enum(bytes),
                // SET.
                (248, bytes) => Self::Fixed(bytes),
                // CHAR and BINARY keep two more bits of their length, inverted, in the first byte.
                (high, low) => Self::Counted(count_for((!high & 0x30) << 4 | low)),
            },
            _ => return None,
        })
    }

    /// Steps over one cell, and returns it without any count.
    pub fn cell<'e>(self, row: &mut Cursor<'e>) -> Option<&'e [u8]> {
        let decimal = |digits: usize| digits / 9 * 4 + DECIMAL_BYTES[digits % 9];
        row.take(match self {
            Self::Counted(prefix) | Self::Json(prefix) | Self::Opaque(prefix) => {
                return row.counted(prefix);
            }
            Self::Integer(bytes)
            | Self::Bit(bytes)
            | Self::Enum(bytes)
            | Self::OldTime(bytes)
            | Self::Fixed(bytes) => bytes,
            Self::Year => 1,
            Self::Decimal { whole, scale } => decimal(whole) + decimal(scale),
            Self::Date => 3,
            Self::DateTime(digits) => 5 + digits.div_ceil(2),
            Self::Timestamp(digits) => 4 + digits.div_ceil(2),
            Self::Time(digits) => 3 + digits.div_ceil(2),
        })
    }
}
