//! The side key's protocol. It holds one of these, always with an expiry:
//!
//! - `L<token>`: a load is running, and only its token may store the row;
//! - `P<token>`: a refresh has its row and waits to store it. A reader who misses may take over;
//! - `N`: the row is absent;
//! - `F<token><error>`: that load failed. Only those who waited for it take the error.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::sleep;

use super::side_key;
use crate::command::Slot;
use crate::redis::{FAULT_CODE, Pool, Script};
use crate::resp::{Batch, encode, reply};

pub(super) const NULL_MARKER: &[u8] = b"N";
/// `L` and 32 hex digits.
const LEASE_LENGTH: usize = 33;
/// Room for all but the keys in the commands of a claim.
const CLAIM_FRAMING: usize = 128;
/// Two renewals in a row can be late before the lease lapses.
const RENEWALS_PER_TERM: u32 = 4;

/// The pause before asking again about another's lease. It adds an eighth to the wait at most.
pub(super) fn poll_pause(waited: Duration) -> Duration {
    (waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(20))
}

/// KEYS: the key, its side key. ARGV: our lease, its milliseconds, the lease that we waited for.
static ACQUIRE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local found = redis.call('EXISTS', KEYS[1], KEYS[2])
        if found > 0 then
            local side = redis.call('GET', KEYS[2])
            if found == 2 or not side then return redis.call('MGET', KEYS[1])[1] end
            local kind = side:sub(1, 1)
            if kind == 'L' or kind == 'N' or (kind == 'F' and side:sub(2, 33) == ARGV[3]:sub(2)) then
                return redis.status_reply(side)
            end
        end
        redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
        return 1",
    )
});

/// KEYS: the key, its side key. ARGV: our lease, the row, its milliseconds or 0 for ever.
/// The lease goes even if Redis refuses the row, so that nobody waits for it in vain.
static FILL: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('GET', KEYS[2]) ~= ARGV[1] then return false end
        local stored = ARGV[3] == '0' and redis.pcall('SET', KEYS[1], ARGV[2], 'NX')
            or ARGV[3] ~= '0' and redis.pcall('SET', KEYS[1], ARGV[2], 'NX', 'PX', ARGV[3])
        redis.call('DEL', KEYS[2])
        return stored",
    )
});

/// KEYS: the side key. ARGV: our lease, what replaces it, for how many milliseconds.
static REPLACE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return false end
        if ARGV[3] == '0' then return redis.call('DEL', KEYS[1]) end
        local stored = redis.pcall('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
        if stored.err then redis.call('DEL', KEYS[1]) end
        return stored",
    )
});

/// What a side key holds.
pub(super) enum Note<'a> {
    Lease,
    NullMarker,
    Failure(&'a [u8]),
}

impl<'a> Note<'a> {
    pub fn read(content: &'a [u8]) -> Self {
        match content {
            NULL_MARKER => Self::NullMarker,
            [b'F', ..] => Self::Failure(content.get(LEASE_LENGTH..).unwrap_or_default()),
            _ => Self::Lease,
        }
    }
}

/// What Redis says to a flight that wants the lease.
pub(super) enum Claim {
    Granted,
    /// The key has been filled since the miss; this is the reply to GET.
    Filled(Bytes),
    /// The key holds something that is no string, which MGET reports as nil.
    Occupied,
    NullMarker,
    HeldBy(Bytes),
    /// The load that we waited for ended in this error reply.
    HolderFailed(Bytes),
    /// Redis is down, full or read-only, or the slot is migrating.
    Unavailable(Bytes),
}

/// How an attempt to store something ended.
pub(super) enum Stored {
    Yes,
    /// The lease was gone, or the key had been written.
    Overtaken,
    Failed(Bytes),
}

/// One load's claim on a key, whether granted yet or not.
pub(super) struct Lease<'a> {
    redis: &'a Pool,
    key: &'a [u8],
    pub slot: u16,
    pub side_key: Vec<u8>,
    pub value: String,
    pub term: Duration,
}

impl<'a> Lease<'a> {
    pub fn new(redis: &'a Pool, key: &'a [u8], term: Duration) -> Self {
        static PROCESS: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let token = u128::from(*PROCESS) << 64 | u128::from(SERIAL.fetch_add(1, Ordering::Relaxed));
        let value = format!("L{token:032x}");
        let slot = Slot::number(key);
        Self {
            redis,
            key,
            slot,
            side_key: side_key::of(key, slot),
            value,
            term,
        }
    }

    /// `awaited` is the lease from the last [`Claim::HeldBy`], or empty.
    pub async fn claim(&self, awaited: &[u8]) -> Claim {
        let mut digits = itoa::Buffer::new();
        let term = digits.format(self.term.as_millis()).as_bytes();
        if awaited.is_empty()
            && let Some(claim) = self.claim_untouched(term).await
        {
            return claim;
        }
        let args = [
            b"2",
            self.key,
            &self.side_key,
            self.value.as_bytes(),
            term,
            awaited,
        ];
        let answer = ACQUIRE.run(self.redis, self.slot, &args).await;
        match (answer[0], reply::text(&answer)) {
            (b':', _) => Claim::Granted,
            (b'$', Some(_)) => Claim::Filled(answer),
            (b'$', None) => Claim::Occupied,
            (b'+', Some(content)) => match Note::read(content) {
                Note::NullMarker => Claim::NullMarker,
                Note::Failure(error) => {
                    Claim::HolderFailed(encode::error(String::from_utf8_lossy(error)))
                }
                Note::Lease => Claim::HeldBy(answer.slice_ref(content)),
            },
            _ => Claim::Unavailable(answer),
        }
    }

    /// Takes the lease on a key that nobody else is about, at half of what the script costs Redis.
    /// Every other case, a redirect too, is left to the script.
    async fn claim_untouched(&self, term: &[u8]) -> Option<Claim> {
        let mut frames = Vec::with_capacity(2 * self.side_key.len() + CLAIM_FRAMING);
        let lease = self.value.as_bytes();
        encode::put_strings(
            &mut frames,
            &[b"SET", &self.side_key[..], lease, b"NX", b"PX", term],
        );
        // Second, so that it sees the row of a load that ended just before.
        encode::put_strings(&mut frames, &[b"EXISTS", self.key]);
        let batch = Batch {
            bytes: frames.into(),
            replies: 2,
        };
        let route = self.redis.route().ok()?;
        let replies = route.link(Slot::One(self.slot)).call(&batch).await;
        match replies.strip_prefix(&encode::OK[..]) {
            Some(b":0\r\n") => return Some(Claim::Granted),
            Some(_) => Box::pin(self.release()).await,
            None if reply::has_code(&replies, FAULT_CODE) => {
                return Some(Claim::Unavailable(reply::last(replies)));
            }
            None => {}
        }
        None
    }

    /// Keeps renewing `lease`, if there is one, until `work` ends.
    pub async fn hold_during<T>(lease: Option<&Self>, work: impl Future<Output = T>) -> T {
        let renewals = async {
            while let Some(lease) = lease {
                sleep(lease.term / RENEWALS_PER_TERM).await;
                let renewal = Box::pin(lease.replace(lease.value.as_bytes(), lease.term));
                if matches!(renewal.await, Stored::Overtaken) {
                    break;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            result = work => result,
            never = renewals => never,
        }
    }

    /// Keeps the right to store for `time` more, but lets a reader who misses take it away.
    pub async fn park(&mut self, time: Duration) {
        let parked = self.value.replacen('L', "P", 1);
        self.replace(parked.as_bytes(), time + self.term).await;
        self.value = parked;
    }

    pub async fn release(&self) {
        self.replace(b"", Duration::ZERO).await;
    }

    pub async fn fill(&self, row: &[u8], ttl: Option<Duration>) -> Stored {
        let mut digits = itoa::Buffer::new();
        let ttl = digits
            .format(ttl.unwrap_or_default().as_millis())
            .as_bytes();
        let args = [
            b"2",
            self.key,
            &self.side_key,
            self.value.as_bytes(),
            row,
            ttl,
        ];
        Stored::from(FILL.run(self.redis, self.slot, &args).await)
    }

    /// With a zero `ttl`, only releases the lease.
    pub async fn mark_absent(&self, ttl: Duration) -> Stored {
        self.replace(NULL_MARKER, ttl).await
    }

    /// Releases the lease and tells other proxies' waiters, so that they don't all retry.
    pub async fn fail(&self, error: &[u8]) {
        let token = &self.value.as_bytes()[1..];
        let note = [b"F", token, reply::text(error).unwrap_or_default()].concat();
        self.replace(&note, self.term).await;
    }

    async fn replace(&self, content: &[u8], ttl: Duration) -> Stored {
        let mut digits = itoa::Buffer::new();
        let ttl = digits.format(ttl.as_millis()).as_bytes();
        let args = [
            b"1",
            &self.side_key[..],
            self.value.as_bytes(),
            content,
            ttl,
        ];
        Stored::from(REPLACE.run(self.redis, self.slot, &args).await)
    }
}

impl From<Bytes> for Stored {
    fn from(answer: Bytes) -> Self {
        if reply::is_error(&answer) {
            Self::Failed(answer)
        } else if reply::is_null(&answer) {
            Self::Overtaken
        } else {
            Self::Yes
        }
    }
}
