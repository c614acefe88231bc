//! The packet path's datagrams that a neighbour sends to another node.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::Result;
use etherparse::{NetSlice, SlicedPacket, TransportSlice};

use crate::host::family::node_of;
use crate::host::packet_socket::{Field, IPV4, IPV6, PacketSocket, TO_ANOTHER_HOST};
use crate::host::{Family, InterfaceName};

pub struct Overhearing {
    pub socket: PacketSocket,
    port: u16,
    buffer: Vec<u8>,
}

impl Overhearing {
    pub fn open(interface: &InterfaceName, family: Family, port: u16) -> Result<Self> {
        let for_this_node = [vec![(Field::Direction, 0..=TO_ANOTHER_HOST - 1)]];
        let socket =
            PacketSocket::open(interface, family.choose(IPV4, IPV6), &for_this_node, 4 << 20)?;
        Ok(Self { socket, port, buffer: vec![0; 1 << 16] })
    }

    /// Hands over each with its sender and its receiver.
    pub fn read(&mut self, most: usize, mut take: impl FnMut([Ipv4Addr; 2], &[u8])) -> Result<()> {
        for _ in 0..most {
            let Some((length, _)) = self.socket.receive(&mut self.buffer)? else { break };
            let frame = self.buffer.get(..length).map(SlicedPacket::from_ethernet);
            let Some(Ok(SlicedPacket { net: Some(net), transport, .. })) = frame else { continue };
            let ends: [IpAddr; 2] = match net {
                NetSlice::Ipv4(ip) => {
                    [ip.header().source_addr().into(), ip.header().destination_addr().into()]
                }
                NetSlice::Ipv6(ip) => {
                    [ip.header().source_addr().into(), ip.header().destination_addr().into()]
                }
                _ => continue,
            };
            match transport {
                Some(TransportSlice::Udp(udp)) if udp.destination_port() == self.port => {
                    take(ends.map(node_of), udp.payload())
                }
                _ => {}
            }
        }
        Ok(())
    }
}
