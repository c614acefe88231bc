//! Where the kernel sends packets for each node. It is asked, and its tables are not read, so a
//! routing daemon may use any table and any rules.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use netlink_packet_core::Emitable;
use netlink_packet_route::route::{RouteAttribute, RouteHeader, RouteMessage};
use nix::errno::Errno;
use nix::libc::{RTM_DELROUTE, RTM_GETROUTE, RTM_NEWROUTE};
use nix::sys::socket::{MsgFlags, NetlinkAddr, SockProtocol, bind, recv};

use super::addressing::{ip, kernel_family, subject_of};
use super::family::{Family, node_of};
use super::netlink::{self, HEADER_LEN, Request};
use crate::wire::Network;

/// The gateway of a route that leads to an on-demand daemon, and to no node.
pub const NO_ROUTE_YET: Ipv4Addr = Ipv4Addr::new(198, 18, 255, 253);
/// The groups that tell of changes to routes and to rules.
const IPV4_CHANGES: u32 = 0x40 | 0x80;
const IPV6_CHANGES: u32 = 0x400 | 1 << 18;
const RTA_GATEWAY: u16 = 5;
const RTA_VIA: u16 = 18;
/// For no entry, and for one that is `unreachable`, `prohibit`, `blackhole` or `throw`.
const NO_ROUTE: [Errno; 5] =
    [Errno::ENETUNREACH, Errno::EHOSTUNREACH, Errno::EACCES, Errno::EINVAL, Errno::EAGAIN];

/// Its descriptor turns readable when a next hop may have changed.
pub struct KernelRoutes {
    notices: OwnedFd,
    questions: OwnedFd,
    family: Family,
    next_hops: BTreeMap<Ipv4Addr, Option<Ipv4Addr>>,
}

impl AsFd for KernelRoutes {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.notices.as_fd()
    }
}

impl KernelRoutes {
    pub fn watch(network: &Network, nodes: impl IntoIterator<Item = Ipv4Addr>) -> Result<Self> {
        let (notices, family) = (netlink::open(SockProtocol::NetlinkRoute)?, Family::of(network));
        bind(notices.as_raw_fd(), &NetlinkAddr::new(0, family.choose(IPV4_CHANGES, IPV6_CHANGES)))?;
        let questions = netlink::open(SockProtocol::NetlinkRoute)?;
        let mut routes = Self { notices, questions, family, next_hops: BTreeMap::new() };
        for node in nodes.into_iter().filter(|&node| node != network.address) {
            routes.next_hops.insert(node, routes.ask(node)?);
        }
        Ok(routes)
    }

    pub fn next_hop(&self, node: Ipv4Addr) -> Option<Ipv4Addr> {
        *self.next_hops.get(&node)?
    }

    /// Gives the nodes whose next hop has changed, each with the new one.
    pub fn refresh(&mut self) -> Result<Vec<(Ipv4Addr, Option<Ipv4Addr>)>> {
        let mut changed = Vec::new();
        for node in self.affected()? {
            let now = self.ask(node)?;
            changed.extend((self.next_hops.insert(node, now) != Some(now)).then_some((node, now)));
        }
        Ok(changed)
    }

    /// A route to one host affects only that. Any other notice, or a lost one, may affect all.
    fn affected(&self) -> Result<Vec<Ipv4Addr>> {
        let (mut nodes, mut is_any, mut notice) = (Vec::new(), false, [0; 2048]);
        loop {
            let host = match recv(self.notices.as_raw_fd(), &mut notice, MsgFlags::MSG_DONTWAIT) {
                Err(Errno::EAGAIN) => break,
                Err(Errno::ENOBUFS) => None,
                length => self.host_in(&notice[..length?]),
            };
            is_any |= host.is_none();
            nodes.extend(host.map(node_of).filter(|node| self.next_hops.contains_key(node)));
        }
        Ok(if is_any { self.next_hops.keys().copied().collect() } else { nodes })
    }

    fn ask(&self, node: Ipv4Addr) -> Result<Option<Ipv4Addr>> {
        let mut question = RouteMessage::default();
        question.header.address_family = kernel_family(self.family);
        question.header.destination_prefix_length = self.family.address_bits();
        question.attributes.push(RouteAttribute::Destination(self.family.address(node).into()));
        // Without a route, the answer is an error. Which one depends on the table's entry.
        let route = match netlink::ask(&self.questions, Request::new(RTM_GETROUTE, &question)) {
            Err(error) if NO_ROUTE.contains(&error) => return Ok(None),
            answer => answer.context("cannot read a route")?,
        };
        let attributes = &route[RouteHeader::parse(&route)?.buffer_len()..];
        let via = gateway_in(attributes).map_or(node, node_of);
        Ok((via != NO_ROUTE_YET).then_some(via))
    }

    /// If the notice is about a route to one host.
    fn host_in(&self, notice: &[u8]) -> Option<IpAddr> {
        let kind = u16::from_ne_bytes(*notice.get(4..)?.first_chunk()?);
        let body = notice.get(HEADER_LEN..).filter(|_| matches!(kind, RTM_NEWROUTE | RTM_DELROUTE));
        let (route, to) = subject_of(body?, RouteHeader::parse).ok()?;
        to.filter(|_| route.destination_prefix_length == self.family.address_bits())
    }
}

fn gateway_in(attributes: &[u8]) -> Option<IpAddr> {
    // An IPv4 route may name its next hop by an IPv6 address, after two bytes for the family.
    let of_other_family = || netlink::nested(attributes, &[RTA_VIA])?.get(2..);
    netlink::nested(attributes, &[RTA_GATEWAY]).or_else(of_other_family).and_then(ip)
}
