//! The experiment's frames on this node's interfaces, as a pcap file. The kernel shows them before
//! the filter. Nothing else that the node sends or hears is kept.

use std::time::Duration;

use anyhow::{Result, ensure};
use etherparse::{LaxNetSlice, LaxSlicedPacket, TransportSlice};
use nix::poll::PollFd;

use crate::host::Interfaces;
use crate::host::packet_socket::{self, PacketSocket};
use crate::host::routing_frames::{HEADERS, is_routing};
use crate::sys::cancel::{CancelToken, Service, poll_until, readable};
use crate::wire::{Bytes, DaemonSettings, Files, Mac, Network};

const NAME: &str = "capture.pcap";
const MOST_BYTES: usize = 16 << 20;
const NANOSECOND_PCAP: u32 = 0xa1b2_3c4d;
const VERSION_2_4: u32 = 4 << 16 | 2;
const ETHERNET: u32 = 1;

pub struct Capture(Service<Tap>);

pub struct Tap {
    sockets: Vec<PacketSocket>,
    senders: Vec<Mac>,
    ports: Vec<u16>,
    daemon: Option<DaemonSettings>,
    snap: usize,
    buffer: Vec<u8>,
    file: Vec<u8>,
    left_out: u64,
}

impl Capture {
    pub fn start(interfaces: &Interfaces, network: &Network, snap: u16) -> Result<Self> {
        let tap = Tap::open(interfaces, network, snap)?;
        Service::spawn("capture", |stop| tap.run(stop)).map(Self)
    }

    pub fn stop(self, warnings: &mut Vec<String>) -> Result<Files> {
        let tap = self.0.stop()?;
        let missed = tap.missed()?;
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
    pub fn open(interfaces: &Interfaces, network: &Network, snap: u16) -> Result<Self> {
        let open = |name| PacketSocket::open(name, packet_socket::ALL, &[], 16 << 20);
        let header = [NANOSECOND_PCAP, VERSION_2_4, 0, 0, snap.into(), ETHERNET];
        Ok(Self {
            sockets: interfaces.names().map(open).collect::<Result<_>>()?,
            senders: network.others().chain([network.mac]).collect(),
            ports: network.probe_ports.clone(),
            daemon: network.daemon.clone(),
            snap: snap.into(),
            buffer: vec![0; HEADERS.max(snap.into())],
            file: header.map(u32::to_le_bytes).concat(),
            left_out: 0,
        })
    }

    pub fn watched(&self) -> Vec<PollFd<'_>> {
        self.sockets.iter().map(readable).collect()
    }

    /// For a stream: up to `most` bytes that were not taken before. Fails rather than skip frames.
    pub fn take(&mut self, most: usize) -> Result<Vec<u8>> {
        self.read_frames()?;
        let lost = self.left_out + self.missed()?;
        ensure!(lost == 0, "frames came faster than they were read. Try a smaller --snap");
        Ok(self.file.drain(..most.min(self.file.len())).collect())
    }

    fn missed(&self) -> Result<u64> {
        self.sockets.iter().map(PacketSocket::missed).sum()
    }

    fn read_frames(&mut self) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        for index in 0..self.sockets.len() {
            while let Some((length, at)) = self.sockets[index].receive(&mut buffer)? {
                self.keep(&buffer[..length.min(buffer.len())], length, at);
            }
        }
        self.buffer = buffer;
        Ok(())
    }

    fn run(mut self, stop: &CancelToken) -> Result<Self> {
        loop {
            let mut watched = self.watched();
            watched.push(readable(stop));
            poll_until(&mut watched, None)?;
            let stopped = watched.pop().is_some_and(|stop| stop.any() == Some(true));
            self.read_frames()?;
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
        let routes = self.daemon.as_ref().is_some_and(|daemon| is_routing(daemon, frame));
        (to_node || to_port || routes) && self.senders.iter().any(|mac| frame[6..12] == mac.0)
    }
}
