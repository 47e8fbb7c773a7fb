//! CLUSTER over a Cluster: Levee is one node that owns every slot.

use bytes::Bytes;
use sha1::{Digest, Sha1};

use super::{Outcome, borrowed, checked, keyspace};
use crate::client::dispatch::unsupported;
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::command::{SLOT_COUNT, Slot};
use crate::redis::Address;
use crate::resp::encode::{EMPTY_ARRAY, array, bulk, integer};
use crate::resp::{Request, reply};

const LAST_SLOT: usize = SLOT_COUNT - 1;
/// What Redis adds to its port for the Cluster's bus. Clients parse the number but never dial it.
const BUS_OFFSET: u32 = 10_000;

impl Session {
    /// Where this client is told that the server is.
    pub(super) fn announced(&self) -> Address {
        self.worker.settings.announce.clone().unwrap_or_else(|| {
            let local = self.peer.local_address;
            Address {
                host: local.ip().to_canonical().to_string().into(),
                port: local.port(),
            }
        })
    }
}

pub(super) async fn run(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    let subcommand = String::from_utf8_lossy(request.arg(1)).to_ascii_lowercase();
    match subcommand.as_str() {
        "countkeysinslot" | "getkeysinslot" => {
            let slot = request.integer(2).and_then(|slot| u16::try_from(slot).ok());
            let found = checked(
                upstream
                    .pool
                    .call(slot.map_or(Slot::None, Slot::One), &request.into())
                    .await,
            )?;
            Ok(if found[0] == b'*' {
                keyspace::visible(&found)
            } else {
                found
            })
        }
        "replicas" | "slaves"
            if request.count() == 3 && request.arg(2) == node_id(session).as_bytes() =>
        {
            Ok(EMPTY_ARRAY)
        }
        "slots" | "shards" | "nodes" | "info" | "myid" | "myshardid" | "links" => {
            let theirs = checked(upstream.ask(request).await)?;
            Ok(describe(session, &subcommand, &theirs))
        }
        "replicas" | "slaves" => {
            checked(borrowed::isolated(session, upstream, request).await)?;
            Err(unsupported("cluster|replicas", "that node is behind Levee"))
        }
        _ => Err(unsupported(
            &format!("cluster|{subcommand}"),
            "it is meant for one node of the Cluster; connect to that node",
        )),
    }
}

/// The same for every proxy that announces the same address.
fn node_id(session: &Session) -> String {
    hex::encode(Sha1::digest(session.announced().to_string()))
}

fn describe(session: &Session, subcommand: &str, theirs: &Bytes) -> Bytes {
    let protocol = session.protocol();
    let (Address { host, port }, id) = (session.announced(), node_id(session));
    match subcommand {
        "slots" => {
            let mut node = vec![bulk(&*host), integer(port), bulk(id)];
            // Redis 7 added a map of further addresses.
            let their_node = reply::elements(theirs)
                .next()
                .and_then(|range| reply::elements(&range).nth(2));
            if their_node.is_some_and(|node| reply::elements(&node).count() > 3) {
                node.push(protocol.map::<&str>([]));
            }
            array(&[array(&[integer(0), integer(LAST_SLOT), array(&node)])])
        }
        "shards" => {
            let port_name = if session.worker.tls.is_some() {
                "tls-port"
            } else {
                "port"
            };
            let node = protocol.map([
                ("id", bulk(id)),
                (port_name, integer(port)),
                ("ip", bulk(&*host)),
                ("endpoint", bulk(&*host)),
                ("role", bulk("master")),
                ("replication-offset", integer(0)),
                ("health", bulk("online")),
            ]);
            let slots = array(&[integer(0), integer(LAST_SLOT)]);
            array(&[protocol.map([("slots", slots), ("nodes", array(&[node]))])])
        }
        "nodes" => {
            let bus = (u32::from(port) + BUS_OFFSET) % (1 << 16);
            protocol.verbatim(&format!(
                "{id} {host}:{port}@{bus} myself,master - 0 0 1 connected 0-{LAST_SLOT}\n"
            ))
        }
        "info" => {
            let text = reply::string(theirs);
            let lines = text.lines().map(|line| match line.split_once(':') {
                Some((
                    name @ ("cluster_known_nodes"
                    | "cluster_size"
                    | "cluster_current_epoch"
                    | "cluster_my_epoch"),
                    _,
                )) => format!("{name}:1\r\n"),
                _ => format!("{line}\r\n"),
            });
            protocol.verbatim(&lines.collect::<String>())
        }
        "links" => EMPTY_ARRAY,
        _ => bulk(id),
    }
}
