//! The experiment's frames on this node's interfaces, as a pcap file. The kernel shows them before
//! the filter. Nothing else that the node sends or hears is kept.

use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, Result};
use etherparse::{LaxNetSlice, LaxSlicedPacket, TransportSlice};
use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, ControlMessageOwned, MsgFlags, SockFlag, SockProtocol, SockType, bind, recvmsg,
    socket,
};

use crate::host::{InterfaceName, Interfaces};
use crate::sys::cancel::{CancelToken, Service, poll_until, readable};
use crate::sys::timestamps;
use crate::wire::{Bytes, Files, Mac, Network};

const NAME: &str = "capture.pcap";
const MOST_BYTES: usize = 16 << 20;
const NANOSECOND_PCAP: u32 = 0xa1b2_3c4d;
const VERSION_2_4: u32 = 4 << 16 | 2;
const ETHERNET: u32 = 1;
/// Enough to tell whose a frame is.
const HEADERS: usize = 128;

pub struct Capture(Service<Tap>);

struct Tap {
    sockets: Vec<OwnedFd>,
    senders: Vec<Mac>,
    ports: Vec<u16>,
    snap: usize,
    file: Vec<u8>,
    left_out: u64,
}

fn open(interface: &InterfaceName) -> Result<OwnedFd> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let socket = socket(AddressFamily::Packet, SockType::Raw, flags, SockProtocol::EthAll)?;
    let mut own = nix::ifaddrs::getifaddrs()?.filter(|i| i.interface_name == interface.as_str());
    let address = own.find_map(|found| found.address?.as_link_addr().copied());
    bind(socket.as_raw_fd(), &address.context("it has no link address")?)?;
    timestamps::keep_stamped(&socket, 16 << 20)?;
    Ok(socket)
}

impl Capture {
    pub fn start(interfaces: &Interfaces, network: &Network, snap: u16) -> Result<Self> {
        let open = |name| open(name).with_context(|| format!("cannot capture on {name}"));
        let neighbours = network.audible().map(|neighbour| neighbour.mac);
        let header = [NANOSECOND_PCAP, VERSION_2_4, 0, 0, snap.into(), ETHERNET];
        let tap = Tap {
            sockets: interfaces.names().map(open).collect::<Result<_>>()?,
            senders: neighbours.chain(network.blocked.clone()).chain([network.mac]).collect(),
            ports: network
                .daemon
                .iter()
                .map(|b| b.port)
                .chain(network.probe_ports.clone())
                .collect(),
            snap: snap.into(),
            file: header.map(u32::to_le_bytes).concat(),
            left_out: 0,
        };
        Service::spawn("capture", |stop| tap.run(stop)).map(Self)
    }

    pub fn stop(self, warnings: &mut Vec<String>) -> Result<Files> {
        let tap = self.0.stop()?;
        let missed = tap.sockets.iter().map(timestamps::frames_dropped).sum::<Result<u64>>()?;
        if missed > 0 {
            warnings.push(format!("could not capture {missed} frames in time"));
        }
        if tap.left_out > 0 {
            let (size, count) = (MOST_BYTES >> 20, tap.left_out);
            warnings.push(format!("left {count} frames out of its capture, which is {size} MiB"));
        }
        Ok([(NAME.to_owned(), Bytes(tap.file))].into())
    }
}

impl Tap {
    fn run(mut self, stop: &CancelToken) -> Result<Self> {
        let mut buffer = vec![0; self.snap.max(HEADERS)];
        loop {
            let mut watched: Vec<_> = self.sockets.iter().map(readable).collect();
            watched.push(readable(stop));
            poll_until(&mut watched, None)?;
            let stopped = watched.pop().is_some_and(|stop| stop.any() == Some(true));
            for index in 0..self.sockets.len() {
                while let Some((length, at)) = receive(&self.sockets[index], &mut buffer)? {
                    self.keep(&buffer[..length.min(buffer.len())], length, at);
                }
            }
            if stopped {
                return Ok(self);
            }
        }
    }

    fn keep(&mut self, start: &[u8], length: usize, at: Duration) {
        let kept = &start[..start.len().min(self.snap)];
        if !self.is_ours(start) {
            return;
        }
        if self.left_out > 0 || self.file.len() + 16 + kept.len() > MOST_BYTES {
            self.left_out += 1;
            return;
        }
        let head = [at.as_secs() as u32, at.subsec_nanos(), kept.len() as u32, length as u32];
        self.file.extend(head.into_iter().flat_map(u32::to_le_bytes));
        self.file.extend(kept);
    }

    fn is_ours(&self, frame: &[u8]) -> bool {
        let Ok(parts) = LaxSlicedPacket::from_ethernet(frame) else { return false };
        let to_node = match &parts.net {
            Some(LaxNetSlice::Ipv4(ip)) => matches!(ip.header().destination(), [198, 18 | 19, ..]),
            Some(LaxNetSlice::Ipv6(ip)) => matches!(ip.header().destination(), [0x20, 1, 0, 2, ..]),
            _ => false,
        };
        let to_port = matches!(&parts.transport, Some(TransportSlice::Udp(datagram))
            if self.ports.contains(&datagram.destination_port()));
        (to_node || to_port) && self.senders.iter().any(|mac| frame[6..12] == mac.0)
    }
}

/// A frame's whole length, and its time.
fn receive(socket: &OwnedFd, buffer: &mut [u8]) -> Result<Option<(usize, Duration)>> {
    let (mut parts, mut control) = ([IoSliceMut::new(buffer)], [0; 64]);
    let flags = MsgFlags::MSG_TRUNC;
    let message = match recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut control), flags) {
        Err(Errno::EAGAIN | Errno::ENETDOWN) => return Ok(None),
        other => other?,
    };
    let at = message.cmsgs()?.find_map(|item| match item {
        ControlMessageOwned::ScmTimestampns(at) => Some(at.into()),
        _ => None,
    });
    Ok(Some((message.bytes, at.context("the kernel gave a frame no time")?)))
}
