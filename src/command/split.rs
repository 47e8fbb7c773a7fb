//! Splits MGET, MSET, DEL and their like into one command per slot.

use bytes::Bytes;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Command, Merge, Slot};
use crate::resp::{Batch, Request, encode, reply};

/// How the parts' replies become the reply to the whole.
pub struct Split {
    merge: Merge,
    /// For each key in the client's order, the part that carries it.
    part_of_key: Vec<u16>,
}

impl Split {
    /// `None` if the last key lacks its value, which Redis will refuse.
    pub fn new(
        command: &Command,
        merge: Merge,
        request: &Request,
    ) -> Option<(Self, Vec<(u16, Batch)>)> {
        let keys: Vec<usize> = command.keys(request).map(|key| key.index).collect();
        let width = keys.get(1)? - keys[0];
        if keys.len() * width != request.count() - 1 {
            return None;
        }
        let mut part_of_slot = FxHashMap::with_capacity_and_hasher(
            keys.len().min(super::SLOT_COUNT),
            Default::default(),
        );
        let mut parts: Vec<(u16, SmallVec<[&[u8]; 3]>)> = Vec::new();
        let part_of_key = keys
            .into_iter()
            .map(|index| {
                let slot = Slot::number(request.arg(index));
                let part = *part_of_slot.entry(slot).or_insert_with(|| {
                    parts.push((slot, smallvec![request.arg(0)]));
                    parts.len() - 1
                });
                parts[part].1.extend(request.args_from(index).take(width));
                part as u16
            })
            .collect();
        let parts = parts
            .into_iter()
            .map(|(slot, args)| (slot, Batch::command(args)));
        Some((Self { merge, part_of_key }, parts.collect()))
    }

    pub fn merge(&self, replies: &[Bytes]) -> Bytes {
        if self.merge != Merge::Concatenate || replies.iter().any(|part| reply::is_error(part)) {
            return self.merge.apply(replies);
        }
        let mut parts: Vec<_> = replies.iter().map(reply::elements).collect();
        let in_order = self.part_of_key.iter();
        let values: Vec<_> = in_order
            .filter_map(|&part| parts[usize::from(part)].next())
            .collect();
        encode::array(&values)
    }
}
