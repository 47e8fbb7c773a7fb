//! The commands that change a client's identity.

use std::mem;
use std::rc::Rc;

use bytes::Bytes;

use super::{Outcome, borrowed, checked, client};
use crate::client::peer::Details;
use crate::client::session::{Gate, Session, State};
use crate::client::upstream::Upstream;
use crate::command::Slot;
use crate::redis::{Credentials, FAULT_CODE, Identity, Pool};
use crate::resp::{Batch, Protocol, Request, encode, reply};

const NOAUTH: Bytes = Bytes::from_static(b"-NOAUTH Authentication required.\r\n");
const DENIED: &str = "DENIED Levee is in protected mode: Redis needs no password, so only clients on \
    loopback are served. Give Redis's default user a password, or set protected_mode = false under [clients].";

/// Returns the parting words for a client that is turned away.
pub(super) async fn check_gate(session: &mut Session) -> Bytes {
    let backend = &session.worker.backend;
    let verdict = backend.needs_login().await;
    if session.worker.settings.protected_mode && session.peer.is_remote() && verdict != Ok(true) {
        session.closing = true;
        return verdict.err().unwrap_or_else(|| encode::error(DENIED));
    }
    session.state.gate = match verdict {
        Ok(false) => Gate::Open,
        Ok(true) => Gate::Closed(NOAUTH),
        Err(fault) => Gate::Unanswered(fault),
    };
    Bytes::new()
}

/// Takes on `identity` if `proof` succeeds on a link that already has it.
pub(super) async fn switch(session: &mut Session, identity: Identity, proof: &Batch) -> Outcome {
    let pool = session.worker.backend.pool(&identity);
    let logs_in = |request: Request| request.is(0, "auth") || request.is(2, "auth");
    let outcome = if proof.requests().any(logs_in) {
        log_in(&pool, proof).await
    } else {
        checked(pool.call(Slot::None, proof).await)
    };
    let reply = match outcome {
        Err(fault) if reply::has_code(&fault, FAULT_CODE) && is_remembered(session, &identity) => {
            encode::OK
        }
        outcome => outcome?,
    };
    if identity != *session.identity() {
        session.adopt(pool);
    }
    Ok(reply)
}

/// Redis 8 sends no reply to a failed login while it has other replies to write. On a shared link,
/// that would hand every later reply to the wrong client.
async fn log_in(pool: &Rc<Pool>, proof: &Batch) -> Outcome {
    let loan = pool.borrow(&pool.route()?.link(Slot::None).address);
    let reply = checked(loan.call(proof).await)?;
    loan.give_back();
    Ok(reply)
}

/// Whether a client may take on `identity` while Redis is down, in order to read mapped keys.
fn is_remembered(session: &Session, identity: &Identity) -> bool {
    let is_plain = (identity.database == session.identity().database
        || session.cache_in(identity.database).is_some())
        && !identity.no_touch;
    let cache = session
        .worker
        .cache
        .as_ref()
        .filter(|cache| is_plain && cache.reads_through_outages());
    cache.is_some_and(|cache| cache.logins().remembers(&identity.credentials))
}

pub(super) async fn auth(session: &mut Session, upstream: &Upstream, request: &Request) -> Outcome {
    let credentials = match request.count() {
        2 => Credentials {
            user: None,
            password: request.owned_arg(1),
        },
        3 => login_at(request, 1),
        _ => return Err(borrowed::isolated(session, upstream, request).await),
    };
    let identity = Identity {
        credentials: Some(credentials),
        ..session.identity().clone()
    };
    let reply = switch(session, identity, &request.into()).await?;
    session.state.gate = Gate::Open;
    Ok(reply)
}

fn login_at(request: &Request, index: usize) -> Credentials {
    Credentials {
        user: Some(request.owned_arg(index)),
        password: request.owned_arg(index + 1),
    }
}

/// HELLO's arguments.
#[derive(Default)]
struct Greeting {
    protocol: Option<Protocol>,
    credentials: Option<Credentials>,
    name: Option<Bytes>,
}

impl Greeting {
    fn parse(request: &Request) -> Option<Self> {
        let protocol = match request.integer(1) {
            _ if request.count() == 1 => None,
            Some(2) => Some(Protocol::Resp2),
            Some(3) => Some(Protocol::Resp3),
            _ => return None,
        };
        let mut greeting = Self {
            protocol,
            ..Self::default()
        };
        let mut at = 2;
        while at < request.count() {
            if request.is(at, "AUTH") && at + 2 < request.count() {
                greeting.credentials = Some(login_at(request, at + 1));
                at += 3;
            } else if request.is(at, "SETNAME") && at + 1 < request.count() {
                greeting.name = Some(client::valid_name(request.owned_arg(at + 1))?);
                at += 2;
            } else {
                return None;
            }
        }
        Some(greeting)
    }
}

pub(super) async fn hello(
    session: &mut Session,
    upstream: &Upstream,
    request: &Request,
) -> Outcome {
    let may_enter = |greeting: &Greeting| {
        greeting.credentials.is_some()
            || matches!(session.state.gate, Gate::Open | Gate::Unanswered(_))
    };
    let Some(greeting) = Greeting::parse(request).filter(may_enter) else {
        return Err(borrowed::isolated(session, upstream, request).await);
    };
    let mut identity = session.identity().clone();
    identity.protocol = greeting.protocol.unwrap_or(identity.protocol);
    let mut proof = vec![
        Bytes::from("HELLO"),
        (identity.protocol as u8).to_string().into(),
    ];
    let logs_in = greeting.credentials.is_some();
    if let Some(login) = greeting.credentials {
        proof.extend([
            "AUTH".into(),
            login.user.clone().unwrap_or_default(),
            login.password.clone(),
        ]);
        identity.credentials = Some(login);
    }
    let description = switch(session, identity, &Batch::command(proof)).await?;
    if logs_in {
        session.state.gate = Gate::Open;
    }
    if let Some(name) = greeting.name {
        session.peer.details().name = name;
    }
    let is_remembered = description == encode::OK;
    let description = if is_remembered {
        upstream.route.topology.hello.clone()
    } else {
        description
    };
    let fields = reply::pairs(&description).map(|(key, value)| match reply::string(&key) {
        key if key == "id" => (key, encode::integer(session.peer.id)),
        key if key == "proto" => (key, encode::integer(session.protocol() as u8)),
        key if key == "modules" && is_remembered => (key, encode::EMPTY_ARRAY),
        key => (key, value),
    });
    Ok(session.protocol().map(fields))
}

pub(super) async fn select(
    session: &mut Session,
    upstream: &Upstream,
    request: &Request,
) -> Outcome {
    let Some(database) = request
        .integer(1)
        .and_then(|index| u32::try_from(index).ok())
    else {
        return Err(borrowed::isolated(session, upstream, request).await);
    };
    let identity = Identity {
        database,
        ..session.identity().clone()
    };
    switch(session, identity, &request.into()).await
}

pub(super) fn reset(session: &mut Session) -> Bytes {
    session.state = State::default();
    let mut details = session.peer.details();
    let old = mem::take(&mut *details);
    *details = Details {
        library_name: old.library_name,
        library_version: old.library_version,
        last_command: old.last_command,
        ..Details::default()
    };
    drop(details);
    session.adopt(session.worker.backend.pool(&Identity::default()));
    // Messages that are already here came before the RESET.
    let mut replies = session.peer.take_pushes();
    replies.push(Bytes::from_static(b"+RESET\r\n"));
    replies.concat().into()
}
