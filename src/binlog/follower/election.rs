//! The lease that makes one proxy the follower.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use crate::binlog::context::{Context, token};
use crate::resp::{Batch, reply};

/// How long a dead follower holds everyone up, in milliseconds.
const LEASE: &[u8] = b"2000";
/// Both to renew the lease and to see whether it is free.
const ASK_EVERY: Duration = Duration::from_millis(200);

/// KEYS: the lease. ARGV: our token, milliseconds. A full Redis refuses SET, unless the script has
/// written already; and values must be deleted from a full Redis too.
const CLAIM: &str = "if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
    redis.call('PEXPIRE', KEYS[1], ARGV[2])
    redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
    return 1";

const RESIGN: &str = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
    return redis.call('PEXPIRE', KEYS[1], 0)";

pub(super) struct Election<'a> {
    context: &'a Context,
    token: String,
}

pub(super) struct Victory {
    pub after_another: bool,
}

impl<'a> Election<'a> {
    pub fn new(context: &'a Context) -> Self {
        let token = token();
        Self { context, token }
    }

    pub async fn win(&self) -> Victory {
        let mut after_another = false;
        loop {
            match self.ask(CLAIM).await {
                Ok(true) => return Victory { after_another },
                Ok(false) => after_another = true,
                Err(fault) => tracing::warn!("cannot elect a follower: {fault}"),
            }
            sleep(ASK_EVERY).await;
        }
    }

    /// Returns once another proxy has the lease. While its node is down nobody else can have it,
    /// so the follower carries on for the other nodes' sake.
    pub async fn hold(&self) {
        loop {
            sleep(ASK_EVERY).await;
            if let Ok(false) = self.ask(CLAIM).await {
                return;
            }
        }
    }

    pub async fn resign(&self) {
        self.ask(RESIGN).await.ok();
    }

    async fn ask(&self, script: &str) -> Result<bool> {
        let key = &self.context.lease;
        let token = self.token.as_bytes();
        let command = Batch::command([b"EVAL", script.as_bytes(), b"1", &key.name, token, LEASE]);
        Ok(reply::integer(&self.context.call(key, &command).await?) == Some(1))
    }
}
