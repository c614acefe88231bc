//! The trial's version of IP. Plans name nodes by IPv4 address. With IPv6, such an address is the
//! last 32 bits of one in 2001:2::/48, which RFC 5180 sets aside for benchmarks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, SockRef};

use crate::wire::Network;

const GLOBAL: u128 = 0x2001_0002 << 96;
const LINK_LOCAL: u128 = 0xfe80 << 112;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn of(network: &Network) -> Self {
        if network.ipv6 { Self::V6 } else { Self::V4 }
    }

    pub fn address(self, node: Ipv4Addr) -> IpAddr {
        match self {
            Self::V4 => node.into(),
            Self::V6 => Ipv6Addr::from(GLOBAL | u128::from(node.to_bits())).into(),
        }
    }

    /// The address by which a route names a neighbour.
    pub fn gateway(self, node: Ipv4Addr) -> IpAddr {
        self.choose(node.into(), link_local(node).into())
    }

    /// Of all nodes' addresses on their links.
    pub fn link_addresses(self) -> &'static str {
        self.choose("198.18.0.0/16", "2001:2::c612:0/112")
    }

    /// An nftables match for packets to any node, on its link or on the packet path.
    pub fn to_nodes(self) -> &'static str {
        self.choose("ip daddr 198.18.0.0/15", "ip6 daddr 2001:2::/48")
    }

    pub fn address_bits(self) -> u8 {
        self.choose(32, 128)
    }

    pub fn ip_and_udp_headers(self) -> u16 {
        self.choose(28, 48)
    }

    pub fn domain(self) -> Domain {
        self.choose(Domain::IPV4, Domain::IPV6)
    }

    /// For the command `ip`.
    pub fn flag(self) -> &'static str {
        self.choose("-4", "-6")
    }

    pub fn choose<T>(self, for_ipv4: T, for_ipv6: T) -> T {
        match self {
            Self::V4 => for_ipv4,
            Self::V6 => for_ipv6,
        }
    }

    /// The TTL and the second byte of the IPv4 header, or what stands for them in IPv6.
    pub fn mark(self, socket: SockRef, ttl: u8, tos: u8) -> std::io::Result<()> {
        match self {
            Self::V4 => socket.set_ttl_v4(ttl.into()).and(socket.set_tos_v4(tos.into())),
            Self::V6 => {
                socket.set_unicast_hops_v6(ttl.into()).and(socket.set_tclass_v6(tos.into()))
            }
        }
    }
}

impl From<IpAddr> for Family {
    fn from(address: IpAddr) -> Self {
        if address.is_ipv6() { Self::V6 } else { Self::V4 }
    }
}

/// An address of our own needs no wait for duplicate detection.
pub fn link_local(node: Ipv4Addr) -> Ipv6Addr {
    Ipv6Addr::from(LINK_LOCAL | u128::from(node.to_bits()))
}

/// The plan's name for the node that has this address, of either kind.
pub fn node_of(address: IpAddr) -> Ipv4Addr {
    match address {
        IpAddr::V4(address) => address,
        IpAddr::V6(address) => Ipv4Addr::from(address.to_bits() as u32),
    }
}

pub fn socket_address(given: Option<nix::sys::socket::SockaddrStorage>) -> Option<SocketAddr> {
    let given = given?;
    given.as_sockaddr_in().map(|&v4| v4.into()).or(given.as_sockaddr_in6().map(|&v6| v6.into()))
}
