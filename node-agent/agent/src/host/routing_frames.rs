//! Which frames are the routing daemon's: for the filter, for captures and for counting.

use std::ops::RangeInclusive;

use anyhow::Result;
use etherparse::{LaxNetSlice, LaxSlicedPacket, TransportSlice};

use super::packet_socket::{self, Field, IPV4, IPV6, OUTGOING, PacketSocket, Pattern, is};
use super::{Family, Interfaces};
use crate::wire::{DaemonSettings, Mac, Network};

pub const OWN_PORTS: RangeInclusive<u16> = 19000..=29999;
const ARP: u16 = 0x0806;
const BATMAN_ADV: u16 = 0x4305;
const TCP: u8 = 6;
const UDP: u8 = 17;
/// ICMP, IGMP, TCP and ICMPv6.
const OF_THE_KERNEL: [u8; 4] = [1, 2, TCP, 58];
/// Enough to tell whose a frame is.
pub const HEADERS: usize = 128;

/// For nftables. `None` for a user's daemon that names no port.
pub fn nft_match(daemon: &DaemonSettings) -> Option<String> {
    let by_port = (daemon.port > 0).then(|| format!("udp dport {}", daemon.port));
    let by_protocol = daemon.ip_protocol.map(|number| format!("meta l4proto {number}"));
    by_port.or(by_protocol).or(daemon.ether_type.map(|number| format!("ether type {number}")))
}

/// For nftables, on a network that the node also uses for other things: all that must not pass
/// between strangers, or may be lost between neighbours.
pub fn of_the_experiment(network: &Network) -> Vec<String> {
    let mut matches = vec![Family::of(network).to_nodes().to_owned()];
    match network.daemon.as_ref().map(nft_match) {
        None => {}
        Some(Some(own)) => matches.push(own),
        Some(None) => matches.extend(
            [
                "ether type != { ip, ip6, arp }",
                "meta l4proto != { icmp, igmp, tcp, udp, icmpv6 }",
                "meta pkttype != host udp dport != { 67, 68, 19003 }",
                "ip6 daddr fe80::/10 meta l4proto udp",
            ]
            .map(String::from),
        ),
    }
    matches
}

/// `frame` may be cut short. Without a port, all that the kernel and hoplab do not send counts.
pub fn is_routing(daemon: &DaemonSettings, frame: &[u8]) -> bool {
    let Ok(parts) = LaxSlicedPacket::from_ethernet(frame) else { return false };
    let ether_type = u16::from_be_bytes([frame[12], frame[13]]);
    let payload = parts.net.as_ref().and_then(LaxNetSlice::ip_payload_ref);
    let protocol = payload.map(|payload| payload.ip_number.0);
    let ports = match &parts.transport {
        Some(TransportSlice::Udp(udp)) => Some([udp.source_port(), udp.destination_port()]),
        _ => first_fragments_ports(&parts).filter(|_| protocol == Some(UDP)),
    };
    match (daemon.port, daemon.ip_protocol, daemon.ether_type) {
        (1.., ..) => ports.is_some_and(|ports| ports.contains(&daemon.port)),
        (_, Some(own), _) => protocol == Some(own),
        (.., Some(own)) => ether_type == own,
        _ if protocol == Some(UDP) => {
            ports.is_some_and(|p| !p.iter().any(|p| OWN_PORTS.contains(p)))
        }
        _ => ether_type != ARP && protocol.is_none_or(|number| !OF_THE_KERNEL.contains(&number)),
    }
}

/// Its datagram's number, and whether it is the first piece of that.
fn fragment_of(parts: &LaxSlicedPacket) -> Option<(u32, bool)> {
    match parts.net.as_ref()? {
        LaxNetSlice::Ipv4(ip) if ip.payload().fragmented => {
            Some((ip.header().identification().into(), ip.header().fragments_offset().value() == 0))
        }
        LaxNetSlice::Ipv6(ip) => ip.extensions().clone().into_iter().find_map(|each| match each {
            etherparse::Ipv6ExtensionSlice::Fragment(piece) => {
                Some((piece.identification(), piece.fragment_offset().value() == 0))
            }
            _ => None,
        }),
        _ => None,
    }
}

fn first_fragments_ports(parts: &LaxSlicedPacket) -> Option<[u16; 2]> {
    fragment_of(parts).filter(|&(_, is_first)| is_first)?;
    let &[a, b, c, d] = parts.net.as_ref()?.ip_payload_ref()?.payload.first_chunk()?;
    Some([[a, b], [c, d]].map(u16::from_be_bytes))
}

/// What arrives, and the measurements' own traffic, which would keep a reader busy.
fn never_routing() -> Vec<Pattern> {
    let mut patterns = vec![vec![(Field::Direction, 0..=OUTGOING - 1)]];
    let own_ports = u32::from(*OWN_PORTS.start())..=u32::from(*OWN_PORTS.end());
    for (version, protocol_at, ports_at) in [(IPV4, 23, 34), (IPV6, 20, 54)] {
        let of = |protocol: u8| {
            vec![is(Field::TwoBytes(12), version), is(Field::Byte(protocol_at), protocol)]
        };
        let on_port = |at| [of(UDP), vec![(Field::TwoBytes(at), own_ports.clone())]].concat();
        patterns.extend([of(TCP), on_port(ports_at), on_port(ports_at + 2)]);
    }
    // Its types of frame that carry users' packets.
    let of_batman = |types| vec![is(Field::TwoBytes(12), BATMAN_ADV), (Field::Byte(14), types)];
    patterns.extend([1..=2, 0x40..=0x42].map(of_batman));
    patterns
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub packets: u64,
    /// Without the Ethernet header.
    pub bytes: u64,
    pub missed: u64,
}

/// Of what this node's daemon sends.
pub struct FrameCounter {
    pub sockets: Vec<PacketSocket>,
    pub count: Count,
    daemon: DaemonSettings,
    /// Frames to other single hosts are the node's other traffic.
    in_the_run: Vec<Mac>,
    /// The number of the daemon's last datagram that was fragmented.
    fragmented: Option<u32>,
}

impl FrameCounter {
    pub fn open(
        interfaces: &Interfaces,
        network: &Network,
        daemon: &DaemonSettings,
    ) -> Result<Self> {
        let open = |name| PacketSocket::open(name, packet_socket::ALL, &never_routing(), 2 << 20);
        Ok(Self {
            sockets: interfaces.names().map(open).collect::<Result<_>>()?,
            count: Count::default(),
            daemon: daemon.clone(),
            in_the_run: network.others().collect(),
            fragmented: None,
        })
    }

    pub fn catch_up(&mut self) -> Result<()> {
        let mut buffer = [0; HEADERS];
        for socket in &self.sockets {
            while let Some((length, _)) = socket.receive(&mut buffer)? {
                let frame = &buffer[..length.min(HEADERS)];
                let piece =
                    LaxSlicedPacket::from_ethernet(frame).ok().as_ref().and_then(fragment_of);
                let goes_on = piece.is_some_and(|(number, _)| self.fragmented == Some(number));
                let is_for_run =
                    || frame[0] & 1 == 1 || self.in_the_run.iter().any(|mac| frame[..6] == mac.0);
                if (goes_on || is_routing(&self.daemon, frame)) && is_for_run() {
                    self.fragmented = piece.map(|(number, _)| number).or(self.fragmented);
                    self.count.packets += 1;
                    self.count.bytes += length as u64 - 14;
                }
            }
        }
        Ok(())
    }

    /// Since the last call.
    pub fn take(&mut self) -> Result<Count> {
        self.catch_up()?;
        let missed = self.sockets.iter().map(PacketSocket::missed).sum::<Result<u64>>()?;
        Ok(Count { missed, ..std::mem::take(&mut self.count) })
    }
}
