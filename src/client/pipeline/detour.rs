//! Sends again, in order, the commands that Redis declined to run.

use bytes::Bytes;

use super::entry::{Entry, Hold, Stage};
use super::{Pipeline, sequel};
use crate::client::upstream::Upstream;
use crate::redis::Redirect;
use crate::resp::{Frame, reply};

impl Pipeline {
    /// Looks at a reply that may hold an error.
    pub(super) fn inspect(&mut self, index: usize, reply: Frame) {
        let (upstream, entry) = (self.current(), &self.entries[index]);
        let redirected =
            upstream.route.is_cluster() && Redirect::find(&reply, entry.slot).is_some();
        if redirected {
            upstream.backend.note_redirect(entry.slot);
        } else if ["CLUSTERDOWN", "READONLY"]
            .iter()
            .any(|code| reply::has_code(&reply, code))
        {
            upstream.backend.redis.doubt_topology();
        }
        let teachable = entry
            .sequel
            .script_loader(upstream, &entry.batch, &reply)
            .is_some();
        if !redirected && !teachable {
            return self.proceed(index, reply);
        }
        let entry = &mut self.entries[index];
        self.loads -= usize::from(entry.hold == Hold::Load);
        self.exclusives += usize::from(entry.hold != Hold::Exclusive);
        self.bounced += 1;
        (entry.hold, entry.stage, entry.reply) = (Hold::Exclusive, Stage::Bounced, reply);
    }

    /// In each slot, one bounced entry at a time, once the fate of the later ones is known.
    pub(super) fn start_detours(&mut self) {
        for index in 0..self.released {
            let entry = &self.entries[index];
            if entry.stage != Stage::Bounced || self.must_wait(index) {
                continue;
            }
            let later = self.entries.range(
                (index + 1 + usize::from(entry.siblings.1)).min(self.released)..self.released,
            );
            let mut later = later.filter(|later| later.slot.overlaps(entry.slot));
            if later.clone().any(|later| later.stage == Stage::Sent) {
                continue;
            }
            let upstream = self.current();
            let overtaken = later.any(|later| {
                later.stage != Stage::Bounced && order_matters(upstream, entry, later)
            });
            let reply = entry.reply.clone();
            if !overtaken {
                let task = sequel::resend(upstream.clone(), entry.job());
                self.start_task(index, Stage::Working, task);
            } else if Redirect::find(&reply, entry.slot).is_some() {
                // Running it now would reorder it. Not running it, and saying so, does not.
                self.finish(index, entry.failure(&Redirect::gave_up()));
            } else {
                self.finish(index, reply);
            }
            self.bounced -= 1;
        }
    }
}

/// Whether the two share a key that either writes.
fn order_matters(upstream: &Upstream, a: &Entry, b: &Entry) -> bool {
    let keys = |entry: &Entry| {
        let mut keys = Vec::new();
        for request in entry.batch.requests() {
            let found = upstream
                .commands()
                .find(&request)
                .into_iter()
                .flat_map(|command| command.keys(&request));
            keys.extend(found.map(|key| (request.shared_arg(key.index), key.written)));
        }
        keys.sort();
        keys
    };
    let (a, b) = (keys(a), keys(b));
    let has = |key: &Bytes, written| b.binary_search(&(key.clone(), written)).is_ok();
    a.iter()
        .any(|(key, written)| has(key, true) || (*written && has(key, false)))
}
