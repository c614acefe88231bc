//! The UDP socket towards neighbours. Many datagrams pass the kernel in one call (GSO and GRO),
//! but not on Android.
#![cfg_attr(not(target_os = "linux"), allow(unused))]

use std::io::{IoSlice, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, sendmsg, setsockopt,
    sockopt,
};

use crate::host::Datagrams;
use crate::host::family::{Family, node_of, socket_address};
use crate::sys::timestamps;

/// Enough for the bursts that come while a batch is signed.
const RECEIVE_BUFFER: usize = 2 << 20;
/// A busy radio holds the path back, so that the backlog is in its own counted queue.
const SEND_PATIENCE: Duration = Duration::from_millis(200);

pub struct LinkSocket {
    socket: UdpSocket,
    local: SocketAddr,
    buffer: Vec<u8>,
    segments_in_kernel: bool,
    counts: Arc<Datagrams>,
    /// As of the last arrival.
    overflowed: u32,
}

pub struct Arrival<'a> {
    pub from: Ipv4Addr,
    /// How long the datagrams lay in the socket.
    pub waited: Duration,
    pub datagrams: std::slice::Chunks<'a, u8>,
}

impl AsFd for LinkSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl LinkSocket {
    /// With `one_hop`, no kernel can carry a datagram past a relay's protocol.
    pub fn open(address: IpAddr, port: u16, one_hop: bool, counts: Arc<Datagrams>) -> Result<Self> {
        let local = SocketAddr::new(address, port);
        let socket =
            UdpSocket::bind(local).with_context(|| format!("cannot open UDP port {port}"))?;
        socket.set_write_timeout(Some(SEND_PATIENCE))?;
        if one_hop {
            Family::from(address).mark((&socket).into(), 1, 0)?;
        }
        // qemu-user has no stamps. A datagram's wait in the socket then counts as the link's.
        match timestamps::keep_stamped(&socket, RECEIVE_BUFFER) {
            Err(Errno::ENOPROTOOPT) => {}
            other => other?,
        }
        setsockopt(&socket, sockopt::RxqOvfl, &1).ok();
        // Kernels before 5.0 lack this, and older ones would ignore the request to segment.
        #[cfg(target_os = "linux")]
        let segments_in_kernel = setsockopt(&socket, sockopt::UdpGroSegment, &true).is_ok();
        #[cfg(not(target_os = "linux"))]
        let segments_in_kernel = false;
        Ok(Self {
            socket,
            local,
            buffer: vec![0; 1 << 16],
            segments_in_kernel,
            counts,
            overflowed: 0,
        })
    }

    /// `None` if nothing waits.
    pub fn receive(&mut self) -> Result<Option<Arrival<'_>>> {
        let (mut parts, mut control) = ([IoSliceMut::new(&mut self.buffer)], [0; 128]);
        let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::MSG_DONTWAIT);
        let message =
            match recvmsg::<SockaddrStorage>(socket, &mut parts, Some(&mut control), flags) {
                Err(Errno::EAGAIN | Errno::EINTR) => return Ok(None),
                other => other?,
            };
        let (total, from) =
            (message.bytes, node_of(socket_address(message.address).context("no sender")?.ip()));
        let (mut length, mut waited) = (total, Duration::ZERO);
        for item in message.cmsgs()? {
            match item {
                #[cfg(target_os = "linux")]
                ControlMessageOwned::UdpGroSegments(each) => length = each as usize,
                ControlMessageOwned::ScmTimestampns(at) => waited = timestamps::age(at),
                ControlMessageOwned::RxqOvfl(count) => self.overflowed = count,
                _ => {}
            }
        }
        // An empty datagram is passed on as one byte, so that it is counted as malformed.
        let datagrams = self.buffer[..total.max(1)].chunks(length.max(1));
        self.counts.received.fetch_add(datagrams.len() as u64, Relaxed);
        Ok(Some(Arrival { from, waited, datagrams }))
    }

    /// Says whether the kernel took all of them.
    pub fn send(&mut self, to: Ipv4Addr, datagrams: &[u8], length: usize) -> bool {
        let (to, count) = (
            SocketAddr::new(Family::from(self.local.ip()).address(to), self.local.port()),
            datagrams.len().div_ceil(length),
        );
        let mut sent = None;
        #[cfg(target_os = "linux")]
        if count > 1 && self.segments_in_kernel {
            let (parts, each) = ([IoSlice::new(datagrams)], length as u16);
            let (control, to) =
                ([ControlMessage::UdpGsoSegments(&each)], SockaddrStorage::from(to));
            match sendmsg(self.socket.as_raw_fd(), &parts, &control, MsgFlags::empty(), Some(&to)) {
                // The interface cannot compute checksums, which most radios cannot.
                Err(Errno::EIO | Errno::EINVAL) => self.segments_in_kernel = false,
                outcome => sent = Some(outcome.map_or(0, |_| count)),
            }
        }
        let sent = sent.unwrap_or_else(|| {
            datagrams.chunks(length).take_while(|one| self.socket.send_to(one, to).is_ok()).count()
        });
        self.counts.sent.fetch_add(sent as u64, Relaxed);
        sent == count
    }

    /// Arrivals for which the socket had no room, since it was opened. A burst counts once.
    pub fn lost(&self) -> Result<u64> {
        let address = u32::from_ne_bytes(node_of(self.local.ip()).octets());
        let local = format!("{address:08X}:{:04X}", self.local.port());
        let table = Family::from(self.local.ip()).choose("udp", "udp6");
        let Ok(sockets) = std::fs::read_to_string(format!("/proc/self/net/{table}")) else {
            return Ok(self.overflowed.into());
        };
        let mut rows = sockets.lines().map(str::split_whitespace);
        let drops = rows.find_map(|mut row| row.nth(1)?.ends_with(&local).then(|| row.last())?);
        Ok(drops.context("the path's socket is not listed")?.parse()?)
    }
}
