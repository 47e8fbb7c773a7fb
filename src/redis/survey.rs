//! Asks Redis, or its Sentinels, where the data lives.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::timeout;

use super::link::{Link, Profile, Transport};
use super::topology::Layout;
use super::{Address, FAULT_CODE, Identity, RedisUrl, Seeds};
use crate::resp::{Batch, encode, reply};

/// How long a node has to answer before the next one is asked as well.
const HEAD_START: Duration = Duration::from_millis(100);

/// What one survey found. An `Err` beside it is the error reply that explains its absence.
pub(super) struct Finding {
    pub layout: Layout,
    /// The node that answered.
    pub link: Rc<Link>,
    /// Its version and modules: when they change, so may its commands.
    pub edition: Vec<u8>,
    pub hello: Bytes,
}

pub(super) struct Surveyor {
    seeds: Seeds,
    /// Nodes or Sentinels that the seeds led to, so that the seeds may die.
    learned: RefCell<Vec<Address>>,
    nodes: Links,
    sentinels: Links,
}

struct Links {
    profile: Rc<Profile>,
    open: RefCell<HashMap<Address, Rc<Link>>>,
}

impl Links {
    fn new(transport: &Transport, identity: Identity) -> Self {
        // A survey's own faults must not call for another survey.
        let transport = Transport {
            doubt: Default::default(),
            ..transport.clone()
        };
        Self {
            profile: Profile::new(transport, identity).into(),
            open: Default::default(),
        }
    }

    fn to(&self, address: &Address) -> Rc<Link> {
        let mut open = self.open.borrow_mut();
        let new = || Link::new(address.clone(), self.profile.clone()).into();
        open.entry(address.clone()).or_insert_with(new).clone()
    }
}

impl Surveyor {
    pub fn new(url: &RedisUrl, transport: &Transport) -> Self {
        let credentials = match &url.seeds {
            Seeds::Sentinels { credentials, .. } => credentials.clone(),
            Seeds::Nodes(_) => None,
        };
        Self {
            seeds: url.seeds.clone(),
            learned: Default::default(),
            nodes: Links::new(transport, url.identity()),
            sentinels: Links::new(
                transport,
                Identity {
                    credentials,
                    ..Identity::default()
                },
            ),
        }
    }

    pub fn link(&self, node: &Address) -> Rc<Link> {
        self.nodes.to(node)
    }

    /// Takes the first answer. `turn` decides who is asked first.
    pub async fn survey(&self, turn: usize) -> Result<Finding, Bytes> {
        let (Seeds::Nodes(seeds)
        | Seeds::Sentinels {
            addresses: seeds, ..
        }) = &self.seeds;
        let mut candidates = self.learned.borrow().clone();
        let first = turn % candidates.len().max(1);
        candidates.rotate_left(first);
        candidates.extend(
            seeds
                .iter()
                .filter(|seed| !self.learned.borrow().contains(seed))
                .cloned(),
        );

        let mut unasked = candidates.iter();
        let mut asked = FuturesUnordered::new();
        let mut failure = Bytes::new();
        loop {
            asked.extend(unasked.next().map(|address| self.ask(address)));
            match timeout(HEAD_START, asked.next()).await {
                Ok(Some(Ok(finding))) => {
                    let wanted =
                        |at: &Address| candidates.contains(at) || finding.layout.includes(at);
                    for links in [&self.nodes, &self.sentinels] {
                        links.open.borrow_mut().retain(|address, _| wanted(address));
                    }
                    return Ok(finding);
                }
                Ok(Some(Err(error))) => failure = error,
                Ok(None) => return Err(failure),
                Err(_slow) => {}
            }
        }
    }

    async fn ask(&self, address: &Address) -> Result<Finding, Bytes> {
        match &self.seeds {
            Seeds::Nodes(_) => self.ask_node(address).await,
            Seeds::Sentinels { service, .. } => self.ask_sentinel(address, service).await,
        }
    }

    async fn ask_node(&self, address: &Address) -> Result<Finding, Bytes> {
        let link = self.nodes.to(address);
        let hello = checked(link.hello().await)?;
        let layout = match &*reply::string(&reply::field(&hello, "mode")) {
            "cluster" => {
                let slots = link.call(&Batch::command(["CLUSTER", "SLOTS"]));
                let nodes = link.call(&Batch::command(["CLUSTER", "NODES"]));
                let (slots, nodes) = (checked(slots.await)?, checked(nodes.await)?);
                let layout =
                    Layout::cluster(&slots, &reply::string(&nodes), address).ok_or_else(|| {
                        encode::error("CLUSTERDOWN no node of the Cluster serves a slot yet")
                    })?;
                self.learned.replace(layout.nodes().cloned().collect());
                layout
            }
            "sentinel" => {
                return Err(problem(
                    "redis.url names a Sentinel; write it like redis+sentinel://host:26379/mymaster",
                ));
            }
            _ if matches!(&self.seeds, Seeds::Nodes(seeds) if seeds.len() > 1) => {
                return Err(problem(
                    "redis.url lists several hosts, but they are no Cluster; name one",
                ));
            }
            _ if !self.learned.borrow().is_empty()
                && *self.learned.borrow() != [address.clone()] =>
            {
                return Err(problem(
                    "a node of the Cluster is no longer in cluster mode",
                ));
            }
            _ => Layout::single(address.clone(), vec![]),
        };
        Ok(Finding::new(layout, link, &hello))
    }

    async fn ask_sentinel(&self, address: &Address, service: &str) -> Result<Finding, Bytes> {
        let sentinel = self.sentinels.to(address);
        let [primary, replicas, peers] = ["GET-MASTER-ADDR-BY-NAME", "REPLICAS", "SENTINELS"]
            .map(|question| sentinel.call(&Batch::command(["SENTINEL", question, service])));
        let primary: Vec<_> = reply::elements(&checked(primary.await)?)
            .map(|part| reply::string(&part))
            .collect();
        let primary = Address::parse(&primary.join(":"))
            .ok_or_else(|| problem(&format!("the Sentinels know no service named {service}")))?;

        let mut sentinels = healthy_instances(&peers.await);
        sentinels.push(address.clone());
        sentinels.sort();
        self.learned.replace(sentinels);

        let link = self.nodes.to(&primary);
        let hello = checked(link.hello().await)?;
        if reply::string(&reply::field(&hello, "role")) != "master" {
            return Err(problem(
                "the node that the Sentinels name is not a primary yet",
            ));
        }
        let layout = Layout::single(primary, healthy_instances(&replicas.await));
        Ok(Finding::new(layout, link, &hello))
    }
}

impl Finding {
    fn new(layout: Layout, link: Rc<Link>, hello: &Bytes) -> Self {
        let mut parts: Vec<_> = reply::elements(&reply::field(hello, "modules")).collect();
        parts.extend([reply::field(hello, "version"), reply::field(hello, "mode")]);
        parts.sort();
        Self {
            layout,
            link,
            edition: parts.concat(),
            hello: Bytes::copy_from_slice(hello),
        }
    }
}

fn healthy_instances(list: &Bytes) -> Vec<Address> {
    let address = |instance: Bytes| {
        let [ip, port, flags] =
            ["ip", "port", "flags"].map(|name| reply::string(&reply::field(&instance, name)));
        Address::parse(&format!("{ip}:{port}")).filter(|_| !flags.contains("down"))
    };
    let mut found: Vec<_> = reply::elements(list).filter_map(address).collect();
    found.sort();
    found
}

fn problem(cause: &str) -> Bytes {
    encode::error(format_args!("{FAULT_CODE} {cause}"))
}

/// Words an error so that no client takes Levee's failed login for its own.
pub(super) fn checked(reply: Bytes) -> Result<Bytes, Bytes> {
    if !reply::is_error(&reply) {
        Ok(reply)
    } else if reply::has_code(&reply, FAULT_CODE) {
        Err(reply)
    } else if reply::has_code(&reply, "NOAUTH") {
        Err(problem(
            "Redis wants a password from Levee itself; put one in redis.url",
        ))
    } else {
        Err(problem(&format!(
            "Redis refused Levee's own connection (see redis.url): {}",
            reply::string(&reply)
        )))
    }
}
