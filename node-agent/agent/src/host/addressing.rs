//! Addresses, fixed neighbours and routes to single nodes, over netlink.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::OwnedFd;

use anyhow::{Context, Result, bail};
use netlink_packet_core::{Emitable, NLM_F_CREATE, NLM_F_EXCL, NLM_F_REPLACE, Parseable};
use netlink_packet_route::AddressFamily::{self, Inet, Inet6};
use netlink_packet_route::address::{AddressAttribute, AddressFlags, AddressMessage};
use netlink_packet_route::neighbour::{
    NeighbourAddress, NeighbourAttribute, NeighbourMessage, NeighbourState,
};
use netlink_packet_route::route::{
    RouteAddress, RouteAttribute, RouteFlags, RouteHeader, RouteMessage, RouteMetric, RouteScope,
    RouteType,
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
const ATTEMPTS: usize = 10;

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
        let mut routes = RouteMessage::default();
        routes.header.address_family = kernel_family(family);
        // A daemon's IPv6 routes have no entry of their own in the journal.
        self.remove(
            [RTM_GETROUTE, RTM_DELROUTE],
            routes,
            |RouteMessage { header, attributes, .. }| {
                let to = attributes.iter().find_map(destination_in);
                header.table == RouteHeader::RT_TABLE_MAIN
                    && (family == Family::V6 || header.protocol == ROUTE_PROTOCOL.into())
                    && header.destination_prefix_length >= family.address_bits() - 17
                    && to.is_some_and(|to| differ_within(17, to, global))
            },
        )
        .context("cannot remove the routes")?;

        let Ok(index) = interface.index() else { return Ok(()) };
        let is_near =
            |bits, address| [global, local].iter().any(|&own| differ_within(bits, address, own));
        let mut neighbours = NeighbourMessage::default();
        neighbours.header.family = kernel_family(family);
        self.remove(
            [RTM_GETNEIGH, RTM_DELNEIGH],
            neighbours,
            |NeighbourMessage { header, attributes, .. }| {
                let address = attributes.iter().find_map(|attribute| match *attribute {
                    NeighbourAttribute::Destination(NeighbourAddress::Inet(v4)) => Some(v4.into()),
                    NeighbourAttribute::Destination(NeighbourAddress::Inet6(v6)) => Some(v6.into()),
                    _ => None,
                });
                (header.ifindex, header.state) == (index, NeighbourState::Permanent)
                    && address.is_some_and(|address| is_near(family.choose(16, 17), address))
            },
        )
        .context("cannot remove the neighbours")?;

        let mut addresses = AddressMessage::default();
        addresses.header.family = kernel_family(family);
        self.remove([RTM_GETADDR, RTM_DELADDR], addresses, |AddressMessage { header, attributes, .. }| {
            header.index == index
                && attributes.iter().any(|attribute| {
                    matches!(*attribute, AddressAttribute::Address(address) if is_near(family.choose(0, 17), address))
                })
        })
        .context("cannot remove the addresses")
    }

    /// Lists one of the kernel's tables, and sends each of our entries back to be deleted.
    fn remove<Entry: Emitable + Parseable<[u8]>>(
        &self,
        [list, delete]: [u16; 2],
        question: Entry,
        is_ours: impl Fn(Entry) -> bool,
    ) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let entries = match netlink::dump(&self.socket, Request::new(list, &question)) {
                Err(Errno::EINTR) => continue,
                entries => entries?,
            };
            for entry in entries.into_iter().filter(|e| Entry::parse(e).is_ok_and(&is_ours)) {
                match self.send(0, Request(delete, entry)) {
                    // It went with an earlier one.
                    Err(Errno::ESRCH | Errno::ENOENT | Errno::EADDRNOTAVAIL | Errno::ENODEV) => {}
                    outcome => outcome?,
                }
            }
            return Ok(());
        }
        bail!("another program keeps changing them")
    }

    fn send(&self, flags: u16, request: Request) -> nix::Result<()> {
        let mut bytes = Vec::new();
        netlink::append(&mut bytes, flags, request);
        netlink::request(&self.socket, &bytes)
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

pub(super) fn ip(address: &RouteAddress) -> Option<IpAddr> {
    match *address {
        RouteAddress::Inet(address) => Some(address.into()),
        RouteAddress::Inet6(address) => Some(address.into()),
        _ => None,
    }
}

pub(super) fn destination_in(attribute: &RouteAttribute) -> Option<IpAddr> {
    let RouteAttribute::Destination(address) = attribute else { return None };
    ip(address)
}
