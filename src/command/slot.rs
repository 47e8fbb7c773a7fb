//! Which part of the key space a command touches.

pub const SLOT_COUNT: usize = 16384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The command has no keys.
    None,
    One(u16),
    Several,
}

impl Slot {
    #[inline]
    pub fn number(key: &[u8]) -> u16 {
        redis_protocol::redis_keyslot(key)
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
