//! Changes to the filter's sets and to routes, straight to the kernel. Starting `nft` and `ip` for
//! each would take longer than a moving node has between two.

use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};

use anyhow::{Context, Result};
use netlink_packet_core::{
    NLM_F_CREATE, NLM_F_EXCL, NLM_F_REPLACE, NLM_F_REQUEST, NetlinkHeader, NetlinkMessage,
    NetlinkPayload, NetlinkSerializable,
};
use netlink_packet_netfilter::nftables::{
    DataAttribute, ListAttribute, NfTablesMessage, SetElementAttribute, SetElementList,
    SetElementMessage, TableAttribute, TableMessage,
};
use netlink_packet_netfilter::none::ControlMessage;
use netlink_packet_netfilter::{NetfilterHeader, NetfilterMessage, NetfilterProtoFamily};
use netlink_packet_route::AddressFamily::{Inet, Inet6};
use netlink_packet_route::route::{
    RouteAttribute, RouteFlags, RouteHeader, RouteMessage, RouteMetric, RouteScope, RouteType,
};
use nix::errno::Errno;
use nix::libc::{RTM_DELROUTE, RTM_NEWROUTE};
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};

use super::network::ROUTE_PROTOCOL;
use super::{Family, InterfaceName};
use crate::wire::{Mac, Network};

const NFTABLES_SUBSYSTEM: u16 = 10;
pub(super) const HEADER_LEN: usize = 16;

/// A sender enters or leaves one of the filter's sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetChange {
    pub set: String,
    pub sender: Mac,
    pub enters: bool,
}

pub struct Netlink {
    filter: OwnedFd,
    routes: RouteWriter,
    interface: u32,
}

/// For routes to single nodes.
pub struct RouteWriter {
    socket: OwnedFd,
    family: Family,
    source: Ipv4Addr,
    mtu: u16,
}

/// With its type. The crate's own type for all requests would bring the code for all of them.
pub(super) struct RouteRequest(pub u16, pub RouteMessage);

impl NetlinkSerializable for RouteRequest {
    fn message_type(&self) -> u16 {
        self.0
    }

    fn buffer_len(&self) -> usize {
        netlink_packet_core::Emitable::buffer_len(&self.1)
    }

    fn serialize(&self, buffer: &mut [u8]) {
        netlink_packet_core::Emitable::emit(&self.1, buffer);
    }
}

pub(super) fn append(requests: &mut Vec<u8>, flags: u16, request: impl NetlinkSerializable) {
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST | flags;
    let mut message = NetlinkMessage::new(header, NetlinkPayload::InnerMessage(request));
    message.finalize();
    let start = requests.len();
    requests.resize(start + message.buffer_len(), 0);
    message.serialize(&mut requests[start..]);
}

/// The kernel has carried requests out when `send` returns. It answers only those that failed.
fn request(socket: &OwnedFd, requests: &[u8]) -> nix::Result<()> {
    send(socket.as_raw_fd(), requests, MsgFlags::empty())?;
    let (mut answer, mut outcome) = ([0; HEADER_LEN + 4], Ok(()));
    while recv(socket.as_raw_fd(), &mut answer, MsgFlags::MSG_DONTWAIT).is_ok() {
        let [.., a, b, c, d] = answer;
        outcome = outcome.and(Err(Errno::from_raw(-i32::from_ne_bytes([a, b, c, d]))));
    }
    outcome
}

pub(super) fn open(protocol: SockProtocol) -> Result<OwnedFd> {
    socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)
        .context("cannot open a netlink socket")
}

/// Changes to netdev tables, each with its flags, that are made all at once or not at all.
fn batch(changes: impl IntoIterator<Item = (u16, NfTablesMessage)>) -> Vec<u8> {
    let mut requests = Vec::new();
    let batch = NetfilterHeader::new(NetfilterProtoFamily::Unspec, 0, NFTABLES_SUBSYSTEM);
    append(&mut requests, 0, NetfilterMessage::new(batch.clone(), ControlMessage::BatchBegin));
    for (flags, change) in changes {
        let table = NetfilterHeader::new(NetfilterProtoFamily::NetDev, 0, 0);
        append(&mut requests, flags, NetfilterMessage::new(table, change));
    }
    append(&mut requests, 0, NetfilterMessage::new(batch, ControlMessage::BatchEnd));
    requests
}

/// Each is declared first, so it need not be there. The kernel waits some milliseconds for each
/// batch, also for one that fails.
pub(super) fn delete_tables(names: &[&str]) -> Result<()> {
    let table = |name: &str| TableMessage { attributes: vec![TableAttribute::Name(name.into())] };
    let requests = batch(names.iter().flat_map(|name| {
        [
            (NLM_F_CREATE, NfTablesMessage::NewTable(table(name))),
            (0, NfTablesMessage::DeleteTable(table(name))),
        ]
    }));
    request(&open(SockProtocol::NetlinkNetFilter)?, &requests).context("cannot change the filter")
}

impl Netlink {
    pub fn open(interface: &InterfaceName, network: &Network) -> Result<Self> {
        Ok(Self {
            filter: open(SockProtocol::NetlinkNetFilter)?,
            routes: RouteWriter::open(Family::of(network), network.address, network.mtu)?,
            interface: nix::net::if_::if_nametoindex(interface.as_str())?,
        })
    }

    /// All at once. Says `false`, and changes nothing, if the sets are not as the changes expect.
    pub fn change_sets(&self, changes: &[SetChange]) -> Result<bool> {
        if changes.is_empty() {
            return Ok(true);
        }
        let element = |SetChange { set, sender, enters }: &SetChange| {
            let key = SetElementAttribute::Key(DataAttribute::Value(sender.0.to_vec()));
            let attributes = vec![
                SetElementList::Table("hoplab".into()),
                SetElementList::Set(set.clone()),
                SetElementList::Elements(vec![ListAttribute::Element(vec![key])]),
            ];
            let elements = SetElementMessage { attributes };
            match enters {
                true => (NLM_F_CREATE | NLM_F_EXCL, NfTablesMessage::NewSetElement(elements)),
                false => (0, NfTablesMessage::DeleteSetElement(elements)),
            }
        };
        match request(&self.filter, &batch(changes.iter().map(element))) {
            Err(Errno::ENOENT | Errno::EEXIST) => Ok(false),
            outcome => outcome.map(|()| true).context("cannot change the filter"),
        }
    }

    pub fn replace_routes(&self, routes: &[(Ipv4Addr, Option<Ipv4Addr>)]) -> Result<()> {
        self.routes.replace(self.interface, routes)
    }
}

impl RouteWriter {
    pub fn open(family: Family, source: Ipv4Addr, mtu: u16) -> Result<Self> {
        Ok(Self { socket: open(SockProtocol::NetlinkRoute)?, family, source, mtu })
    }

    pub fn delete(&self, to: Ipv4Addr) -> Result<()> {
        let (mut route, mut requests) = (self.route(0, to, None), Vec::new());
        (route.header.kind, route.header.scope) = (RouteType::Unspec, RouteScope::NoWhere);
        append(&mut requests, 0, RouteRequest(RTM_DELROUTE, route));
        match request(&self.socket, &requests) {
            Err(Errno::ESRCH) => Ok(()),
            outcome => outcome.context("cannot remove a route"),
        }
    }

    /// Each destination with its next hop. Without one it is unreachable, or its packets would
    /// take the default route.
    pub fn replace(&self, interface: u32, routes: &[(Ipv4Addr, Option<Ipv4Addr>)]) -> Result<()> {
        let mut requests = Vec::new();
        for &(to, via) in routes {
            append(
                &mut requests,
                NLM_F_CREATE | NLM_F_REPLACE,
                RouteRequest(RTM_NEWROUTE, self.route(interface, to, via)),
            );
        }
        match requests.is_empty() {
            true => Ok(()),
            false => request(&self.socket, &requests).context("cannot change a route"),
        }
    }

    fn route(&self, interface: u32, to: Ipv4Addr, via: Option<Ipv4Addr>) -> RouteMessage {
        let (mut route, family) = (RouteMessage::default(), self.family);
        route.header = RouteHeader {
            address_family: family.choose(Inet, Inet6),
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
            // The route to the next hop itself may come later in the same request.
            route.header.flags = family.choose(RouteFlags::Onlink, RouteFlags::empty());
            route.attributes.push(RouteAttribute::Gateway(family.gateway(via).into()));
        }
        route
    }
}
