//! Names for Levee's own keys in Redis.
//!
//! A mapped key's side key is `__levee:1:{tag}:key`, where 1 is the format's version. The tag is the
//! smallest decimal number that hashes to the key's slot: a key's own braces may be unbalanced, so
//! it can't serve as its own tag.

use std::sync::LazyLock;

use crate::command::{SLOT_COUNT, Slot};

const PREFIX: &[u8] = b"__levee:";

/// A SCAN pattern for what precedes the key in any side key.
pub const ANY_TAG: &[u8] = b"__levee:1:{*}:";

static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut tags = vec![u32::MAX; SLOT_COUNT];
    let mut missing = SLOT_COUNT;
    let mut number = 0;
    while missing > 0 {
        let slot = Slot::number(itoa::Buffer::new().format(number).as_bytes());
        let tag = &mut tags[usize::from(slot)];
        if *tag == u32::MAX {
            *tag = number;
            missing -= 1;
        }
        number += 1;
    }
    tags
});

/// A key of Levee's own in `slot`. With a mapped key and its slot, that key's side key.
pub fn of(key: &[u8], slot: u16) -> Vec<u8> {
    named(slot, b":", key)
}

/// Marks a mapped key whose expiry has been put off under `stale_if_error`.
pub(super) fn reprieve(key: &[u8], slot: u16) -> Vec<u8> {
    named(slot, b"reprieve:", key)
}

/// A key that serves a whole mapping, and its slot.
pub(super) fn of_mapping(purpose: &str, pattern: &str) -> (Vec<u8>, u16) {
    let slot = Slot::number(pattern.as_bytes());
    (
        named(slot, format!("{purpose}:").as_bytes(), pattern.as_bytes()),
        slot,
    )
}

#[inline]
fn named(slot: u16, kind: &[u8], name: &[u8]) -> Vec<u8> {
    let mut digits = itoa::Buffer::new();
    let tag = digits.format(TAGS[usize::from(slot)]);
    let parts = [PREFIX, b"1:{", tag.as_bytes(), b"}", kind, name];
    // Unlike `concat`, this is inlined, and so copies the fixed parts without a call.
    let mut key = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
    parts.iter().for_each(|part| key.extend_from_slice(part));
    key
}

/// The key whose side key this is.
pub fn owner(side_key: &[u8]) -> Option<&[u8]> {
    let tagged = side_key.strip_prefix(PREFIX)?.strip_prefix(b"1:{")?;
    tagged[memchr::memchr(b'}', tagged)?..].strip_prefix(b"}:")
}

/// A key of Levee's own in `slot` that is no key's side key: `__levee:1:{tag}purpose`.
pub fn for_purpose(purpose: &str, slot: u16) -> Vec<u8> {
    named(slot, purpose.as_bytes(), b"")
}

/// Whether `key` is Levee's own, and so hidden from clients.
pub fn is_reserved(key: &[u8]) -> bool {
    key.starts_with(PREFIX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_key_is_in_the_given_slot_whatever_the_braces() {
        for slot in 0..SLOT_COUNT as u16 {
            assert_eq!(Slot::number(&of(b"}a{b}{", slot)), slot);
        }
    }

    #[test]
    fn the_stored_format_is_fixed() {
        let key = of(b"product:1", Slot::number(b"7"));
        assert_eq!(key, b"__levee:1:{7}:product:1");
        assert!(is_reserved(&key));
        assert_eq!(owner(&key).unwrap(), b"product:1");
        let named = for_purpose("checkpoints", Slot::number(b"7"));
        assert_eq!(named, b"__levee:1:{7}checkpoints");
        assert_eq!(owner(&named), None);
    }
}
