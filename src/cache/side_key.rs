//! Names for Levee's own keys in Redis.
//!
//! A mapped key's side key is `__levee:1:{tag}:key`, where 1 is the format's version. The tag is the
//! smallest decimal number that hashes to the key's slot: a key's own braces may be unbalanced, so
//! it can't serve as its own tag.

use std::sync::LazyLock;

use crate::command::{SLOT_COUNT, Slot};
use crate::mapping::RESERVED_PREFIX;

const PREFIX: &[u8] = RESERVED_PREFIX.as_bytes();
const LONGEST_HEAD: usize = "__levee:1:{123456}".len();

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
#[inline]
pub fn of(key: &[u8], slot: u16) -> Vec<u8> {
    named(slot, b":", key)
}

/// Appends [`of`] to `out`.
#[inline]
pub(super) fn put(out: &mut Vec<u8>, key: &[u8], slot: u16) {
    put_named(out, slot, b":", key);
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
    let mut key = Vec::with_capacity(LONGEST_HEAD + kind.len() + name.len());
    put_named(&mut key, slot, kind, name);
    key
}

#[inline(always)]
fn put_named(out: &mut Vec<u8>, slot: u16, kind: &[u8], name: &[u8]) {
    let mut digits = itoa::Buffer::new();
    let tag = digits.format(TAGS[usize::from(slot)]);
    for part in [PREFIX, b"1:{", tag.as_bytes(), b"}", kind, name] {
        out.extend_from_slice(part);
    }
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
