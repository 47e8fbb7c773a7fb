//! Splits MGET, MSET, DEL and their like into one command per slot.

use std::mem;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::{Command, Merge, Slot};
use crate::resp::{Batch, Frame, Request, encode, reply};

/// Room for the count and the name with which each part begins.
const PART_HEADER: usize = 16;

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
    ) -> Option<(Self, impl ExactSizeIterator<Item = (u16, Batch)> + use<>)> {
        let keys: Vec<usize> = command.keys(request).map(|key| key.index).collect();
        let width = keys.get(1)? - keys[0];
        if keys.len() * width != request.count() - 1 {
            return None;
        }
        let mut part_of_slot = FxHashMap::with_capacity_and_hasher(
            keys.len().min(super::SLOT_COUNT),
            Default::default(),
        );
        let mut slots = Vec::with_capacity(keys.len());
        let mut part_of = |&index: &usize| {
            let slot = Slot::number(request.arg(index));
            *part_of_slot.entry(slot).or_insert_with(|| {
                slots.push(slot);
                (slots.len() - 1) as u16
            })
        };
        let part_of_key: Vec<u16> = keys.iter().map(&mut part_of).collect();
        let mut by_part: Vec<_> = part_of_key.iter().copied().zip(keys).collect();
        by_part.sort_by_key(|(part, _)| *part);

        // One buffer for all the parts, since an allocation costs as much as the rest of a part.
        let mut frames = Vec::with_capacity(request.frame().len() + slots.len() * PART_HEADER);
        let (mut args, mut ends) = (vec![request.arg(0)], Vec::with_capacity(slots.len()));
        for keys in by_part.chunk_by(|a, b| a.0 == b.0) {
            args.truncate(1);
            for &(_, index) in keys {
                args.extend(request.args_from(index).take(width));
            }
            encode::put_strings(&mut frames, &args);
            ends.push(frames.len());
        }
        let (mut frames, mut start) = (Frame::from(frames), 0);
        let parts = slots.into_iter().zip(ends).map(move |(slot, end)| {
            let frame = frames.split_to(end - mem::replace(&mut start, end));
            (slot, Batch::single(frame))
        });
        Some((Self { merge, part_of_key }, parts))
    }

    pub fn merge(&self, replies: &[Frame]) -> Bytes {
        if self.merge != Merge::Concatenate || replies.iter().any(|part| reply::is_error(part)) {
            return (self.merge).apply(&Vec::from_iter(replies.iter().cloned().map(Bytes::from)));
        }
        let mut parts: Vec<_> = replies.iter().map(|part| reply::children(part)).collect();
        let in_order = self.part_of_key.iter();
        let values: Vec<_> = in_order
            .map(|&part| parts[usize::from(part)].next().unwrap_or_default())
            .collect();
        encode::array(&values)
    }
}
