//! Free loopback ports that stay free until a server binds them, and while it restarts.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};
use socket2::{Domain, Socket, Type};

/// With their bus ports, these lie below the ports that the kernel gives to outgoing connections.
const CANDIDATES: Range<u16> = 12_000..22_000;

/// Redis before 7.0 cannot be given another bus port.
const BUS_OFFSET: u16 = 10_000;

/// A reserved TCP port. The UDP port of the same number is the lock: sandboxes in all processes
/// respect it, it is not in the server's way, and it leaves no file.
pub struct Port {
    address: SocketAddr,
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        search(Self::try_reserve)
    }

    /// A port and the Cluster bus port that goes with it.
    pub(super) fn reserve_with_bus() -> Result<(Self, Self)> {
        search(|number| Self::try_reserve(number).zip(Self::try_reserve(number + BUS_OFFSET)))
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let _lock = UdpSocket::bind(address).ok()?;
        // The probe never listens, so a copy of it in a half-started child blocks nobody.
        let probe = Socket::new(Domain::IPV4, Type::STREAM, None).ok()?;
        probe.set_reuse_address(true).ok()?;
        probe.bind(&address.into()).ok()?;
        Some(Self { address, _lock })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.port().fmt(f)
    }
}

fn search<T>(try_reserve: impl Fn(u16) -> Option<T>) -> Result<T> {
    CANDIDATES
        .map(|_| fastrand::u16(CANDIDATES))
        .find_map(try_reserve)
        .context("found no free port on 127.0.0.1")
}
