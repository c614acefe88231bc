//! The way into the packet path without a TUN device. Each remote UDP port has a stand-in on
//! loopback, and what is sent there becomes the packet that the kernel would have made. TCP
//! packets go to and come from `user_tcp` as they are.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixDatagram;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use etherparse::defrag::IpDefragPool;
use etherparse::{
    IpFragOffset, IpNumber, Ipv4Header, NetSlice, SlicedPacket, TransportSlice, UdpHeader,
};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use super::PacketPort;
use crate::sys::io::unless_empty;

/// The agent's probes start with this.
const TTL: u8 = 255;
const MOST_STAND_INS: usize = 512;
/// Marks an event's number as a place among the TCP ports.
const IS_TCP: u64 = 1 << 32;
const QUEUE_BYTES: usize = 4 << 20;
const REASSEMBLY_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Loopback {
    pub(super) address: Ipv4Addr,
    arrivals: Arc<Epoll>,
    stand_ins: Arc<Mutex<Vec<(SocketAddrV4, UdpSocket)>>>,
    tcp_ports: Arc<Mutex<Vec<(u16, UnixDatagram)>>>,
}

impl Loopback {
    pub fn new(address: Ipv4Addr) -> Result<Self> {
        let arrivals = Arc::new(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?);
        Ok(Self { address, arrivals, stand_ins: Arc::default(), tcp_ports: Arc::default() })
    }

    pub fn stand_in(address: Ipv4Addr) -> Ipv4Addr {
        let [_, b, c, d] = address.octets();
        Ipv4Addr::new(127, b, c, d)
    }

    pub fn open(&self, remote: SocketAddrV4) -> Result<SocketAddrV4> {
        let local = SocketAddrV4::new(Self::stand_in(*remote.ip()), remote.port());
        let mut stand_ins = self.lock();
        if !stand_ins.iter().any(|(known, _)| *known == remote) {
            ensure!(stand_ins.len() < MOST_STAND_INS, "too many flows");
            let socket = UdpSocket::bind(local).with_context(|| format!("cannot open {local}"))?;
            socket.set_nonblocking(true)?;
            socket2::SockRef::from(&socket).set_recv_buffer_size(QUEUE_BYTES)?;
            self.arrivals
                .add(&socket, EpollEvent::new(EpollFlags::EPOLLIN, stand_ins.len() as u64))?;
            stand_ins.push((remote, socket));
        }
        Ok(local)
    }

    /// A socket for the IP packets of the TCP connections to or from `port`.
    pub(super) fn open_tcp(&self, port: u16) -> Result<UnixDatagram> {
        let ((ours, theirs), mut ports) = (UnixDatagram::pair()?, self.tcp_ports());
        for end in [&ours, &theirs] {
            end.set_nonblocking(true)?;
            socket2::SockRef::from(end).set_send_buffer_size(QUEUE_BYTES)?;
        }
        let event = EpollEvent::new(EpollFlags::EPOLLIN, IS_TCP | ports.len() as u64);
        self.arrivals.add(&ours, event)?;
        ports.push((port, ours));
        Ok(theirs)
    }

    /// Says whether the packet is TCP. One that nobody can take is lost.
    fn deliver_tcp(&self, packet: &[u8]) -> bool {
        let transport = SlicedPacket::from_ip(packet).ok().and_then(|sliced| sliced.transport);
        let Some(TransportSlice::Tcp(tcp)) = transport else { return false };
        let (ports, ends) = (self.tcp_ports(), [tcp.source_port(), tcp.destination_port()]);
        if let Some((_, socket)) = ports.iter().find(|(port, _)| ends.contains(port)) {
            let _ = socket.send(packet);
        }
        true
    }

    fn tcp_ports(&self) -> MutexGuard<'_, Vec<(u16, UnixDatagram)>> {
        self.tcp_ports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn port(&self, mtu: u16) -> Port {
        Port {
            loopback: self.clone(),
            mtu,
            buffer: vec![0; 1 << 16],
            id: 0,
            pieces: IpDefragPool::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(SocketAddrV4, UdpSocket)>> {
        self.stand_ins.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Port {
    loopback: Loopback,
    mtu: u16,
    buffer: Vec<u8>,
    id: u16,
    pieces: IpDefragPool<Instant>,
}

struct Datagram {
    from: SocketAddrV4,
    to: SocketAddrV4,
    ttl: u8,
    payload: Vec<u8>,
}

impl Datagram {
    fn packets(&self, id: u16, mtu: u16) -> Result<Vec<Vec<u8>>> {
        let (from, to) = (self.from.ip().octets(), self.to.ip().octets());
        let mut ip = Ipv4Header::new(0, self.ttl, IpNumber::UDP, from, to)?;
        let udp =
            UdpHeader::with_ipv4_checksum(self.from.port(), self.to.port(), &ip, &self.payload)?;
        let whole = [&udp.to_bytes()[..], &self.payload].concat();
        let room = usize::from(mtu) - Ipv4Header::MIN_LEN;
        let each = if whole.len() <= room { room } else { room & !7 };
        (ip.identification, ip.dont_fragment) = (id, whole.len() <= room);
        let fragment = |(index, piece): (usize, &[u8])| {
            ip.set_payload_len(piece.len())?;
            ip.fragment_offset = IpFragOffset::try_new((index * each / 8).try_into()?)?;
            ip.more_fragments = (index + 1) * each < whole.len();
            ip.header_checksum = ip.calc_header_checksum();
            Ok([&ip.to_bytes()[..], piece].concat())
        };
        whole.chunks(each).enumerate().map(fragment).collect()
    }

    /// `None` until a datagram is whole, and for whatever the kernel would drop.
    fn from_packet(packet: &[u8], pieces: &mut IpDefragPool<Instant>) -> Option<Self> {
        let sliced = SlicedPacket::from_ip(packet).ok()?;
        let Some(NetSlice::Ipv4(ip)) = &sliced.net else { return None };
        let header = Some(ip.header().to_header()).filter(|h| h.protocol == IpNumber::UDP)?;
        let mut joined = None;
        if header.is_fragmenting_payload() {
            pieces.retain(|began| began.elapsed() < REASSEMBLY_LIMIT);
            joined = Some(pieces.process_sliced_packet(&sliced, Instant::now(), ()).ok()??.payload);
        }
        let (udp, payload) =
            UdpHeader::from_slice(joined.as_deref().unwrap_or(ip.payload().payload)).ok()?;
        (udp.calc_checksum_ipv4(&header, payload).ok()? == udp.checksum).then(|| Self {
            from: SocketAddrV4::new(header.source.into(), udp.source_port),
            to: SocketAddrV4::new(header.destination.into(), udp.destination_port),
            ttl: header.time_to_live,
            payload: payload.to_vec(),
        })
    }

    fn deliver(&self, loopback: &Loopback) -> Result<usize> {
        loopback.open(self.from)?;
        let stand_ins = loopback.lock();
        let (_, socket) =
            stand_ins.iter().find(|(remote, _)| *remote == self.from).context("gone")?;
        // The receiver counts hops by it.
        socket.set_ttl(self.ttl.into())?;
        Ok(socket.send_to(&self.payload, (Loopback::stand_in(*self.to.ip()), self.to.port()))?)
    }
}

impl AsFd for Port {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.loopback.arrivals.0.as_fd()
    }
}

impl PacketPort for Port {
    fn read(&mut self, take: &mut dyn FnMut(&[u8])) -> io::Result<usize> {
        let mut ready = [EpollEvent::empty()];
        if self.loopback.arrivals.wait(&mut ready, EpollTimeout::ZERO).unwrap_or(0) == 0 {
            return Ok(0);
        }
        if let Some(place) = ready[0].data().checked_sub(IS_TCP) {
            let (_, socket) = &self.loopback.tcp_ports()[place as usize];
            let length = socket.recv(&mut self.buffer).ok();
            length.inspect(|&length| take(&self.buffer[..length]));
            return Ok(length.iter().count());
        }
        let (to, socket) = &self.loopback.lock()[ready[0].data() as usize];
        let Some((length, sender)) = unless_empty(socket.recv_from(&mut self.buffer))? else {
            return Ok(0);
        };
        let from = SocketAddrV4::new(self.loopback.address, sender.port());
        let datagram =
            Datagram { from, to: *to, ttl: TTL, payload: self.buffer[..length].to_vec() };
        self.id = self.id.wrapping_add(1);
        let packets = datagram.packets(self.id, self.mtu).map_err(io::Error::other)?;
        packets.iter().for_each(|packet| take(packet));
        Ok(packets.len())
    }

    fn write(&mut self, packets: &mut dyn Iterator<Item = &[u8]>) -> io::Result<()> {
        let others = packets.filter(|packet| !self.loopback.deliver_tcp(packet));
        for datagram in others.filter_map(|packet| Datagram::from_packet(packet, &mut self.pieces))
        {
            datagram.deliver(&self.loopback).map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// A probe that finds the stand-in's socket full shows as loss.
    fn lost(&self) -> Result<u64> {
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(791),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_datagram_survives_any_mtu_and_order_but_no_damage(
            payload in prop::collection::vec(any::<u8>(), 1..5000),
            mtu in 68..1500u16,
            backwards: bool,
        ) {
            let (from, to) = ("198.19.0.1:7".parse().unwrap(), "198.19.0.2:9".parse().unwrap());
            let sent = Datagram { from, to, ttl: 9, payload };
            let mut packets = sent.packets(1, mtu).unwrap();
            prop_assert!(packets.iter().all(|packet| packet.len() <= mtu.into()));
            if backwards {
                packets.reverse();
            }
            let join = |packets: &[Vec<u8>]| {
                let mut pieces = IpDefragPool::new();
                packets.iter().filter_map(|p| Datagram::from_packet(p, &mut pieces)).collect::<Vec<_>>()
            };
            let [got] = &join(&packets)[..] else { panic!("not one datagram") };
            prop_assert_eq!((got.from, got.to, got.ttl, &got.payload), (from, to, 9, &sent.payload));
            *packets[0].last_mut().unwrap() ^= 1;
            prop_assert!(join(&packets).is_empty());
        }
    }
}
