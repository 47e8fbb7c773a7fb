//! Text in a column's character set, read as the UTF-8 that a key has.

use std::collections::HashMap;
use std::sync::Arc;

use super::super::values::text_literal;
use crate::mapping::{Charset, big_endian};
use crate::mysql::{Schema, Session, cell};

/// The most bytes that one character takes in any character set.
const LONGEST_CHARACTER: usize = 4;

#[derive(Clone)]
pub enum Encoding {
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    Utf32,
    /// ASCII, and these.
    Table(Arc<HashMap<Vec<u8>, char>>),
}

impl Encoding {
    pub async fn read(
        name: &str,
        session: &mut Session,
        schema: &mut Schema,
    ) -> sqlx::Result<Self> {
        let characters: Vec<char> = match name {
            "utf8" | "utf8mb3" | "utf8mb4" => return Ok(Self::Utf8),
            "utf16" | "ucs2" | "utf16le" => {
                return Ok(Self::Utf16 {
                    is_big_endian: name != "utf16le",
                });
            }
            "utf32" => return Ok(Self::Utf32),
            _ => match schema.charset(session, name).await? {
                Charset::AsciiAnd(others) => others.to_vec(),
                _ => ('\u{80}'..='\u{ffff}').collect(),
            },
        };
        // The server's own table, since it differs from the standards. No character holds a newline.
        let lines: String = characters.iter().flat_map(|it| [*it, '\n']).collect();
        let sql = format!(
            "SELECT CAST(CONVERT({} USING `{name}`) AS BINARY)",
            text_literal(&lines)
        );
        let rows = session.ask(sql).await?;
        let encoded = rows
            .first()
            .and_then(|row| cell(row, 0))
            .unwrap_or_default();
        let sequences = encoded.split(|byte| *byte == b'\n').map(<[u8]>::to_vec);
        Ok(Self::Table(Arc::new(sequences.zip(characters).collect())))
    }

    /// `None` if `text` holds a sequence that is unknown.
    pub fn decode(&self, mut text: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let mut push = |it: char| out.extend_from_slice(it.encode_utf8(&mut [0; 4]).as_bytes());
        match self {
            Self::Utf8 => out.extend_from_slice(text),
            Self::Utf16 { is_big_endian } => {
                let read = if *is_big_endian {
                    u16::from_be_bytes
                } else {
                    u16::from_le_bytes
                };
                for decoded in char::decode_utf16(text.as_chunks().0.iter().copied().map(read)) {
                    push(decoded.ok()?);
                }
            }
            Self::Utf32 => {
                for unit in text.chunks(4) {
                    push(char::from_u32(big_endian(unit.iter()) as u32)?);
                }
            }
            Self::Table(table) => {
                while let Some(&first) = text.first() {
                    let known = |length| Some((length, *table.get(text.get(..length)?)?));
                    let (length, character) = match first.is_ascii() {
                        true => (1, first.into()),
                        false => (1..=LONGEST_CHARACTER).find_map(known)?,
                    };
                    push(character);
                    text = &text[length..];
                }
            }
        }
        Some(())
    }
}
