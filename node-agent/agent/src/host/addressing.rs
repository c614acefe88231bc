//! Addresses, fixed neighbours and routes to single nodes, over netlink.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::OwnedFd;

use anyhow::{Context, Result};
use netlink_packet_core::{DecodeError, Emitable, NLM_F_CREATE, NLM_F_EXCL, NLM_F_REPLACE};
use netlink_packet_route::AddressFamily::{self, Inet, Inet6};
use netlink_packet_route::address::{
    AddressAttribute, AddressFlags, AddressHeader, AddressMessage,
};
use netlink_packet_route::neighbour::{
    NeighbourAddress, NeighbourAttribute, NeighbourHeader, NeighbourMessage, NeighbourState,
};
use netlink_packet_route::route::{
    RouteAttribute, RouteFlags, RouteHeader, RouteMessage, RouteMetric, RouteScope, RouteType,
};
use nix::errno::Errno;
use nix::libc::{
    RTM_DELADDR, RTM_DELNEIGH, RTM_DELROUTE, RTM_GETADDR, RTM_GETNEIGH, RTM_GETROUTE, RTM_NEWADDR,
    RTM_NEWNEIGH, RTM_NEWROUTE,
};
use nix::sys::socket::SockProtocol;

use super::family::link_local;
use super::netlink::{self, Request};
use super::{Family, InterfaceName};
use crate::wire::{Mac, Network};

/// Marks our routes, so that undoing leaves everyone else's alone.
pub(super) const ROUTE_PROTOCOL: u8 = 177;
/// `RTA_DST`, `NDA_DST` and `IFA_ADDRESS` all have this number.
const SUBJECT: u16 = 1;

/// Of one node.
pub struct Addressing {
    socket: OwnedFd,
    family: Family,
    source: Ipv4Addr,
    mtu: u16,
}

impl Addressing {
    pub fn of(network: &Network) -> Result<Self> {
        Self::open(Family::of(network), network.address, network.mtu)
    }

    pub fn open(family: Family, source: Ipv4Addr, mtu: u16) -> Result<Self> {
        Ok(Self { socket: netlink::open(SockProtocol::NetlinkRoute)?, family, source, mtu })
    }

    /// Under IPv6 the node has its IPv4 address too.
    pub fn add_addresses(&self, interface: u32) -> Result<()> {
        let add = |address: IpAddr, prefix_len, flags, how| {
            let mut message = AddressMessage::default();
            message.header.family = kernel_family(address.into());
            (message.header.prefix_len, message.header.index) = (prefix_len, interface);
            message.attributes.push(AddressAttribute::Local(address));
            message.attributes.push(AddressAttribute::Flags(flags));
            self.send(NLM_F_CREATE | how, Request::new(RTM_NEWADDR, &message))
                .with_context(|| format!("cannot add the address {address}"))
        };
        add(self.source.into(), 32, AddressFlags::empty(), NLM_F_EXCL)?;
        if self.family == Family::V6 {
            let flags = AddressFlags::Nodad | AddressFlags::Noprefixroute;
            add(self.family.address(self.source), 128, flags, NLM_F_EXCL)?;
            add(link_local(self.source).into(), 64, AddressFlags::Nodad, NLM_F_REPLACE)?;
        }
        Ok(())
    }

    /// Fixed entries keep ARP out of the first probe's round trip.
    pub fn add_neighbour(&self, interface: u32, node: Ipv4Addr, mac: Mac) -> Result<()> {
        for address in BTreeSet::from([self.family.address(node), self.family.gateway(node)]) {
            let mut message = NeighbourMessage::default();
            message.header.family = kernel_family(self.family);
            (message.header.ifindex, message.header.state) = (interface, NeighbourState::Permanent);
            message.attributes.push(NeighbourAttribute::Destination(match address {
                IpAddr::V4(address) => NeighbourAddress::Inet(address),
                IpAddr::V6(address) => NeighbourAddress::Inet6(address),
            }));
            message.attributes.push(NeighbourAttribute::LinkLayerAddress(mac.0.to_vec()));
            self.send(NLM_F_CREATE | NLM_F_REPLACE, Request::new(RTM_NEWNEIGH, &message))
                .with_context(|| format!("cannot add the neighbour {address}"))?;
        }
        Ok(())
    }

    pub fn delete_route(&self, to: Ipv4Addr) -> Result<()> {
        let mut route = self.route(0, to, None);
        (route.header.kind, route.header.scope) = (RouteType::Unspec, RouteScope::NoWhere);
        match self.send(0, Request::new(RTM_DELROUTE, &route)) {
            Err(Errno::ESRCH) => Ok(()),
            outcome => outcome.context("cannot remove a route"),
        }
    }

    /// Each destination with its next hop. Without one it is unreachable, or its packets would
    /// take the default route.
    pub fn replace_routes(
        &self,
        interface: u32,
        routes: &[(Ipv4Addr, Option<Ipv4Addr>)],
    ) -> Result<()> {
        routes.iter().try_for_each(|&(to, via)| {
            let request = Request::new(RTM_NEWROUTE, &self.route(interface, to, via));
            self.send(NLM_F_CREATE | NLM_F_REPLACE, request)
                .with_context(|| format!("cannot change the route to {to}"))
        })
    }

    /// The trial's routes, and what `interface` has of its addresses and neighbours.
    pub fn remove_all(&self, interface: &InterfaceName) -> Result<()> {
        let (family, own) = (self.family, self.source);
        let (global, local) = (family.address(own), family.gateway(own));
        let routes = RouteHeader { address_family: kernel_family(family), ..Default::default() };
        // A daemon's IPv6 routes have no entry of their own in the journal.
        self.remove([RTM_GETROUTE, RTM_DELROUTE], routes, RouteHeader::parse, |route, to| {
            route.table == RouteHeader::RT_TABLE_MAIN
                && (family == Family::V6 || route.protocol == ROUTE_PROTOCOL.into())
                && route.destination_prefix_length >= family.address_bits() - 17
                && differ_within(17, to, global)
        })
        .context("cannot remove the routes")?;

        let Ok(index) = interface.index() else { return Ok(()) };
        let is_near =
            |bits, address| [global, local].iter().any(|&own| differ_within(bits, address, own));
        let neighbours = NeighbourHeader { family: kernel_family(family), ..Default::default() };
        self.remove([RTM_GETNEIGH, RTM_DELNEIGH], neighbours, NeighbourHeader::parse, |n, ip| {
            (n.ifindex, n.state) == (index, NeighbourState::Permanent)
                && is_near(family.choose(16, 17), ip)
        })
        .context("cannot remove the neighbours")?;

        let addresses = AddressHeader { family: kernel_family(family), ..Default::default() };
        self.remove([RTM_GETADDR, RTM_DELADDR], addresses, AddressHeader::parse, |entry, ip| {
            entry.index == index && is_near(family.choose(0, 17), ip)
        })
        .context("cannot remove the addresses")
    }

    /// Lists one of the kernel's tables, and sends each of our entries back to be deleted.
    fn remove<Header: Emitable>(
        &self,
        [list, delete]: [u16; 2],
        question: Header,
        parse: fn(&[u8]) -> Result<Header, DecodeError>,
        is_ours: impl Fn(Header, IpAddr) -> bool,
    ) -> Result<()> {
        let list = || netlink::dump(&self.socket, Request::new(list, &question));
        for entry in netlink::until_consistent(list)? {
            let (header, subject) = subject_of(&entry, parse)?;
            if subject.is_some_and(|address| is_ours(header, address)) {
                match self.send(0, Request(delete, entry)) {
                    // It went with an earlier one.
                    Err(Errno::ESRCH | Errno::ENOENT | Errno::EADDRNOTAVAIL | Errno::ENODEV) => {}
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    fn send(&self, flags: u16, request: Request) -> nix::Result<()> {
        netlink::request_one(&self.socket, flags, request)
    }

    fn route(&self, interface: u32, to: Ipv4Addr, via: Option<Ipv4Addr>) -> RouteMessage {
        let (mut route, family) = (RouteMessage::default(), self.family);
        route.header = RouteHeader {
            address_family: kernel_family(family),
            destination_prefix_length: family.address_bits(),
            table: RouteHeader::RT_TABLE_MAIN,
            protocol: ROUTE_PROTOCOL.into(),
            kind: if via.is_some() { RouteType::Unicast } else { RouteType::Unreachable },
            ..RouteHeader::default()
        };
        route.attributes.push(RouteAttribute::Destination(family.address(to).into()));
        let Some(via) = via else { return route };
        route.attributes.extend([
            RouteAttribute::Oif(interface),
            RouteAttribute::PrefSource(family.address(self.source).into()),
            RouteAttribute::Metrics(vec![
                RouteMetric::Mtu(self.mtu.into()),
                RouteMetric::Hoplimit(255),
            ]),
        ]);
        if via == to {
            route.header.scope = RouteScope::Link;
        } else {
            // The route to the next hop itself may come later.
            route.header.flags = family.choose(RouteFlags::Onlink, RouteFlags::empty());
            route.attributes.push(RouteAttribute::Gateway(family.gateway(via).into()));
        }
        route
    }
}

pub(super) fn kernel_family(family: Family) -> AddressFamily {
    family.choose(Inet, Inet6)
}

/// Whether two addresses differ in no more than their last `bits`.
fn differ_within(bits: u32, one: IpAddr, other: IpAddr) -> bool {
    match (one, other) {
        (IpAddr::V4(one), IpAddr::V4(other)) => (one.to_bits() ^ other.to_bits()) >> bits == 0,
        (IpAddr::V6(one), IpAddr::V6(other)) => (one.to_bits() ^ other.to_bits()) >> bits == 0,
        _ => false,
    }
}

/// An entry's header, and the address that it is about. Its other attributes are not read, since
/// kernels differ in them, and one that the crate refuses must not hide the entry.
pub(super) fn subject_of<Header: Emitable>(
    entry: &[u8],
    parse: fn(&[u8]) -> Result<Header, DecodeError>,
) -> Result<(Header, Option<IpAddr>)> {
    let header = parse(entry).context("the kernel's answer is malformed")?;
    let address = netlink::nested(&entry[header.buffer_len()..], &[SUBJECT]).and_then(ip);
    Ok((header, address))
}

pub(super) fn ip(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

#[cfg(test)]
mod tests {
    use netlink_packet_core::{DefaultNla, Parseable};
    use nix::libc::RTA_CACHEINFO;

    use super::*;

    #[test]
    fn an_attribute_that_the_crate_refuses_does_not_hide_a_route() {
        let (mut route, to) = (RouteMessage::default(), IpAddr::from([198, 18, 0, 7]));
        route.header.address_family = Inet;
        route.attributes.push(RouteAttribute::Other(DefaultNla::new(RTA_CACHEINFO, vec![0; 4])));
        route.attributes.push(RouteAttribute::Destination(to.into()));
        let Request(_, entry) = Request::new(RTM_NEWROUTE, &route);
        assert!(RouteMessage::parse(&entry[..]).is_err());
        assert_eq!(subject_of(&entry, RouteHeader::parse).unwrap(), (route.header, Some(to)));
        assert!(subject_of(&entry[..5], RouteHeader::parse).is_err());
    }
}
