//! Reloads a key that still has a value, under the same lease as any load.

use std::sync::LazyLock;
use std::time::Duration;

use sha1::{Digest, Sha1};
use tokio::time::{Instant, sleep_until};

use super::lease::{Lease, Stored};
use super::{Cache, side_key};
use crate::mapping::MappedKey;
use crate::metrics;
use crate::redis::Script;
use crate::resp::reply;

/// A changed row replaces the value only this long before it would expire. The value may be one
/// that the application wrote, and that has a right to its whole time.
const HANDOVER: Duration = Duration::from_millis(50);

/// KEYS: the key, its side key, its reprieve. ARGV: our lease, its milliseconds, the most
/// milliseconds that the value may have left (-1 for any, or none), and `stale_if_error`'s or 0.
///
/// Returns the value's digest, time left and end, or if there is nothing to do, that time alone. The
/// reprieve is granted before the load, which may outlast the value, and only once per value.
static BEGIN: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local left, limit = redis.call('PTTL', KEYS[1]), tonumber(ARGV[3])
        local reprieved = ARGV[4] ~= '0' and redis.call('GET', KEYS[3])
        local due = limit < 0 or (left >= 0 and left <= limit)
        if left == -2 or not (due or reprieved) then return left end
        local digest = redis.sha1hex(redis.call('GET', KEYS[1]))
        reprieved = reprieved == digest
        if not (due or reprieved) then return left end
        if not redis.call('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[2]) then return 0 end
        local time = redis.call('TIME')
        local ends = time[1] * 1000 + math.floor(time[2] / 1000) + left
        if ARGV[4] ~= '0' and not reprieved then
            ends = ends + ARGV[4]
            local longer = string.format('%d', left + ARGV[4])
            redis.call('PEXPIRE', KEYS[1], longer)
            redis.call('SET', KEYS[3], digest, 'PX', longer)
        end
        return {digest, reprieved and 0 or left, left < 0 and 'never' or string.format('%d', ends)}",
    )
});

/// KEYS: as above. ARGV: our lease, the digest and the end found, the new milliseconds or `keep`,
/// and the row unless it is absent. A value that got another end, or went before it or while we
/// were parked, has been changed.
static FINISH: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('GET', KEYS[2]) ~= ARGV[1] then return false end
        redis.call('DEL', KEYS[2], KEYS[3])
        local value, left, time = redis.call('GET', KEYS[1]), redis.call('PTTL', KEYS[1]), redis.call('TIME')
        if value and redis.sha1hex(value) ~= ARGV[2] then return false end
        if (left == -1) ~= (ARGV[3] == 'never') then return false end
        if left ~= -1 then
            local later = time[1] * 1000 + time[2] / 1000 + math.max(left, 0) - ARGV[3]
            if value and math.abs(later) > 100 then return false end
            if not value and (later < 0 or ARGV[1]:sub(1, 1) == 'P') then return false end
        end
        if not ARGV[5] then return redis.call('DEL', KEYS[1]) end
        if ARGV[4] ~= 'keep' then
            if value == ARGV[5] then return redis.call('PEXPIRE', KEYS[1], ARGV[4]) end
            return redis.call('SET', KEYS[1], ARGV[5], 'PX', ARGV[4])
        end
        if not value or value == ARGV[5] then return 0 end
        return redis.call('SET', KEYS[1], ARGV[5], 'KEEPTTL')",
    )
});

#[derive(Clone, Copy)]
pub(super) enum Occasion {
    /// If the value has no more than this left, it gets a new life.
    Expiring(Duration),
    /// The value is brought up to date and keeps its expiry.
    Scheduled,
}

pub(super) enum Refreshed {
    Done,
    /// The value has this long left.
    NotDue(Duration),
    /// There is no value, or none that may be touched, or something failed.
    NotNow,
}

impl Cache {
    pub(super) async fn refresh(&self, key: &MappedKey, occasion: Occasion) -> Refreshed {
        if !self.may_store(&key.mapping) {
            return Refreshed::NotNow;
        }
        let keeping = key.mapping.keeping();
        let mut lease = Lease::new(&self.redis, &key.key, self.shared.settings.lease);
        let reprieve_key = side_key::reprieve(&key.key, lease.slot);
        let (limit, reprieve) = match occasion {
            Occasion::Expiring(lead) => (
                millis(lead),
                millis(keeping.stale_if_error.unwrap_or_default()),
            ),
            // Under a mapping with a ttl, a value without one is the application's lasting data.
            Occasion::Scheduled if keeping.ttl.is_some() => (u64::MAX.to_string(), "0".into()),
            Occasion::Scheduled => ("-1".into(), "0".into()),
        };
        let run = async |script: &Script, lease: &Lease<'_>, args: &[&[u8]]| {
            let keys = [
                b"3",
                &key.key[..],
                &lease.side_key,
                &reprieve_key,
                lease.value.as_bytes(),
            ];
            script
                .run(&self.redis, lease.slot, &[&keys, args].concat())
                .await
        };

        let (began, term) = (Instant::now(), millis(lease.term));
        let found = run(
            &BEGIN,
            &lease,
            &[term.as_bytes(), limit.as_bytes(), reprieve.as_bytes()],
        )
        .await;
        let duration = |frame: &[u8]| {
            u64::try_from(reply::integer(frame)?)
                .ok()
                .map(Duration::from_millis)
        };
        let [digest, left, end] = &reply::elements(&found).collect::<Vec<_>>()[..] else {
            return duration(&found).map_or(Refreshed::NotNow, Refreshed::NotDue);
        };
        let [digest, end] = [digest, end].map(|frame| reply::text(frame).unwrap_or_default());
        let load = self.shared.loader().load_in_background(key.clone());
        let Ok(row) = Lease::hold_during(Some(&lease), load).await else {
            lease.release().await;
            return Refreshed::NotNow;
        };
        let is_same = row
            .as_ref()
            .is_some_and(|row| hex::encode(Sha1::digest(row)).as_bytes() == digest);
        if let (Occasion::Expiring(_), false, Some(left)) = (occasion, is_same, duration(left)) {
            lease.park(left).await;
            sleep_until(began + left.saturating_sub(HANDOVER)).await;
        }
        if self.shared.is_retired() {
            lease.release().await;
            return Refreshed::NotNow;
        }
        let ttl = keeping
            .value_ttl()
            .filter(|_| matches!(occasion, Occasion::Expiring(_)));
        let ttl = ttl.map_or("keep".into(), millis);
        let args: Vec<_> = [digest, end, ttl.as_bytes()]
            .into_iter()
            .chain(row.as_deref())
            .collect();
        match Stored::from(run(&FINISH, &lease, &args).await) {
            Stored::Yes => {
                key.mapping.metrics.add(&metrics::REFRESHES, 1);
                Refreshed::Done
            }
            Stored::Overtaken | Stored::Failed(_) => Refreshed::NotNow,
        }
    }
}

fn millis(duration: Duration) -> String {
    duration.as_millis().to_string()
}
