//! Lua scripts: Levee's own, and its memory of the clients'.
//!
//! Redis keeps scripts per node and does not replicate them. A client of Levee sees one server, so
//! Levee teaches them to each node that lacks them.

use bytes::Bytes;
use hex::FromHex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha1::{Digest, Sha1};

use super::{Pool, Redis};
use crate::resp::{Batch, reply};

/// The bytes of clients' scripts that are remembered. Past it, the least used are forgotten.
const REMEMBERED_BYTES: u64 = 64 << 20;
const EXPECTED_SCRIPTS: usize = 256;
const ENTRY_OVERHEAD: u64 = 128;

type Fingerprint = [u8; 20];

fn load_command(body: &[u8]) -> Batch {
    Batch::command([b"SCRIPT", &b"LOAD"[..], body])
}

/// One of Levee's own scripts.
pub struct Script {
    body: &'static str,
    sha1: String,
}

impl Script {
    pub fn new(body: &'static str) -> Self {
        Self {
            body,
            sha1: hex::encode(Sha1::digest(body)),
        }
    }

    /// `args` start with the number of keys. TRYAGAIN is returned, not retried.
    pub async fn run(&self, pool: &Pool, slot: u16, args: &[&[u8]]) -> Bytes {
        let command =
            |name: &[u8], script: &[u8]| Batch::command([name, script].iter().chain(args));
        let reply = pool
            .call_unless_moving(slot, &command(b"EVALSHA", self.sha1.as_bytes()))
            .await;
        if !reply::has_code(&reply, "NOSCRIPT") {
            return reply;
        }
        Box::pin(pool.call_unless_moving(slot, &command(b"EVAL", self.body.as_bytes()))).await
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<Fingerprint, Bytes> for BySize {
    fn weight(&self, _sha1: &Fingerprint, body: &Bytes) -> u64 {
        body.len() as u64 + ENTRY_OVERHEAD
    }
}

pub(super) struct ScriptBodies(Cache<Fingerprint, Bytes, BySize>);

impl Default for ScriptBodies {
    fn default() -> Self {
        Self(Cache::with_weighter(
            EXPECTED_SCRIPTS,
            REMEMBERED_BYTES,
            BySize,
        ))
    }
}

impl ScriptBodies {
    pub fn load_commands(&self) -> impl Iterator<Item = Batch> {
        self.0.iter().map(|(_, body)| load_command(&body))
    }
}

impl Redis {
    /// Call it only once Redis has taken the script from this user.
    pub fn remember_script(&self, body: &[u8]) {
        let sha1: Fingerprint = Sha1::digest(body).into();
        if self.scripts.0.get(&sha1).is_none() {
            self.scripts.0.insert(sha1, Bytes::copy_from_slice(body));
        }
    }

    pub fn forget_scripts(&self) {
        self.scripts.0.clear();
    }

    /// The command that loads the script with this digest, if Levee has seen it.
    pub fn script_loader(&self, sha1: &[u8]) -> Option<Batch> {
        let body = self.scripts.0.get(&Fingerprint::from_hex(sha1).ok()?)?;
        Some(load_command(&body))
    }
}
