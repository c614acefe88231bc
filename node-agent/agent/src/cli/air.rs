//! `hoplab-agent air`: carries virtual nodes' frames through the model of a radio channel.
//!
//! It reads its settings as one line of JSON, and then a line for each period: a seed, or `null`
//! to let frames pass untouched. It answers each line with the tally of the period before.

use std::collections::HashMap;
use std::io::{IoSliceMut, stdin};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hoplab_air::{Air, Frame, Settings};
use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{
    AddressFamily, ControlMessageOwned, LinkAddr, MsgFlags, SockFlag, SockProtocol, SockType,
    recvmsg, sendto, socket,
};
use serde::Deserialize;

use crate::datapath::IP_AND_UDP_HEADERS;
use crate::sys::cancel::{poll_until, readable};
use crate::sys::timestamps;
use crate::wire::Mac;

/// It comes before each frame, and says whether the checksum is still to be filled in.
const VIRTIO_HEADER_LEN: usize = 10;
const ETHERNET_HEADER_LEN: usize = 14;
/// A core that has slept can take a millisecond to wake, so it spins while traffic is recent.
const WATCHFUL_NS: u64 = 2_000_000_000;
/// If no frame crosses a link faster than this, the core need only wake a little before each one.
const SLOW_NS: u64 = 10_000_000;
const WAKING_NS: u64 = 1_000_000;
/// A relay passes a frame on within this.
const RELAYING: Duration = Duration::from_millis(3);
const LONGEST_FLUSH: Duration = Duration::from_millis(300);
/// An IP header and a UDP header.
const SHORTEST_PACKET_BITS: u64 = 28 * 8;

#[derive(Deserialize)]
struct Setup {
    #[serde(flatten)]
    settings: Settings,
    /// By station: its MAC address, and the interface that leads to it.
    ports: Vec<(Mac, String)>,
    path_port: u16,
    /// Of the probes that prove a time line's changes.
    proof_port: u16,
}

impl Setup {
    fn is_slow(&self) -> bool {
        let Settings { link, links, .. } = &self.settings;
        links.iter().map(|(_, _, own)| own).chain([link]).all(|link| {
            let on_air = link.rate.map_or(0, |rate| SHORTEST_PACKET_BITS * 1_000_000_000 / rate);
            link.delay - link.jitter + on_air >= SLOW_NS
        })
    }
}

struct Ports {
    socket: OwnedFd,
    addresses: Vec<LinkAddr>,
    stations: HashMap<[u8; 6], usize>,
    buffer: Vec<u8>,
    zero: Instant,
    path_port: u16,
}

/// iperf3 opens a UDP flow with one datagram of four bytes each way, and never repeats them. No
/// measurement has datagrams that small.
fn opens_udp_flow(packet: &[u8], path_port: u16) -> bool {
    let is_opening =
        |packet: &[u8]| matches!(packet, [0x45, _, 0, 32, _, _, 0 | 0x40, 0, _, 17, ..]);
    let on_path = packet.get(22..24) == Some(&path_port.to_be_bytes());
    let inner = packet.get(usize::from(IP_AND_UDP_HEADERS) + hoplab_protocols::HEADER_LEN..);
    is_opening(packet) || (on_path && inner.is_some_and(is_opening))
}

fn is_for_port(frame: &Frame<Vec<u8>>, port: u16) -> bool {
    let packet = &frame.content[VIRTIO_HEADER_LEN + ETHERNET_HEADER_LEN..];
    matches!(packet, [0x45, _, _, _, _, _, 0 | 0x40, 0, _, 17, ..])
        && packet.get(22..24) == Some(&port.to_be_bytes())
}

impl Ports {
    fn open(ports: &[(Mac, String)], path_port: u16) -> Result<Self> {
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

    fn now(&self) -> u64 {
        self.zero.elapsed().as_nanos() as u64
    }

    /// The kernel's stamp says when a frame was sent, however late this process reads it.
    fn receive(&mut self) -> Result<Option<Frame<Vec<u8>>>> {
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
                let (to, bytes, content) = (station(0), bytes as u64, content.to_vec());
                return Ok(Some(Frame { from, to, bytes, sent, spared, content }));
            }
        }
    }

    /// A frame that a node's filter or a dead interface refuses is simply not heard.
    fn send(&self, to: usize, content: &[u8]) {
        let _ = sendto(self.socket.as_raw_fd(), content, &self.addresses[to], MsgFlags::empty());
    }

    /// Delivers a frame at once, as if there were no model.
    fn pass(&self, frame: &Frame<Vec<u8>>) {
        let listeners = frame.to.map_or(0..self.addresses.len(), |to| to..to + 1);
        listeners.filter(|&to| to != frame.from).for_each(|to| self.send(to, &frame.content));
    }

    /// Takes a period's backlog all the way to its destinations, or it would fill the next
    /// period's queues. If it were dropped, TCP would send it again then.
    fn flush(&mut self, air: &mut Air<Vec<u8>>) -> Result<()> {
        while let Some((to, due)) = air.take(u64::MAX, 0) {
            self.send(to, &due.content);
        }
        let give_up = Instant::now() + LONGEST_FLUSH;
        while Instant::now() < give_up
            && poll_until(&mut [readable(&self.socket)], Some(Instant::now() + RELAYING))?
        {
            self.receive()?.iter().for_each(|frame| self.pass(frame));
        }
        Ok(())
    }
}

pub fn run() -> Result<()> {
    let mut lines = stdin().lines();
    let setup: Setup = serde_json::from_str(&lines.next().context("no settings")??)?;
    let (mut ports, orders) = (Ports::open(&setup.ports, setup.path_port)?, stdin());
    let (stations, queue) = (vec![Default::default(); setup.ports.len()], usize::MAX);
    let transparent = Settings { stations, queue, ..Settings::default() };
    let (mut air, mut emulating) = (Air::<Vec<u8>>::new(&transparent, 0, 0), false);
    let (mut awake_until, is_slow) = (0, setup.is_slow());
    println!("null");
    loop {
        let waking = air.due().map(|due| due.saturating_sub(WAKING_NS * u64::from(emulating)));
        let is_near = waking.is_some_and(|at| at <= ports.now());
        let spins = emulating && (is_near || (!is_slow && ports.now() < awake_until));
        if spins {
            std::thread::yield_now();
        }
        let wake_at = if spins { Some(0) } else { waking };
        let mut watched = [readable(&orders), readable(&ports.socket)];
        poll_until(&mut watched, wake_at.map(|at| ports.zero + Duration::from_nanos(at)))?;
        if watched[0].any() == Some(true) {
            let Some(line) = lines.next() else { return Ok(()) };
            let seed: Option<u64> = serde_json::from_str(&line?)?;
            air.tally.overflowed += timestamps::frames_dropped(&ports.socket)?;
            air.tally.unfinished = air.unfinished();
            let tally = serde_json::to_string(&air.tally)?;
            if air.tally.unfinished > 0 {
                ports.flush(&mut air)?;
            }
            println!("{tally}");
            emulating = seed.is_some();
            let settings = if emulating { &setup.settings } else { &transparent };
            air = Air::new(settings, seed.unwrap_or(0), ports.now());
            awake_until = ports.now() + WATCHFUL_NS;
        }
        // The model may only advance to where no earlier frame can still lie in the socket.
        let now = ports.now();
        let frame = ports.receive()?;
        let horizon = frame.as_ref().map_or(now, |frame| frame.sent);
        while let Some((to, due)) = air.take(horizon, ports.now()) {
            ports.send(to, &due.content);
            awake_until = now + WATCHFUL_NS;
        }
        if let Some(frame) = frame {
            // A proof neither depends on the channel nor takes its time.
            match is_for_port(&frame, setup.proof_port) {
                true => ports.pass(&frame),
                false => air.offer(frame),
            }
            awake_until = now + WATCHFUL_NS;
        }
    }
}
