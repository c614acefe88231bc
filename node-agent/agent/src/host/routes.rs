//! Where the kernel sends packets for each node. It is asked, and its tables are not read, so a
//! routing daemon may use any table and any rules.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use netlink_packet_core::{Emitable, NLM_F_REPLACE, NetlinkBuffer};
use netlink_packet_route::route::{RouteAttribute, RouteHeader, RouteMessage};
use nix::errno::Errno;
use nix::libc::{RTM_DELROUTE, RTM_GETROUTE, RTM_NEWROUTE};
use nix::sys::socket::{MsgFlags, NetlinkAddr, SockProtocol, bind, recv};

use super::addressing::{ip, kernel_family, subject_of};
use super::family::{Family, node_of};
use super::netlink::{self, Request};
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
        let (mut nodes, mut is_any, mut only_added, mut buffer) =
            (Vec::new(), false, true, [0; 2048]);
        loop {
            let notice = match recv(self.notices.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT) {
                Err(Errno::EAGAIN) => break,
                Err(Errno::ENOBUFS) => None,
                length => NetlinkBuffer::new_checked(&buffer[..length?]).ok(),
            };
            let host = notice.as_ref().and_then(|notice| self.host_in(notice));
            is_any |= host.is_none();
            only_added &= notice.is_some_and(|notice| {
                notice.message_type() == RTM_NEWROUTE && notice.flags() & NLM_F_REPLACE == 0
            });
            nodes.extend(host.map(node_of).filter(|node| self.next_hops.contains_key(node)));
        }
        let nodes = if is_any { self.next_hops.keys().copied().collect() } else { nodes };
        if self.family == Family::V4 && !only_added && !nodes.is_empty() {
            self.await_change()?;
        }
        Ok(nodes)
    }

    /// Linux announces that an IPv4 route goes before it removes it, and old kernels replace one in
    /// that order too. A question could still get the old route, and no further notice would come.
    /// Changes take turns, so one that changes nothing waits until the announced one is made.
    fn await_change(&self) -> Result<()> {
        match netlink::request_one(&self.questions, 0, self.request(RTM_DELROUTE, NO_ROUTE_YET)) {
            Err(Errno::ESRCH) => Ok(()),
            outcome => outcome.context("cannot wait for a route's change"),
        }
    }

    fn request(&self, kind: u16, node: Ipv4Addr) -> Request {
        let mut route = RouteMessage::default();
        route.header.address_family = kernel_family(self.family);
        route.header.destination_prefix_length = self.family.address_bits();
        route.attributes.push(RouteAttribute::Destination(self.family.address(node).into()));
        Request::new(kind, &route)
    }

    fn ask(&self, node: Ipv4Addr) -> Result<Option<Ipv4Addr>> {
        // Without a route, the answer is an error. Which one depends on the table's entry.
        let route = match netlink::ask(&self.questions, self.request(RTM_GETROUTE, node)) {
            Err(error) if NO_ROUTE.contains(&error) => return Ok(None),
            answer => answer.context("cannot read a route")?,
        };
        let attributes = &route[RouteHeader::parse(&route)?.buffer_len()..];
        let via = gateway_in(attributes).map_or(node, node_of);
        Ok((via != NO_ROUTE_YET).then_some(via))
    }

    /// If the notice is about a route to one host.
    fn host_in(&self, notice: &NetlinkBuffer<&[u8]>) -> Option<IpAddr> {
        let is_route = matches!(notice.message_type(), RTM_NEWROUTE | RTM_DELROUTE);
        let (route, to) =
            subject_of(is_route.then(|| notice.payload())?, RouteHeader::parse).ok()?;
        to.filter(|_| route.destination_prefix_length == self.family.address_bits())
    }
}

fn gateway_in(attributes: &[u8]) -> Option<IpAddr> {
    // An IPv4 route may name its next hop by an IPv6 address, after two bytes for the family.
    let of_other_family = || netlink::nested(attributes, &[RTA_VIA])?.get(2..);
    netlink::nested(attributes, &[RTA_GATEWAY]).or_else(of_other_family).and_then(ip)
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::{env, thread};

    use super::*;
    use crate::host::{Addressing, process};
    use crate::sys::cancel::{poll_until, readable};

    const IN_NAMESPACE: &str = "HOPLAB_TEST_IN_NAMESPACE";

    /// A program with threads cannot enter a user namespace, so the test starts itself in one.
    fn run_in_namespace() {
        let name = thread::current().name().unwrap().to_owned();
        let mut command = Command::new("unshare");
        command.args(["--user", "--map-root-user", "--net"]).arg(env::current_exe().unwrap());
        let output = command.args(["--exact", &name]).env(IN_NAMESPACE, "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    }

    #[test]
    fn a_route_is_gone_once_its_removal_has_been_announced() {
        if env::var_os(IN_NAMESPACE).is_none() {
            return run_in_namespace();
        }
        let [own, via, to] = [1, 2, 3].map(|last| Ipv4Addr::new(198, 18, 0, last));
        let commands = format!("link add air up type veth\naddress add {own} dev air\n");
        process::run("ip", &["-batch", "-"], &commands).unwrap();
        let interface = nix::net::if_::if_nametoindex("air").unwrap();
        let network = serde_json::json!({
            "address": own, "mac": "02:00:00:00:00:01", "mtu": 1500,
            "neighbours": [], "routes": [], "blocked": [], "probe_ports": [],
        });
        let network = serde_json::from_value(network).unwrap();
        // The kernel tells these last, and takes long enough over it for a question to come first.
        let _others: Vec<_> =
            (0..200).map(|_| KernelRoutes::watch(&network, []).unwrap()).collect();
        let mut routes = KernelRoutes::watch(&network, [to]).unwrap();
        let daemon = Addressing::of(&network).unwrap();
        for _ in 0..200 {
            daemon.replace_routes(interface, &[(to, Some(via))]).unwrap();
            assert_eq!(routes.refresh().unwrap(), [(to, Some(via))]);
            thread::scope(|scope| {
                scope.spawn(|| daemon.delete_route(to).unwrap());
                poll_until(&mut [readable(&routes)], None).unwrap();
                assert_eq!(routes.refresh().unwrap(), [(to, None)]);
            });
        }
    }
}
