//! Redis's verdict on each login, remembered so that Levee can answer a read without Redis.

mod verdict;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use dashmap::DashMap;
use futures_util::future::join_all;
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use tokio::time::timeout;

pub use self::verdict::{Read, Verdict};
use super::{Backend, Credentials, FAULT_CODE, Identity, Pool};
use crate::command::Slot;
use crate::resp::{Batch, reply};

const REVIEW_EVERY: Duration = Duration::from_millis(500);
/// While Redis is up, a verdict older than this is not acted on.
const CURRENT_FOR: Duration = Duration::from_secs(1);

pub struct Logins {
    /// How long a verdict on a password holds while Redis is down.
    memory: Duration,
    all: DashMap<Option<Credentials>, Arc<Login>>,
    /// Counts the ACL changes made through this proxy.
    epoch: AtomicU64,
    review_now: Notify,
}

/// Clients hold one for as long as they are logged in that way.
pub struct Login {
    /// How long it holds while Redis is down; `None` for ever.
    memory: Option<Duration>,
    last: RwLock<Option<Review>>,
}

#[derive(Clone)]
struct Review {
    verdict: Arc<Verdict>,
    /// The reply to ACL GETUSER, which shows passwords' hashes too: while it is the same, so is all else.
    rules: Bytes,
    at: Instant,
}

impl Login {
    fn last(&self) -> Option<Review> {
        self.last.read().clone()
    }

    fn set(&self, review: Option<Review>) {
        *self.last.write() = review;
    }

    fn within(&self, age: Option<Duration>, now: Instant) -> Option<Arc<Verdict>> {
        let last = self.last.read();
        let review = last
            .as_ref()
            .filter(|review| age.is_none_or(|age| now < review.at + age))?;
        Some(review.verdict.clone())
    }

    pub fn current(&self, now: Instant) -> Option<Arc<Verdict>> {
        self.within(Some(CURRENT_FOR), now)
    }

    /// For when Redis is down.
    pub fn remembered(&self) -> Option<Arc<Verdict>> {
        self.within(self.memory, Instant::now())
    }
}

impl Logins {
    pub fn new(memory: Duration) -> Self {
        Self {
            memory,
            all: DashMap::new(),
            epoch: AtomicU64::new(0),
            review_now: Notify::new(),
        }
    }

    /// Call it only for credentials that Redis has accepted, or for none.
    pub fn join(&self, credentials: &Option<Credentials>) -> Arc<Login> {
        let memory = credentials.as_ref().map(|_| self.memory);
        let new = || {
            self.review_now.notify_one();
            Arc::new(Login {
                memory,
                last: RwLock::default(),
            })
        };
        self.all
            .entry(credentials.clone())
            .or_insert_with(new)
            .clone()
    }

    pub fn remembers(&self, credentials: &Option<Credentials>) -> bool {
        self.all
            .get(credentials)
            .is_some_and(|login| login.remembered().is_some())
    }

    /// Call it after an ACL change.
    pub fn forget_all(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
        self.all.iter().for_each(|login| login.set(None));
        self.review_now.notify_one();
    }

    /// Keeps the verdicts current, for ever.
    pub async fn review(&self, backend: Rc<Backend>) {
        let _anonymous = self.join(&None);
        let mut last_used = HashMap::new();
        // A user may withhold the right on purpose, so one warning must do.
        let mut warned_of = None;
        loop {
            if backend.last_login_rule().is_none() {
                // So that there is an answer even if the first client comes during an outage.
                backend.needs_login().await.ok();
            }
            self.all.retain(|credentials, login| {
                let used = last_used
                    .entry(credentials.clone())
                    .or_insert_with(Instant::now);
                if Arc::strong_count(login) > 1 {
                    *used = Instant::now();
                }
                used.elapsed() < self.memory
            });
            last_used.retain(|credentials, _| self.all.contains_key(credentials));
            let logins: Vec<_> = self
                .all
                .iter()
                .map(|entry| (entry.key().clone(), entry.value().clone()))
                .collect();
            let outcomes = join_all(
                logins
                    .into_iter()
                    .map(|(credentials, login)| self.review_one(&backend, credentials, login)),
            )
            .await;
            let refusal = outcomes
                .into_iter()
                .filter_map(Result::err)
                .find(|error| !reply::has_code(error, FAULT_CODE));
            if let Some(error) =
                refusal.filter(|it| warned_of.replace(it.clone()).as_ref() != Some(it))
            {
                tracing::warn!(
                    "cannot read Redis's ACL, so nothing is served while Redis is down, or from the local cache: {}",
                    reply::string(&error)
                );
            }
            timeout(REVIEW_EVERY, self.review_now.notified()).await.ok();
        }
    }

    async fn review_one(
        &self,
        backend: &Backend,
        credentials: Option<Credentials>,
        login: Arc<Login>,
    ) -> Result<(), Bytes> {
        let (epoch, at) = (self.epoch.load(Ordering::SeqCst), Instant::now());
        let identity = Identity {
            credentials,
            ..Identity::default()
        };
        let getuser = Batch::command([b"ACL", &b"GETUSER"[..], &identity.user()]);
        let rules = Bytes::copy_from_slice(&backend.own.call(Slot::None, &getuser).await);
        if reply::is_error(&rules) {
            return Err(rules);
        }
        let verdict = match login.last().filter(|last| last.rules == rules) {
            Some(last) => Some(last.verdict),
            None => {
                login.set(None);
                probe(backend, identity, &rules).await.map(Arc::new)
            }
        };
        login.set(verdict.map(|verdict| Review { verdict, rules, at }));
        if self.epoch.load(Ordering::SeqCst) != epoch {
            login.set(None);
        }
        Ok(())
    }
}

/// Logs in afresh and tries each read. `None` if the login no longer works, or Redis went away.
async fn probe(backend: &Backend, identity: Identity, rules: &Bytes) -> Option<Verdict> {
    let has_flag = |name: &str| {
        reply::elements(&reply::field(rules, "flags")).any(|flag| reply::string(&flag) == name)
    };
    let password = identity
        .credentials
        .as_ref()
        .map(|login| hex::encode(Sha256::digest(&login.password)));
    let has_password = reply::elements(&reply::field(rules, "passwords"))
        .any(|hash| Some(reply::string(&hash)) == password);
    if !has_flag("on") || !(has_flag("nopass") || has_password) {
        return None;
    }
    let mut verdict = Verdict::of_keys(rules);
    let Some(key) = verdict.sample_key() else {
        return Some(verdict);
    };
    let pool = Pool::new(&backend.redis, identity);
    let link = &pool.link(&backend.own.route().ok()?.link(Slot::None).address);
    for read in Read::ALL {
        // Redis checks rights before slots and types, so any other reply is a yes.
        let answer = link
            .call(&Batch::command([read.name().as_bytes(), &key]))
            .await;
        if [FAULT_CODE, "NOAUTH", "WRONGPASS"]
            .iter()
            .any(|code| reply::has_code(&answer, code))
        {
            return None;
        }
        verdict.commands[read as usize] = !["NOPERM", "ERR"]
            .iter()
            .any(|code| reply::has_code(&answer, code));
    }
    Some(verdict)
}
