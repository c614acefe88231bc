//! Datagrams for every node within reach: broadcasts on the trial's interfaces, or, where the
//! agent may not bind to those, one to each node.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use anyhow::{Context, Result};
use nix::libc;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use socket2::{Domain, Socket, Type};

use crate::host::family::node_of;
use crate::host::{Family, InterfaceName, Interfaces};
use crate::sys::io::unless_empty;
use crate::wire::Network;

const ALL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);

pub struct Broadcaster {
    sockets: Vec<UdpSocket>,
    targets: Vec<SocketAddr>,
    arrivals: Epoll,
}

impl AsFd for Broadcaster {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.arrivals.0.as_fd()
    }
}

fn bind(interface: Option<&InterfaceName>, address: SocketAddr) -> std::io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if let Some(interface) = interface {
        socket.bind_device(Some(interface.as_str().as_bytes()))?;
        socket.set_broadcast(true)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}

impl Broadcaster {
    pub fn open(
        interfaces: &Interfaces,
        network: &Network,
        family: Family,
        port: u16,
    ) -> Result<Self> {
        let at = |address: Ipv4Addr| SocketAddr::new(address.into(), port);
        let (sockets, targets): (std::io::Result<Vec<_>>, _) = if network.user_space {
            let neighbours = network.neighbours.iter().map(|neighbour| &neighbour.address);
            let others = neighbours.chain(&network.strangers).copied().map(at);
            (bind(None, at(network.address)).map(|socket| vec![socket]), others.collect())
        } else {
            let [any, all]: [IpAddr; 2] = family.choose(
                [Ipv4Addr::UNSPECIFIED, Ipv4Addr::BROADCAST].map(IpAddr::V4),
                [Ipv6Addr::UNSPECIFIED, ALL_NODES].map(IpAddr::V6),
            );
            let each = interfaces.names().map(|name| bind(Some(name), SocketAddr::new(any, port)));
            (each.collect(), vec![SocketAddr::new(all, port)])
        };
        let sockets = sockets.with_context(|| format!("cannot open port {port}"))?;
        let arrivals = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        for socket in &sockets {
            arrivals.add(socket, EpollEvent::new(EpollFlags::EPOLLIN, 0))?;
        }
        Ok(Self { sockets, targets, arrivals })
    }

    /// If an interface is down, the others will not hear this node, and say so.
    pub fn send(&self, datagram: &[u8]) {
        for socket in &self.sockets {
            self.targets.iter().for_each(|target| drop(socket.send_to(datagram, target)));
        }
    }

    /// Whether a datagram still waits in this node's queue.
    #[allow(unsafe_code)]
    pub fn has_unsent(&self) -> bool {
        self.sockets.iter().any(|socket| {
            let mut bytes: libc::c_int = 0;
            // SAFETY: this request writes one integer.
            unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) };
            bytes > 0
        })
    }

    /// The length and the sender of a datagram that waits.
    pub fn receive(&self, buffer: &mut [u8]) -> Result<Option<(usize, Ipv4Addr)>> {
        for socket in &self.sockets {
            if let Some((length, from)) = unless_empty(socket.recv_from(buffer))? {
                return Ok(Some((length, node_of(from.ip()))));
            }
        }
        Ok(None)
    }
}
