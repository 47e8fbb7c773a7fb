//! Works out what a transaction needs before and after it runs.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use crate::client::commands::may_set_config;
use crate::client::read_through::Footprint;
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::{Local, Role, Slot};
use crate::resp::Request;

/// How one command takes part.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// Redis runs it, and its reply stands.
    Native,
    /// As `Native`, but each nil is a miss.
    Read,
    /// As `Native`, but the reply is edited as it would be outside a transaction.
    Polished(Local),
    /// Redis runs it for the later commands' sake, and Levee again to take note.
    Repeated,
    /// Levee runs it once the block has run.
    Deferred,
}

pub(super) struct Plan {
    pub footprint: Footprint,
    pub parts: Vec<Part>,
    /// Nothing in it could harm a shared link, even if Redis refused the MULTI.
    pub is_plain: bool,
    /// Mapped keys that are read before anything in the transaction writes them.
    pub reads: Vec<Bytes>,
    /// Likewise, those that are built on.
    pub builds: Vec<Bytes>,
    /// For each mapped key that it writes, the place of the first command to do so.
    pub first_writes: HashMap<Bytes, usize>,
    /// The digests of its EVALSHAs on a Cluster. A node can't be taught a script once the block runs.
    pub scripts: HashSet<Bytes>,
}

impl Plan {
    pub fn new<'a>(
        session: &Session,
        upstream: &Upstream,
        requests: impl Iterator<Item = &'a Request>,
    ) -> Self {
        let mut plan = Self {
            footprint: Footprint::unmapped(Slot::None),
            parts: Vec::new(),
            is_plain: true,
            reads: Vec::new(),
            builds: Vec::new(),
            first_writes: HashMap::new(),
            scripts: HashSet::new(),
        };
        let mut cache = upstream.cache.clone();
        let mut spans_cluster = false;
        for request in requests {
            let Some(command) = upstream.commands().find(request) else {
                plan.is_plain = false;
                plan.parts.push(Part::Native);
                continue;
            };
            let footprint = Footprint::of(cache.as_deref(), command, request);
            let keys = command
                .keys(request)
                .map(|key| request.shared_arg(key.index));
            let untouched = keys.filter(|key| !plan.first_writes.contains_key(key));
            if let Some(cache) = cache.as_ref().filter(|_| footprint.loads(command)) {
                plan.reads
                    .extend(untouched.filter(|key| cache.mappings().may_match(key)));
            } else if footprint.builds(command) {
                plan.builds.extend(untouched);
            }
            for key in footprint.fenced() {
                plan.first_writes
                    .entry(key.clone())
                    .or_insert(plan.parts.len());
            }
            if command.role == Role::Local(Local::Select) {
                let database = request
                    .integer(1)
                    .and_then(|index| u32::try_from(index).ok());
                cache = database.map_or(cache, |database| session.cache_in(database));
            }
            if command.role == Role::EvalSha && upstream.route.is_cluster() {
                plan.scripts.insert(request.shared_arg(1));
            }
            let needs_all_nodes = upstream.route.is_cluster()
                && matches!(
                    command.role,
                    Role::Broadcast(..)
                        | Role::Local(
                            Local::Scan | Local::Keys | Local::RandomKey | Local::ScriptFlush
                        )
                );
            spans_cluster |= needs_all_nodes;
            plan.parts.push(match command.role {
                _ if needs_all_nodes => Part::Deferred,
                _ if footprint.loads(command) => Part::Read,
                Role::Local(Local::ConfigSet) if may_set_config(session, request) => Part::Repeated,
                Role::Local(local) => local_part(local, upstream),
                _ => Part::Native,
            });
            plan.is_plain &= matches!(
                command.role,
                Role::Data | Role::Split(_) | Role::Eval | Role::EvalSha | Role::Local(Local::Ping)
            );
            plan.footprint.add(footprint);
        }
        if spans_cluster && plan.footprint.slot != Slot::None {
            plan.footprint.slot = Slot::Several;
        }
        plan
    }

    pub fn needs_loads(&self) -> bool {
        !self.builds.is_empty() || !self.scripts.is_empty() || self.parts.contains(&Part::Read)
    }
}

fn local_part(local: Local, upstream: &Upstream) -> Part {
    match local {
        Local::Ping | Local::Wait | Local::Unwatch | Local::Monitor => Part::Native,
        Local::Scan | Local::Keys | Local::RandomKey | Local::Role => Part::Polished(local),
        Local::Info if !upstream.route.is_cluster() => Part::Polished(local),
        Local::Select | Local::ScriptLoad => Part::Repeated,
        _ => Part::Deferred,
    }
}
