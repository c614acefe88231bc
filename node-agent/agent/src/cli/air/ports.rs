//! The interfaces that lead to the virtual nodes, behind one packet socket.

use std::collections::HashMap;
use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, OwnedFd};
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result};
use hoplab_air::Frame;
use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{
    AddressFamily, ControlMessageOwned, LinkAddr, MsgFlags, SockFlag, SockProtocol, SockType,
    recvmsg, sendto, socket,
};

use crate::sys::timestamps;
use crate::wire::Mac;

/// It comes before each frame, and says whether the checksum is still to be filled in.
const VIRTIO_HEADER_LEN: usize = 10;
const ETHERNET_HEADER_LEN: usize = 14;

/// A frame's bytes. All who get a broadcast share them.
pub type Content = Rc<[u8]>;

pub struct Ports {
    pub socket: OwnedFd,
    addresses: Vec<LinkAddr>,
    stations: HashMap<[u8; 6], usize>,
    buffer: Vec<u8>,
    pub zero: Instant,
    path_port: u16,
}

/// The ports and the payload of a UDP datagram that is not fragmented.
fn datagram_in(packet: &[u8]) -> Option<([u16; 2], &[u8])> {
    let datagram = match packet {
        [0x45, _, _, _, _, _, 0 | 0x40, 0, _, 17, ..] => packet.get(20..)?,
        [0x60..0x70, _, _, _, _, _, 17, ..] => packet.get(40..)?,
        _ => return None,
    };
    let (&[a, b, c, d, ..], payload) = datagram.split_first_chunk::<8>()?;
    Some(([[a, b], [c, d]].map(u16::from_be_bytes), payload))
}

/// iperf3 opens a UDP flow with one datagram of four bytes each way, and never repeats them. No
/// measurement has datagrams that small.
fn opens_udp_flow(packet: &[u8], path_port: u16) -> bool {
    match datagram_in(packet) {
        Some(([_, port], frame)) if port == path_port => {
            let inner = frame.get(hoplab_protocols::HEADER_LEN..).unwrap_or_default();
            // The protocol's trailer follows, so only the header tells the length.
            matches!(inner, [0x45, _, 0, 32, ..] | [0x60..0x70, _, _, _, 0, 12, ..])
                && datagram_in(inner).is_some()
        }
        datagram => datagram.is_some_and(|(_, payload)| payload.len() == 4),
    }
}

/// Source and destination, if the frame holds a UDP datagram.
pub fn ports_of(frame: &Frame<Content>) -> Option<[u16; 2]> {
    datagram_in(&frame.content[VIRTIO_HEADER_LEN + ETHERNET_HEADER_LEN..]).map(|(ports, _)| ports)
}

impl Ports {
    pub fn open(ports: &[(Mac, String)], path_port: u16) -> Result<Self> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let socket = socket(AddressFamily::Packet, SockType::Raw, flags, SockProtocol::EthAll)
            .context("cannot open a packet socket")?;
        const PACKET_VNET_HDR: libc::c_int = 15;
        timestamps::packet_option(&socket, PACKET_VNET_HDR, &mut 1i32, true)?;
        timestamps::keep_stamped(&socket, 8 << 20)?;
        let interfaces: HashMap<_, _> = nix::ifaddrs::getifaddrs()?
            .filter_map(|found| Some((found.interface_name, *found.address?.as_link_addr()?)))
            .collect();
        let address = |(_, name): &(Mac, String)| {
            interfaces.get(name).copied().with_context(|| format!("there is no interface {name}"))
        };
        Ok(Self {
            socket,
            addresses: ports.iter().map(address).collect::<Result<_>>()?,
            stations: ports.iter().map(|(mac, _)| mac.0).zip(0..).collect(),
            buffer: vec![0; 1 << 17],
            zero: Instant::now(),
            path_port,
        })
    }

    pub fn now(&self) -> u64 {
        self.zero.elapsed().as_nanos() as u64
    }

    /// The kernel's stamp says when a frame was sent, however late this process reads it.
    pub fn receive(&mut self) -> Result<Option<Frame<Content>>> {
        loop {
            let (mut parts, mut control) = ([IoSliceMut::new(&mut self.buffer)], [0; 64]);
            let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::empty());
            let message = match recvmsg::<()>(socket, &mut parts, Some(&mut control), flags) {
                Err(Errno::EAGAIN) => return Ok(None),
                other => other?,
            };
            let age = message.cmsgs()?.find_map(|item| match item {
                ControlMessageOwned::ScmTimestampns(at) => Some(timestamps::age(at)),
                _ => None,
            });
            let length = message.bytes;
            let sent = self.now().saturating_sub(age.unwrap_or_default().as_nanos() as u64);
            let content = &self.buffer[..length];
            let Some(bytes) = length.checked_sub(VIRTIO_HEADER_LEN + ETHERNET_HEADER_LEN) else {
                continue;
            };
            let station = |at| self.stations.get(&content[VIRTIO_HEADER_LEN + at..][..6]).copied();
            if let Some(from) = station(6) {
                let spared = opens_udp_flow(&content[length - bytes..], self.path_port);
                let (to, bytes, content) = (station(0), bytes as u64, content.into());
                return Ok(Some(Frame { from, to, bytes, sent, spared, content }));
            }
        }
    }

    /// A frame that a node's filter or a dead interface refuses is simply not heard.
    pub fn send(&self, to: usize, content: &[u8]) {
        let _ = sendto(self.socket.as_raw_fd(), content, &self.addresses[to], MsgFlags::empty());
    }

    /// Who would get the frame if there were no model.
    pub fn listeners(&self, frame: &Frame<Content>) -> impl Iterator<Item = usize> + use<> {
        let from = frame.from;
        frame.to.map_or(0..self.addresses.len(), |to| to..to + 1).filter(move |&to| to != from)
    }
}
