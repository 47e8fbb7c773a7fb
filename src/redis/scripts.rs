//! Lua scripts: Levee's own, and its memory of the clients'.
//!
//! Redis keeps scripts per node and does not replicate them. A client of Levee sees one server, so
//! Levee teaches them to each node that lacks them.

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{Pool, Redis};
use crate::resp::{Batch, reply};

/// The bytes of clients' scripts that are remembered. Past it, the least used are forgotten.
const REMEMBERED_BYTES: u64 = 64 << 20;
const EXPECTED_SCRIPTS: usize = 256;
const ENTRY_OVERHEAD: u64 = 128;

fn sha1(body: &[u8]) -> Vec<u8> {
    sha1_smol::Sha1::from(body).hexdigest().into_bytes()
}

fn load_command(body: &[u8]) -> Batch {
    Batch::command([b"SCRIPT", &b"LOAD"[..], body])
}

/// One of Levee's own scripts.
pub struct Script {
    body: &'static str,
    sha1: Vec<u8>,
}

impl Script {
    pub fn new(body: &'static str) -> Self {
        Self {
            body,
            sha1: sha1(body.as_bytes()),
        }
    }

    /// `args` start with the number of keys. TRYAGAIN is returned, not retried.
    pub async fn run(&self, pool: &Pool, slot: u16, args: &[&[u8]]) -> Bytes {
        let command =
            |name: &[u8], script: &[u8]| Batch::command([name, script].iter().chain(args));
        let reply = pool
            .call_unless_moving(slot, &command(b"EVALSHA", &self.sha1))
            .await;
        if !reply::has_code(&reply, "NOSCRIPT") {
            return reply;
        }
        Box::pin(pool.call_unless_moving(slot, &command(b"EVAL", self.body.as_bytes()))).await
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<Vec<u8>, Bytes> for BySize {
    fn weight(&self, _sha1: &Vec<u8>, body: &Bytes) -> u64 {
        body.len() as u64 + ENTRY_OVERHEAD
    }
}

pub(super) struct ScriptBodies(Cache<Vec<u8>, Bytes, BySize>);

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
        let sha1 = sha1(body);
        if self.scripts.0.get(&sha1).is_none() {
            self.scripts.0.insert(sha1, Bytes::copy_from_slice(body));
        }
    }

    pub fn forget_scripts(&self) {
        self.scripts.0.clear();
    }

    /// The command that loads the script with this digest, if Levee has seen it.
    pub fn script_loader(&self, sha1: &[u8]) -> Option<Batch> {
        let body = self.scripts.0.get(&sha1.to_ascii_lowercase())?;
        Some(load_command(&body))
    }
}
