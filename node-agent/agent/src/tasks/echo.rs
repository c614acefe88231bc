//! Timed probes and their reflector, after RFC 8762: the kernel stamps arrivals and departures,
//! and a reply says how long the reflector held the probe.
//!
//! ```text
//! tag u32 | sequence u32 | is_reply u8 | hops out u8 | nanoseconds held u48 | zeros
//! ```

use std::io::IoSliceMut;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::socket::{
    ControlMessageOwned, MsgFlags, SockaddrStorage, TimestampingFlag, recvmsg, setsockopt, sockopt,
};

use crate::host::family::{Family, socket_address};
use crate::sys::cancel::{Service, Wake, readable};

pub const PROBE_LEN: usize = 16;
pub const START_TTL: u8 = 255;
/// With the host's default, a burst of large probes would overflow here and count as lost.
const RECEIVE_BUFFER: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub tag: u32,
    pub sequence: u32,
    pub reflection: Option<Reflection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reflection {
    pub hops_out: u8,
    pub held: Duration,
}

impl Probe {
    fn encode(self) -> [u8; PROBE_LEN] {
        let last = self.reflection.map_or(0, |Reflection { hops_out, held }| {
            1 << 56 | u128::from(hops_out) << 48 | held.as_nanos().min((1 << 48) - 1)
        });
        (u128::from(self.tag) << 96 | u128::from(self.sequence) << 64 | last).to_be_bytes()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let word = u128::from_be_bytes(*bytes.first_chunk()?);
        let held = Duration::from_nanos(word as u64 & ((1 << 48) - 1));
        let reflection =
            ((word >> 56) as u8 == 1).then_some(Reflection { hops_out: (word >> 48) as u8, held });
        Some(Self { tag: (word >> 96) as u32, sequence: (word >> 64) as u32, reflection })
    }
}

/// A moment on the real-time clock, which is the one that the kernel stamps with.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub at: Duration,
    pub by_kernel: bool,
}

impl Stamp {
    pub fn now() -> Self {
        Self { at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), by_kernel: false }
    }
}

pub struct Received {
    pub probe: Probe,
    pub from: SocketAddr,
    pub length: usize,
    pub hops: u8,
    /// Its padding is no longer all zeros.
    pub corrupted: bool,
    pub stamp: Stamp,
}

pub struct EchoSocket {
    socket: UdpSocket,
    tag: u32,
    buffer: Vec<u8>,
}

impl AsFd for EchoSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl EchoSocket {
    fn bind(address: IpAddr, port: u16, tag: u32) -> Result<Self> {
        let socket = UdpSocket::bind((address, port))
            .with_context(|| format!("cannot open UDP port {port}"))?;
        socket.set_nonblocking(true)?;
        Family::from(address).mark((&socket).into(), START_TTL, 0)?;
        match address {
            IpAddr::V4(_) => setsockopt(&socket, sockopt::Ipv4RecvTtl, &true)?,
            IpAddr::V6(_) => setsockopt(&socket, sockopt::Ipv6RecvHopLimit, &true)?,
        }
        // Without stamps, probes are timed by the agent, and say so.
        let _ = crate::sys::timestamps::keep_stamped(&socket, RECEIVE_BUFFER);
        Ok(Self { socket, tag, buffer: vec![0; usize::from(u16::MAX)] })
    }

    pub fn prober(address: IpAddr, tag: u32) -> Result<Self> {
        let echo = Self::bind(address, 0, tag)?;
        // Stamped before the interface's queue, so that waiting in it counts, as it does for users.
        let stamps = TimestampingFlag::from_bits_retain(nix::libc::SOF_TIMESTAMPING_TX_SCHED)
            | TimestampingFlag::SOF_TIMESTAMPING_SOFTWARE
            | TimestampingFlag::SOF_TIMESTAMPING_OPT_TSONLY;
        let _ = setsockopt(&echo.socket, sockopt::Timestamping, &stamps);
        Ok(echo)
    }

    /// Sends a probe of `length` bytes and returns when it left.
    pub fn probe(&mut self, to: SocketAddr, sequence: u32, length: usize) -> Result<Stamp> {
        let mut datagram = vec![0; length.max(PROBE_LEN)];
        let probe = Probe { tag: self.tag, sequence, reflection: None };
        datagram[..PROBE_LEN].copy_from_slice(&probe.encode());
        let before = Stamp::now();
        send_or_lose(&self.socket, &datagram, to)?;
        let left = self.departures().into_iter().find(|&at| at >= before.at);
        Ok(left.map_or(before, |at| Stamp { at, by_kernel: true }))
    }

    fn departures(&mut self) -> Vec<Duration> {
        let mut control = [0; 256];
        let mut stamps = Vec::new();
        let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::MSG_ERRQUEUE);
        // A stamp has no data. But qemu-user reports success for any call without a buffer.
        let mut unused = [0];
        let mut parts = [IoSliceMut::new(&mut unused)];
        while let Ok(message) = recvmsg::<()>(socket, &mut parts, Some(&mut control), flags) {
            for item in message.cmsgs().into_iter().flatten() {
                if let ControlMessageOwned::ScmTimestampsns(times) = item {
                    stamps.push(times.system.into());
                }
            }
        }
        stamps
    }

    /// The next waiting probe or reply of this step.
    pub fn receive(&mut self) -> Result<Option<Received>> {
        let mut control = [0; 256];
        loop {
            let mut parts = [IoSliceMut::new(&mut self.buffer)];
            let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::empty());
            let message =
                match recvmsg::<SockaddrStorage>(socket, &mut parts, Some(&mut control), flags) {
                    Err(Errno::EAGAIN) => break,
                    other => other?,
                };
            let (mut stamp, mut ttl) = (Stamp::now(), None);
            for item in message.cmsgs()? {
                match item {
                    ControlMessageOwned::ScmTimestampns(at) => {
                        stamp = Stamp { at: at.into(), by_kernel: true };
                    }
                    ControlMessageOwned::Ipv4Ttl(value)
                    | ControlMessageOwned::Ipv6HopLimit(value) => ttl = u8::try_from(value).ok(),
                    _ => {}
                }
            }
            let (length, from) =
                (message.bytes, socket_address(message.address).context("no sender")?);
            let hops = (START_TTL - ttl.context("the kernel gave no TTL")?).saturating_add(1);
            match Probe::decode(&self.buffer[..length]) {
                Some(probe) if probe.tag == self.tag => {
                    let corrupted = self.buffer[PROBE_LEN..length].iter().any(|&byte| byte != 0);
                    return Ok(Some(Received { probe, from, length, hops, corrupted, stamp }));
                }
                _ => {}
            }
        }
        // A departure stamp that came late would keep the socket ready for ever.
        self.departures();
        Ok(None)
    }

    fn reflect(&mut self, received: &Received) {
        let held = Stamp::now().at.saturating_sub(received.stamp.at);
        let reflection = Some(Reflection { hops_out: received.hops, held });
        self.buffer[..PROBE_LEN].copy_from_slice(&Probe { reflection, ..received.probe }.encode());
        // A reply that cannot be sent shows as loss at the prober.
        let _ = self.socket.send_to(&self.buffer[..received.length], received.from);
    }
}

/// A datagram that finds no route or no room in this node's queue is lost like any other.
pub fn send_or_lose(socket: &UdpSocket, datagram: &[u8], to: SocketAddr) -> Result<()> {
    // A blackhole route gives EINVAL, and a firewall EPERM.
    use Errno::{EAGAIN, EHOSTUNREACH, EINVAL, ENETDOWN, ENETUNREACH, ENOBUFS, EPERM};
    let Err(error) = socket.send_to(datagram, to) else { return Ok(()) };
    match error.raw_os_error().map(Errno::from_raw) {
        Some(EAGAIN | EHOSTUNREACH | EINVAL | ENETDOWN | ENETUNREACH | ENOBUFS | EPERM) => Ok(()),
        _ => Err(error).with_context(|| format!("cannot send to {to}")),
    }
}

/// Answers probes until stopped, and then says how many it got.
pub fn reflector(address: IpAddr, port: u16, tag: u32) -> Result<Service<u64>> {
    let mut socket = EchoSocket::bind(address, port, tag)?;
    Service::spawn("reflector", move |stop| {
        let mut count = 0;
        while stop.wait(Some(readable(&socket)), None)? != Wake::Raised {
            if let Some(received) = socket.receive()?.filter(|r| r.probe.reflection.is_none()) {
                socket.reflect(&received);
                count += 1;
            }
        }
        Ok(count)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LOCALHOST: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    #[test]
    fn the_time_that_a_reflector_dawdles_is_reported() {
        let mut reflector = EchoSocket::bind(LOCALHOST, 0, 9).unwrap();
        let to = SocketAddr::new(LOCALHOST, reflector.socket.local_addr().unwrap().port());
        let mut prober = EchoSocket::prober(LOCALHOST, 9).unwrap();
        let mut stranger = EchoSocket::prober(LOCALHOST, 10).unwrap();
        let receive = |socket: &mut EchoSocket| {
            crate::sys::cancel::poll_until(&mut [readable(socket)], None).unwrap();
            socket.receive().unwrap()
        };
        stranger.probe(to, 1, 16).unwrap();
        assert!(receive(&mut reflector).is_none());

        let sent = prober.probe(to, 5, 100).unwrap();
        let probe = receive(&mut reflector).unwrap();
        std::thread::sleep(Duration::from_millis(30));
        reflector.reflect(&probe);
        let reply = receive(&mut prober).unwrap();

        let reflection = reply.probe.reflection.unwrap();
        assert!(sent.by_kernel && reply.stamp.by_kernel);
        assert_eq!((reply.probe.sequence, reply.length), (5, 100));
        assert_eq!((reflection.hops_out, reply.hops), (1, 1));
        assert!(reflection.held >= Duration::from_millis(30));
        assert!(reflection.held <= reply.stamp.at - sent.at);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(8762),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn probes_survive_encoding(
            tag: u32,
            sequence: u32,
            reply in proptest::option::of((any::<u8>(), 0..1u64 << 48)),
            cut in 0..PROBE_LEN,
        ) {
            let reflection = reply
                .map(|(hops_out, nanos)| Reflection { hops_out, held: Duration::from_nanos(nanos) });
            let probe = Probe { tag, sequence, reflection };
            prop_assert_eq!(Probe::decode(&probe.encode()), Some(probe));
            prop_assert_eq!(Probe::decode(&probe.encode()[..cut]), None);
        }
    }
}
