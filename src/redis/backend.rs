//! One worker's side of Redis.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{OptionFuture, select_ok};
use rustc_hash::FxHashMap;
use tokio::time::{Instant, sleep};

use super::{Identity, Link, Pool, Redis};
use crate::command::Slot;
use crate::resp::{Batch, reply};

const TIDY_EVERY: Duration = Duration::from_secs(1);
/// A pool outlives its last client this long, for applications that connect once per request.
const POOL_LINGER: Duration = Duration::from_secs(30);
/// How long a slot counts as moving after a redirect.
const SLOT_SETTLES_AFTER: Duration = Duration::from_secs(1);
/// How long one node has to say whether it wants a login, before this many others are asked too.
const HEAD_START: Duration = Duration::from_millis(20);
const SECOND_OPINIONS: usize = 2;
/// A user without a password can log in under any number of them.
const MOST_IDLE_POOLS: usize = 64;

pub struct Backend {
    pub redis: Redis,
    /// For Levee's own work, as the user in the URL. No client shares it, so none can delay it.
    pub own: Rc<Pool>,
    /// For asking whether Redis wants a login.
    doorbell: Pool,
    /// With the time when each was last seen in use.
    pools: RefCell<HashMap<Identity, (Rc<Pool>, Instant)>>,
    moving_slots: RefCell<FxHashMap<u16, Instant>>,
}

impl Backend {
    /// Call it on the thread that will use it, where local tasks can be spawned.
    pub fn new(redis: Redis) -> Rc<Self> {
        let backend = Rc::new(Self {
            own: Pool::new(&redis, redis.identity.clone()).into(),
            doorbell: Pool::new(&redis, Identity::default()),
            pools: RefCell::default(),
            moving_slots: RefCell::default(),
            redis,
        });
        tokio::task::spawn_local(tidy(Rc::downgrade(&backend)));
        backend
    }

    /// The pool for `identity`. A new one is shared only after [`Self::keep`], so that refused
    /// logins leave nothing behind.
    pub fn pool(&self, identity: &Identity) -> Rc<Pool> {
        match self.pools.borrow().get(identity) {
            Some((pool, _)) => pool.clone(),
            None => Pool::new(&self.redis, identity.clone()).into(),
        }
    }

    /// Returns the shared pool for `pool`'s identity: this one, unless another came first.
    pub fn keep(&self, pool: Rc<Pool>) -> Rc<Pool> {
        let mut pools = self.pools.borrow_mut();
        if !pools.contains_key(pool.identity()) {
            let idle = || {
                pools
                    .values()
                    .filter(|(pool, _)| Rc::strong_count(pool) == 1)
            };
            let oldest = idle()
                .min_by_key(|(_, used)| *used)
                .filter(|_| idle().count() >= MOST_IDLE_POOLS);
            if let Some(identity) = oldest.map(|(pool, _)| pool.identity().clone()) {
                pools.remove(&identity);
            }
        }
        let (kept, used) = pools
            .entry(pool.identity().clone())
            .or_insert((pool, Instant::now()));
        *used = Instant::now();
        kept.clone()
    }

    /// Whether a new connection to Redis would have to log in. Shared connections can't tell: they
    /// stay logged in when a password is set.
    pub async fn needs_login(&self) -> Result<bool, Bytes> {
        let knock = Batch::join([
            Batch::command(["RESET"]).bytes,
            Batch::command(["HELLO"]).bytes,
        ]);
        let route = self.doorbell.route()?;
        let first = route.link(Slot::None);
        let others = route
            .links
            .iter()
            .filter(|link| link.address != first.address);
        let ask = async |link: &Link, delay: Option<Duration>| {
            OptionFuture::from(delay.map(sleep)).await;
            match reply::last(link.call(&knock).await) {
                refusal if reply::has_code(&refusal, "NOAUTH") => Ok(true),
                error if reply::is_error(&error) => Err(error),
                _ => Ok(false),
            }
        };
        let later = others
            .take(SECOND_OPINIONS)
            .map(|link| ask(link, Some(HEAD_START)));
        match select_ok([ask(first, None)].into_iter().chain(later).map(Box::pin)).await {
            Ok((needed, _)) => {
                self.redis.needs_login.send_replace(Some(needed));
                Ok(needed)
            }
            // Only a refusal is safe to repeat from memory.
            Err(_) if self.last_login_rule() == Some(true) => Ok(true),
            Err(fault) => Err(fault),
        }
    }

    pub(super) fn last_login_rule(&self) -> Option<bool> {
        *self.redis.needs_login.borrow()
    }

    pub fn note_redirect(&self, slot: Slot) {
        if let Slot::One(slot) = slot {
            self.moving_slots.borrow_mut().insert(slot, Instant::now());
        }
    }

    /// Whether a request for `slot` was redirected just now.
    #[inline]
    pub fn is_moving(&self, slot: Slot) -> bool {
        let moving = self.moving_slots.borrow();
        !moving.is_empty() && matches!(slot, Slot::One(slot) if moving.contains_key(&slot))
    }
}

async fn tidy(backend: Weak<Backend>) {
    loop {
        sleep(TIDY_EVERY).await;
        let Some(backend) = backend.upgrade() else {
            return;
        };
        let now = Instant::now();
        backend
            .moving_slots
            .borrow_mut()
            .retain(|_, since| now - *since < SLOT_SETTLES_AFTER);
        backend.pools.borrow_mut().retain(|_, (pool, used)| {
            if Rc::strong_count(pool) > 1 {
                *used = now;
            }
            now - *used < POOL_LINGER
        });
    }
}
