//! Which part of the key space a command touches.

pub const SLOT_COUNT: usize = 16384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The command has no keys.
    None,
    One(u16),
    Several,
}

/// CRC-16/XMODEM of each byte when it is followed by none to three zero bytes.
static CRC: [[u16; 256]; 4] = {
    let (mut tables, mut entry) = ([[0; 256]; 4], 0);
    while entry < 4 * 256 {
        let (zeros, byte) = (entry / 256, entry % 256);
        let (mut crc, mut bits) = ((byte as u16) << 8, 8 * (zeros + 1));
        while bits > 0 {
            crc = (crc << 1) ^ if crc & 0x8000 == 0 { 0 } else { 0x1021 };
            bits -= 1;
        }
        tables[zeros][byte] = crc;
        entry += 1;
    }
    tables
};

/// Four bytes at a time. The libraries take a key this short byte by byte, at three times the cost.
#[inline]
fn crc16(bytes: &[u8]) -> u16 {
    let of = |zeros: usize, byte: u8| CRC[zeros][usize::from(byte)];
    let (words, rest) = bytes.as_chunks();
    let crc = words.iter().fold(0, |crc: u16, &[a, b, c, d]| {
        let [high, low] = crc.to_be_bytes();
        of(3, a ^ high) ^ of(2, b ^ low) ^ (of(1, c) ^ of(0, d))
    });
    (rest.iter()).fold(crc, |crc, &byte| {
        (crc << 8) ^ of(0, byte ^ (crc >> 8) as u8)
    })
}

/// What stands between the first `{` and the next `}`, if anything does.
#[inline]
fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    // Keys are short and most have no tag: comparing every byte beats a call and a branch for each.
    key.iter()
        .fold(false, |found, &byte| found | (byte == b'{'))
        .then_some(())?;
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

impl Slot {
    #[inline]
    pub fn number(key: &[u8]) -> u16 {
        crc16(hash_tag(key).unwrap_or(key)) % SLOT_COUNT as u16
    }

    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self::One(Self::number(key))
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, slot) | (slot, Self::None) => slot,
            _ if self == other => self,
            _ => Self::Several,
        }
    }

    /// Whether two commands could share a key.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => false,
            (Self::One(a), Self::One(b)) => a == b,
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_another_implementation() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..40).cycle().take(20_000) {
            let byte = |_| match random.u8(..8) {
                0 => b'{',
                1 => b'}',
                _ => random.u8(..),
            };
            let key: Vec<u8> = (0..length).map(byte).collect();
            assert_eq!(Slot::number(&key), redis_protocol::redis_keyslot(&key));
        }
    }
}
