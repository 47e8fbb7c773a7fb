//! What the tasks that follow the database share, and the names of their keys.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use sha1::{Digest, Sha1};

use super::Parts;
use crate::cache::side_key;
use crate::command::Slot;
use crate::redis::{Address, Backend, Pool, Topology};
use crate::resp::{Batch, reply};

/// Hex digits of a digest that go into a name.
const NAME_LENGTH: usize = 16;

pub(super) struct Context {
    parts: Parts,
    pub pool: Rc<Pool>,
    /// Each mapping's field among a primary's checkpoints.
    pub fields: Vec<String>,
    /// Beside each, the field that names the edition last followed for its key pattern.
    pub edition_fields: Vec<String>,
    /// These two belong to the proxies that have exactly our mappings.
    pub lease: OwnKey,
    pub stream: OwnKey,
    anchors: RefCell<Option<KnownAnchors>>,
}

/// With the topology that they were worked out for.
type KnownAnchors = (Arc<Topology>, Rc<[Anchor]>);

#[derive(Clone, PartialEq)]
pub(super) struct OwnKey {
    pub name: Vec<u8>,
    pub slot: u16,
}

/// Where a primary keeps its checkpoints: in its lowest slot.
#[derive(Clone, PartialEq)]
pub(super) struct Anchor {
    pub address: Address,
    pub key: OwnKey,
}

impl Context {
    /// Call it on a local runtime.
    pub fn new(parts: Parts) -> Rc<Self> {
        let url = parts.mysql.url.options();
        let schema = url.get_database().unwrap_or_default();
        let fields = parts.mappings.all().iter();
        let fields =
            Vec::from_iter(fields.map(|it| digest(&format!("{schema} {}", it.fingerprint()))));
        let patterns = parts.mappings.all().iter().map(|it| digest(it.name()));
        let group = digest(&fields.join(" "));
        let slot = Slot::number(group.as_bytes());
        Rc::new(Self {
            pool: Backend::new(parts.redis.clone()).own.clone(),
            lease: OwnKey::new(&format!("follower:{group}"), slot),
            stream: OwnKey::new(&format!("stream:{group}"), slot),
            anchors: RefCell::default(),
            edition_fields: patterns.map(|it| format!("edition:{it}")).collect(),
            fields,
            parts,
        })
    }

    pub fn topology(&self) -> Result<Arc<Topology>> {
        let route = self.pool.route().map_err(refusal)?;
        Ok(route.topology.clone())
    }

    /// One for each primary that has a slot.
    pub fn anchors(&self) -> Result<Rc<[Anchor]>> {
        let topology = self.topology()?;
        let mut known = self.anchors.borrow_mut();
        known.take_if(|(of, _)| !Arc::ptr_eq(of, &topology));
        let (_, anchors) = known.get_or_insert_with(|| {
            let layout = &topology.layout;
            let anchors = layout
                .primaries
                .iter()
                .enumerate()
                .filter_map(|(index, address)| {
                    let key = OwnKey::new("checkpoints", layout.slot_on(index)?);
                    let address = address.clone();
                    Some(Anchor { address, key })
                });
            (topology.clone(), anchors.collect())
        });
        Ok(anchors.clone())
    }

    /// Runs a command on whichever node has `key`.
    pub async fn call(&self, key: &OwnKey, command: &Batch) -> Result<Bytes> {
        checked(self.pool.call(Slot::One(key.slot), command).await)
    }
}

impl Deref for Context {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

impl OwnKey {
    pub fn new(kind: &str, slot: u16) -> Self {
        let name = side_key::for_purpose(kind, slot);
        Self { name, slot }
    }
}

fn digest(text: &str) -> String {
    hex::encode(Sha1::digest(text))[..NAME_LENGTH].into()
}

/// Tells one follower, term or chore from every other.
pub(super) fn token() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(0))
}

pub(super) fn checked(reply: Bytes) -> Result<Bytes> {
    reply::checked(reply).map_err(refusal)
}

pub(super) fn refusal(error: Bytes) -> anyhow::Error {
    anyhow!("{}", reply::string(&error))
}
