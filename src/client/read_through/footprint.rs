//! What a command touches.

use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use crate::cache::Cache;
use crate::command::{Command, Key, Slot, ValueUse};
use crate::mapping::Resolution;
use crate::resp::Request;

pub(in crate::client) struct Footprint {
    pub slot: Slot,
    /// Whether any key may be mapped.
    pub mapped: bool,
    /// Whether it may read a key of a strict mapping.
    pub strict: bool,
    /// Boxed, because few commands have any.
    pub writes: Option<Box<Writes>>,
}

#[derive(Default)]
pub(in crate::client) struct Writes {
    /// The mapped keys whose values it changes.
    pub fenced: Vec<Bytes>,
    /// The keys for [`Cache::note_written`].
    pub written: Vec<Bytes>,
}

impl Footprint {
    #[inline]
    pub fn unmapped(slot: Slot) -> Self {
        Self {
            slot,
            mapped: false,
            strict: false,
            writes: None,
        }
    }

    #[inline(always)]
    pub fn of(cache: Option<&Cache>, command: &Command, request: &Request) -> Self {
        let mut footprint = Self::unmapped(Slot::None);
        match command.only_key {
            Some(key) => footprint.visit(cache, command, request, key),
            None => (command.keys(request))
                .for_each(|key| footprint.visit(cache, command, request, key)),
        }
        footprint
    }

    #[inline(always)]
    fn visit(&mut self, cache: Option<&Cache>, command: &Command, request: &Request, key: Key) {
        let name = request.arg(key.index);
        if self.slot != Slot::Several {
            self.slot = self.slot.and(Slot::of(name));
        }
        let Some(cache) = cache.filter(|cache| cache.mappings().may_match(name)) else {
            return;
        };
        // A read is validated only if it misses, so that a hit costs next to nothing.
        if key.written
            && !self.visit_write(
                cache,
                changes_value(command, request),
                request.shared_arg(key.index),
            )
        {
            return;
        }
        self.mapped = true;
        self.strict |= self.loads(command) && cache.mappings().may_be_strict(name);
    }

    /// Returns false if `key` turns out to be outside the loading mappings.
    fn visit_write(&mut self, cache: &Cache, changes_value: bool, key: Bytes) -> bool {
        let mappings = cache.mappings();
        // A change of expiry voids a local copy, but does not end a guard's lease.
        if cache.minds_writes() && (changes_value || mappings.guard(&key).is_none()) {
            self.mapped = true;
            self.writes
                .get_or_insert_default()
                .written
                .push(key.clone());
        }
        if changes_value {
            if matches!(mappings.resolve(&key), Resolution::Outside) {
                return false;
            }
            self.writes.get_or_insert_default().fenced.push(key);
        }
        true
    }

    #[inline]
    pub fn fenced(&self) -> &[Bytes] {
        self.writes.as_ref().map_or(&[], |writes| &writes.fenced)
    }

    pub fn add(&mut self, other: Self) {
        self.slot = self.slot.and(other.slot);
        self.mapped |= other.mapped;
        self.strict |= other.strict;
        if let Some(theirs) = other.writes {
            let ours = self.writes.get_or_insert_default();
            ours.fenced.extend(theirs.fenced);
            ours.written.extend(theirs.written);
        }
    }

    #[inline]
    pub fn loads(&self, command: &Command) -> bool {
        self.mapped && matches!(command.value_use, ValueUse::Read | ValueUse::ReadAndExpire)
    }

    #[inline]
    pub fn builds(&self, command: &Command) -> bool {
        !self.fenced().is_empty() && command.value_use == ValueUse::BuildsOn
    }

    pub fn note_written(&self, cache: Option<&Rc<Cache>>) {
        if let Some((cache, writes)) = cache.zip(self.writes.as_ref()) {
            cache.note_written(writes.written.clone());
        }
    }

    pub async fn fence(&self, cache: Option<&Cache>) -> Result<(), Bytes> {
        match cache {
            Some(cache) if !self.fenced().is_empty() => cache.fence(self.slot, self.fenced()).await,
            _ => Ok(()),
        }
    }
}

fn changes_value(command: &Command, request: &Request) -> bool {
    match command.value_use {
        ValueUse::Read | ValueUse::ReadAndExpire => false,
        ValueUse::ExpireOnly => expires_at_once(command, request),
        ValueUse::BuildsOn | ValueUse::Other => true,
    }
}

/// Applications use `EXPIRE key 0` as a DEL, and so does Redis.
fn expires_at_once(command: &Command, request: &Request) -> bool {
    let now = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
    };
    let present = match &*command.name {
        "expireat" => now().as_secs() as i64,
        "pexpireat" => now().as_millis() as i64,
        _ => 0,
    };
    request.integer(2).is_some_and(|when| when <= present)
}
