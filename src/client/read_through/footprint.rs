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
            fenced: Vec::new(),
            written: Vec::new(),
        }
    }

    #[inline]
    pub fn of(cache: Option<&Cache>, command: &Command, request: &Request) -> Self {
        let mut footprint = Self::unmapped(Slot::None);
        let mut visit = |key: Key| {
            let name = request.arg(key.index);
            if footprint.slot != Slot::Several {
                footprint.slot = footprint.slot.and(Slot::of(name));
            }
            let Some(mappings) = cache
                .map(Cache::mappings)
                .filter(|mappings| mappings.may_match(name))
            else {
                return;
            };
            if key.written && cache.is_some_and(Cache::minds_writes) {
                let name = request.shared_arg(key.index);
                // A change of expiry voids a local copy, but does not end a guard's lease.
                if changes_value(command, request) || mappings.guard(&name).is_none() {
                    footprint.mapped = true;
                    footprint.written.push(name);
                }
            }
            // A read is validated only if it misses, so that a hit costs next to nothing.
            if key.written && changes_value(command, request) {
                let name = request.shared_arg(key.index);
                if matches!(mappings.resolve(&name), Resolution::Outside) {
                    return;
                }
                footprint.fenced.push(name);
            }
            footprint.mapped = true;
            footprint.strict |= footprint.loads(command) && mappings.may_be_strict(name);
        };
        match command.only_key {
            Some(key) => visit(key),
            None => command.keys(request).for_each(visit),
        }
        footprint
    }

    pub fn add(&mut self, other: Self) {
        self.slot = self.slot.and(other.slot);
        self.mapped |= other.mapped;
        self.strict |= other.strict;
        self.fenced.extend(other.fenced);
        self.written.extend(other.written);
    }

    #[inline]
    pub fn loads(&self, command: &Command) -> bool {
        self.mapped && matches!(command.value_use, ValueUse::Read | ValueUse::ReadAndExpire)
    }

    #[inline]
    pub fn builds(&self, command: &Command) -> bool {
        !self.fenced.is_empty() && command.value_use == ValueUse::BuildsOn
    }

    pub fn note_written(&self, cache: Option<&Rc<Cache>>) {
        cache.inspect(|cache| cache.note_written(self.written.clone()));
    }

    pub async fn fence(&self, cache: Option<&Cache>) -> Result<(), Bytes> {
        match cache {
            Some(cache) if !self.fenced.is_empty() => cache.fence(self.slot, &self.fenced).await,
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
