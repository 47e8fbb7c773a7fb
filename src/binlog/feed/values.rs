//! Values in SQL text and in its answers. These queries are not prepared, so that the server's
//! count of executed statements stays a count of loads.

use std::borrow::Cow;

use bytes::Bytes;
use smallvec::SmallVec;
use sqlx::mysql::MySqlRow;
use sqlx::{Column, Row, TypeInfo};

use crate::mapping::{Binding, Kind, Mapping};
use crate::mysql::cell;

pub fn uuid(bytes: [u8; 16]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|part| hex::encode(&bytes[part]))
        .join("-")
}

/// SQL for a value in a key's spelling. All but numbers go as hex, which no content can escape.
pub fn literal(binding: Binding, value: &[u8]) -> String {
    let is_number = value.iter().all(|byte| b"-.0123456789".contains(byte));
    match binding {
        Binding::Integer | Binding::Decimal { .. } if is_number => {
            String::from_utf8_lossy(value).into()
        }
        Binding::Binary => format!("_binary X'{}'", hex::encode(value)),
        _ => format!("_utf8mb4 X'{}'", hex::encode(value)),
    }
}

pub fn text_literal(text: &str) -> String {
    literal(Binding::Text, text.as_bytes())
}

/// A cell as a key spells it, or `None` for NULL.
pub fn spelled(row: &MySqlRow, index: usize) -> Option<Cow<'_, [u8]>> {
    let cell = cell(row, index)?;
    Some(match row.column(index).type_info().name() {
        "BIT" => {
            let mut digits = Vec::new();
            Kind::Bit.write_plain(cell, &mut digits).ok()?;
            digits.into()
        }
        // ZEROFILL pads the text.
        name if name.ends_with(" UNSIGNED") || name == "BOOLEAN" => {
            let zeros = cell.iter().take_while(|digit| **digit == b'0').count();
            cell[zeros.min(cell.len().saturating_sub(1))..].into()
        }
        _ => cell.into(),
    })
}

/// The key whose parameters are the first cells of `row`.
pub fn key(mapping: &Mapping, row: &MySqlRow) -> Option<Bytes> {
    let values = (0..mapping.parameter_names().len()).map(|index| spelled(row, index));
    mapping.spell(&values.collect::<Option<SmallVec<[_; 4]>>>()?)
}
