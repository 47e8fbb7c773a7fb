//! Which node owns which keys, as last seen.

use std::sync::Arc;

use bytes::Bytes;

use super::Address;
use crate::command::{CommandTable, SLOT_COUNT};
use crate::resp::reply;

const SLOTS_PER_BLOCK: usize = 64;
const MIXED: u16 = u16::MAX;

pub struct Topology {
    pub layout: Layout,
    pub commands: Arc<CommandTable>,
    /// One node's reply to HELLO, in RESP2.
    pub hello: Bytes,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Never empty. Ordered by lowest slot, so that a failover leaves each shard in its place.
    pub primaries: Vec<Address>,
    pub replicas: Vec<Address>,
    /// For each slot, an index into `primaries`. Empty when Redis is no Cluster.
    owners: Vec<u16>,
    /// The same for each block of slots, or [`MIXED`]. Unlike `owners`, it stays in the CPU's cache.
    block_owners: Vec<u16>,
    /// Every name by which a redirect may call a member of the Cluster.
    names: Vec<Address>,
}

impl Layout {
    pub(super) fn single(primary: Address, replicas: Vec<Address>) -> Self {
        Self {
            primaries: vec![primary],
            replicas,
            ..Self::default()
        }
    }

    /// Reads the replies to CLUSTER SLOTS and CLUSTER NODES. `None` if no slot has an owner.
    pub(super) fn cluster(slots: &Bytes, nodes: &str, asked: &Address) -> Option<Self> {
        let mut ranges: Vec<_> = reply::elements(slots)
            .filter_map(|range| slot_range(&range, asked))
            .collect();
        ranges.sort();
        // Unowned slots go to the first primary, which says so in Redis's words.
        let mut layout = Self {
            owners: vec![0; SLOT_COUNT],
            ..Self::default()
        };
        for (first, last, owner) in ranges {
            let known = layout
                .primaries
                .iter()
                .position(|primary| *primary == owner);
            let index = known.unwrap_or(layout.primaries.len());
            if known.is_none() {
                layout.primaries.push(owner);
            }
            layout.owners.get_mut(first..=last)?.fill(index as u16);
        }
        let owner = |block: &[u16]| match block.iter().all(|it| *it == block[0]) {
            true => block[0],
            false => MIXED,
        };
        layout.block_owners = layout.owners.chunks(SLOTS_PER_BLOCK).map(owner).collect();
        let by_hostname = layout
            .primaries
            .first()?
            .host
            .parse::<std::net::IpAddr>()
            .is_err();
        let mut lines: Vec<_> = nodes.lines().collect();
        lines.sort_unstable();
        for line in lines {
            layout.add_member(line, by_hostname);
        }
        Some(layout)
    }

    /// Takes a line like `id ip:port@bus,hostname flags primary ping pong epoch link slots…`.
    fn add_member(&mut self, line: &str, by_hostname: bool) -> Option<()> {
        let fields: Vec<_> = line.split(' ').collect();
        let (endpoint, more) = fields.get(1)?.split_once('@')?;
        let ip = Address::parse(endpoint).filter(|address| !address.host.is_empty())?;
        let hostname = more.split(',').nth(1).filter(|name| !name.is_empty());
        let named = hostname.map(|host| Address {
            host: host.into(),
            port: ip.port,
        });
        let address = named.clone().filter(|_| by_hostname).unwrap_or(ip.clone());
        self.names.extend(named.into_iter().chain([ip]));

        let has = |flag| {
            fields
                .get(2)
                .is_some_and(|flags| flags.split(',').any(|f| f == flag))
        };
        let owns_slots = fields.iter().skip(8).any(|range| !range.starts_with('['));
        if has("fail") || has("handshake") || owns_slots || self.primaries.contains(&address) {
            return None;
        }
        let group = if has("master") {
            &mut self.primaries
        } else {
            &mut self.replicas
        };
        group.push(address);
        Some(())
    }

    #[inline]
    pub fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    /// An index into `primaries`.
    #[inline]
    pub fn owner(&self, slot: u16) -> usize {
        let slot = usize::from(slot);
        match self.block_owners.get(slot / SLOTS_PER_BLOCK) {
            None => 0,
            Some(&MIXED) => self.owners[slot].into(),
            Some(&owner) => owner.into(),
        }
    }

    pub fn has_same_owners(&self, other: &Self) -> bool {
        self.primaries == other.primaries && self.owners == other.owners
    }

    /// A slot that the primary at `index` owns, if it owns any.
    pub fn slot_on(&self, index: usize) -> Option<u16> {
        (0..SLOT_COUNT as u16).find(|&slot| self.owner(slot) == index)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Address> {
        self.primaries.iter().chain(&self.replicas)
    }

    /// The member that a redirect names. A script can forge a redirect, so no other is dialled.
    pub(super) fn member(&self, named: &Address) -> Option<&Address> {
        let mut members = self.nodes().chain(&self.names);
        members.find(|member| {
            member.port == named.port && (named.host.is_empty() || member.host == named.host)
        })
    }

    pub(super) fn includes(&self, address: &Address) -> bool {
        self.member(address).is_some()
    }
}

fn slot_range(range: &Bytes, asked: &Address) -> Option<(usize, usize, Address)> {
    let number = |frame: Bytes| usize::try_from(reply::integer(&frame)?).ok();
    let mut fields = reply::elements(range);
    let (first, last) = (number(fields.next()?)?, number(fields.next()?)?);
    let mut owner = reply::elements(&fields.next()?);
    let host = match reply::string(&owner.next()?) {
        // The node does not know its own address, or leaves it to the client.
        host if host.is_empty() => asked.host.clone(),
        host => host.into(),
    };
    let port = u16::try_from(number(owner.next()?)?).ok()?;
    Some((first, last, Address { host, port }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resp::encode::{EMPTY_ARRAY, array, bulk, integer};

    fn address(text: &str) -> Address {
        Address::parse(text).unwrap()
    }

    #[test]
    fn reads_owners_members_and_their_names() {
        let range = |first, last, host: &str, port| {
            array(&[
                integer(first),
                integer(last),
                array(&[bulk(host), integer(port)]),
            ])
        };
        let slots = array(&[range(100, 16383, "two", 2), range(0, 99, "", 1)]);
        let nodes = "a 127.0.0.1:1@11,one myself,master - 0 0 1 connected 0-99\n\
                     b 127.0.0.2:2@12,two master - 0 0 2 connected 100-16383\n\
                     c 127.0.0.3:3@13,three master - 0 0 3 connected [5-<-a]\n\
                     d 127.0.0.4:4@14 slave a 0 0 1 connected\n\
                     e 127.0.0.5:5@15 slave,fail b 0 0 2 disconnected\n";
        let layout = Layout::cluster(&slots, nodes, &address("one:1")).unwrap();
        assert_eq!(layout.primaries, ["one:1", "two:2", "three:3"].map(address));
        assert_eq!(layout.replicas, [address("127.0.0.4:4")]);
        assert_eq!((layout.owner(99), layout.owner(100)), (0, 1));
        assert_eq!(layout.member(&address(":2")), Some(&address("two:2")));
        assert!(layout.includes(&address("127.0.0.3:3")));
        assert!(!layout.includes(&address("127.0.0.9:3")));
        assert_eq!(
            Layout::cluster(&EMPTY_ARRAY, nodes, &address("one:1")),
            None
        );
    }
}
