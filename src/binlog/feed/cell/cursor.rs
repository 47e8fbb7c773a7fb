//! Reading an event's fields. Each read gives `None` past the end.

use std::io::Read;

use flate2::bufread::ZlibDecoder;

use crate::mapping::{big_endian, little_endian};

pub struct Cursor<'e>(pub &'e [u8]);

impl<'e> Cursor<'e> {
    pub fn take(&mut self, length: usize) -> Option<&'e [u8]> {
        self.0.split_off(..length)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A little-endian number.
    pub fn number(&mut self, length: usize) -> Option<u64> {
        self.take(length).map(little_endian)
    }

    /// A number whose first byte tells its length.
    pub fn packed(&mut self) -> Option<usize> {
        let number = match self.byte()? {
            0xfc => self.number(2)?,
            0xfd => self.number(3)?,
            0xfe => self.number(8)?,
            small => small.into(),
        };
        number.try_into().ok()
    }

    /// Bytes that follow their count, which takes `prefix` bytes.
    pub fn counted(&mut self, prefix: usize) -> Option<&'e [u8]> {
        let length = self.number(prefix)?;
        self.take(length.try_into().ok()?)
    }

    pub fn bitmap(&mut self, bits: usize) -> Option<Bitmap<'e>> {
        self.take(bits.div_ceil(8)).map(Bitmap)
    }

    /// The rest, which MariaDB has compressed.
    pub fn inflate(mut self) -> Option<Vec<u8>> {
        let header = self.byte()?;
        let length = big_endian(self.take(usize::from(header & 7))?.iter());
        let mut plain = Vec::new();
        ZlibDecoder::new(self.0)
            .take(length)
            .read_to_end(&mut plain)
            .ok()?;
        (plain.len() as u64 == length).then_some(plain)
    }
}

#[derive(Clone, Copy)]
pub struct Bitmap<'e>(&'e [u8]);

impl Bitmap<'_> {
    pub fn has(self, bit: usize) -> bool {
        self.0[bit / 8] >> (bit % 8) & 1 == 1
    }
}
