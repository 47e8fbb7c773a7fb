//! The follower's line to one primary.
//!
//! Deletes and checkpoints go down one connection that never reconnects. A checkpoint is therefore
//! written to the very process that ran the deletes before it, or not at all.

use std::rc::Rc;

use anyhow::Result;
use bytes::Bytes;

use crate::binlog::checkpoint::Checkpoint;
use crate::binlog::context::{Anchor, Context, checked};
use crate::binlog::keyspace::delete_singly;
use crate::cache::side_key;
use crate::command::Slot;
use crate::metrics;
use crate::redis::{Address, FAULT_CODE, Loan, Redirect};
use crate::resp::{Batch, encode, reply};

/// Keeps one DEL under a millisecond of Redis's time.
const KEYS_PER_DELETE: usize = 256;
/// Followers of other sets of mappings may be advancing the same checkpoints.
const ATTEMPTS: usize = 32;

/// KEYS: the checkpoints. ARGV: for each mapping its field, the expected text, the new one, and the
/// first time the field for its key pattern. That names the edition of the mapping that came last:
/// after an edit is rolled back, the old checkpoint says nothing of what the other one stored. It
/// goes, unless it owes a sweep anyway.
///
/// Returns what each field holds afterwards. The first line changes nothing, but a replica refuses
/// it, and after it a full Redis lets the script go on.
const EXCHANGE: &str = "redis.call('HDEL', KEYS[1], '')
    local held = {}
    for at = 1, #ARGV, 4 do
        local pattern = ARGV[at + 3]
        if pattern ~= '' and redis.call('HGET', KEYS[1], pattern) ~= ARGV[at] then
            local old = redis.call('HGET', KEYS[1], ARGV[at]) or ''
            if old:sub(1, 6) ~= 'sweep:' then redis.call('HDEL', KEYS[1], ARGV[at]) end
            redis.call('HSET', KEYS[1], pattern, ARGV[at])
        end
        local text = redis.call('HGET', KEYS[1], ARGV[at]) or ''
        if text == ARGV[at + 1] and text ~= ARGV[at + 2] then
            text = ARGV[at + 2]
            redis.call('HSET', KEYS[1], ARGV[at], text)
        end
        held[#held + 1] = text
    end
    return held";

/// Gives a mapping's new checkpoint, or `None` to leave it alone.
pub(super) trait Edit: Fn(usize, Option<&Checkpoint>) -> Option<Checkpoint> {}
impl<F: Fn(usize, Option<&Checkpoint>) -> Option<Checkpoint>> Edit for F {}

pub(super) enum Trouble {
    /// Its lowest slot is elsewhere now.
    Moved,
    /// A checkpoint has vanished or gone back.
    Rewound,
    Fault(anyhow::Error),
}

#[derive(Clone, Default)]
struct Field {
    text: String,
    checkpoint: Option<Checkpoint>,
}

pub(super) struct Primary {
    pub anchor: Anchor,
    pub link: Rc<Loan>,
    /// By mapping, as last seen.
    fields: Vec<Field>,
    is_new: bool,
    /// Its lowest slot is migrating, so the checkpoints came from another node.
    pub was_redirected: bool,
}

impl Primary {
    pub fn connect(context: &Context, address: &Address) -> Rc<Loan> {
        let link = context.pool.borrow_new(address);
        link.pin();
        link.into()
    }

    /// It knows no checkpoint until the first [`Self::update`].
    pub fn new(context: &Context, anchor: Anchor, link: Rc<Loan>) -> Self {
        Self {
            anchor,
            link,
            fields: vec![Field::default(); context.fields.len()],
            is_new: true,
            was_redirected: false,
        }
    }

    pub fn checkpoint(&self, mapping: usize) -> Option<&Checkpoint> {
        self.fields[mapping].checkpoint.as_ref()
    }

    pub async fn update(&mut self, context: &Context, edit: &impl Edit) -> Result<(), Trouble> {
        for _ in 0..ATTEMPTS {
            let wanted = self.fields.iter().enumerate().map(|(mapping, old)| {
                edit(mapping, old.checkpoint.as_ref()).map_or_else(|| old.clone(), Field::from)
            });
            let wanted = Vec::from_iter(wanted);
            let held = self.exchange(context, &wanted).await?;
            self.is_new = false;
            let mut is_done = true;
            for ((field, wanted), held) in self
                .fields
                .iter_mut()
                .zip(wanted)
                .zip(reply::elements(&held))
            {
                if reply::text(&held) == Some(wanted.text.as_bytes()) {
                    *field = wanted;
                    continue;
                }
                let text = reply::string(&held);
                let checkpoint = Checkpoint::parse(&text);
                if let Some(old) = &field.checkpoint
                    && !checkpoint
                        .as_ref()
                        .is_some_and(|new| new.position.covers(&old.position))
                {
                    return Err(Trouble::Rewound);
                }
                (*field, is_done) = (Field { text, checkpoint }, false);
            }
            if is_done {
                return Ok(());
            }
        }
        Err(Trouble::Rewound)
    }

    async fn exchange(&mut self, context: &Context, wanted: &[Field]) -> Result<Bytes, Trouble> {
        let key = &self.anchor.key;
        let rows = wanted.iter().enumerate().flat_map(|(mapping, new)| {
            let edition = if self.is_new {
                &context.edition_fields[mapping]
            } else {
                ""
            };
            [
                &context.fields[mapping],
                &self.fields[mapping].text,
                &new.text,
                edition,
            ]
        });
        let head = [b"EVAL", EXCHANGE.as_bytes(), b"1", &key.name];
        let command = Batch::command(head.into_iter().chain(rows.map(str::as_bytes)));
        let (slot, mut held) = (Slot::One(key.slot), self.link.call(&command).await);
        if reply::is_error(&held) {
            match Redirect::find(&held, slot) {
                Some(Redirect::Moved(_)) => return Err(Trouble::Moved),
                Some(_) => {
                    self.was_redirected = true;
                    held = context.pool.call(slot, &command).await;
                }
                None => {}
            }
        }
        checked(held).map_err(Trouble::Fault)
    }

    /// Deletes values and their side keys. `keys` come with their slots, and are sorted by them.
    pub async fn delete(
        &self,
        context: &Context,
        keys: &[(u16, &Bytes)],
        is_cluster: bool,
    ) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let slots = keys.chunk_by(|a, b| a.0 == b.0 || !is_cluster);
        let groups = Vec::from_iter(slots.flat_map(|keys| keys.chunks(KEYS_PER_DELETE)));
        // One command takes both, so that no fill comes between them.
        let commands = groups.iter().map(|group| {
            let side_keys = Vec::from_iter(side_keys(group));
            let side_keys = side_keys.iter().map(|key| &key[..]);
            let values = group.iter().map(|(_, key)| &key[..]);
            encode::strings([&b"DEL"[..]].into_iter().chain(side_keys).chain(values))
        });
        let replies = self.link.call(&Batch::join(commands)).await;
        let (mut again, mut fault) = (Vec::new(), None);
        for (group, reply) in groups.into_iter().zip(reply::each(replies)) {
            if reply::is_error(&reply) {
                again.extend(group);
                if Redirect::find(&reply, Slot::One(group[0].0)).is_none() {
                    metrics::FAILED_DELETES.add(group.len() as u64);
                }
                fault = fault.or(reply::has_code(&reply, FAULT_CODE).then_some(reply));
            }
        }
        fault.map(checked).transpose()?;
        // In a migrating slot, the two may be on different nodes. The side key must go first.
        delete_singly(context, side_keys(&again)).await?;
        delete_singly(context, again.iter().map(|(_, key)| key)).await
    }
}

fn side_keys(keys: &[(u16, &Bytes)]) -> impl Iterator<Item = Vec<u8>> {
    keys.iter().map(|(slot, key)| side_key::of(key, *slot))
}

impl From<Checkpoint> for Field {
    fn from(checkpoint: Checkpoint) -> Self {
        Self {
            text: checkpoint.to_string(),
            checkpoint: Some(checkpoint),
        }
    }
}
