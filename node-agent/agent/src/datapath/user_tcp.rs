//! TCP for a node that has no TUN device, so that its kernel's TCP cannot reach the packet path.
//! smoltcp speaks it, and each connection reaches its task as one end of a socket pair.
//!
//! As a sender it has a fixed window and no congestion control.

use std::io::{Read, Write};
use std::net::SocketAddrV4;
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::poll::{PollFd, PollFlags};
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet};
use smoltcp::phy::{self, DeviceCapabilities, Medium};
use smoltcp::socket::tcp::{self, SocketBuffer, State};
use smoltcp::time::Instant as Time;
use smoltcp::wire::{HardwareAddress, IpCidr};
use socket2::{Domain, Socket, Type};

use super::Loopback;
use crate::sys::cancel::{CancelToken, Inbox, Mailbox, Service, mailbox, poll_until, readable};
use crate::sys::io::unless_empty;

/// It fits a radio's queue, so the sender causes no loss by itself.
const SEND_WINDOW: usize = 64 << 10;
const RECEIVE_WINDOW: usize = 1 << 20;
/// For handshakes that are given up half way.
const SPARE_LISTENERS: u16 = 4;
const FIRST_OWN_PORT: u16 = 40_000;
const PREFIX_LEN: u8 = 16;

enum Order {
    Listen(u16),
    Connect { server: SocketAddrV4, count: u16, resets: bool },
}

pub struct UserTcp {
    /// Each once its handshake is done.
    pub connections: Inbox<Socket>,
    orders: Mailbox<Order>,
    _thread: Service<()>,
}

impl UserTcp {
    /// For the connections to or from `port`.
    pub fn start(loopback: &Loopback, port: u16, mtu: u16) -> Result<Self> {
        let mut wire = Wire { packets: loopback.open_tcp(port)?, mtu };
        let mut config = Config::new(HardwareAddress::Ip);
        config.random_seed = crate::sys::clock::told().1.as_nanos() as u64;
        let mut interface = Interface::new(config, &mut wire, Time::now());
        let address = IpCidr::new(loopback.address.into(), PREFIX_LEN);
        interface.update_ip_addrs(|addresses| addresses.extend([address]));
        let ((orders, their_orders), (opened, connections)) = (mailbox()?, mailbox()?);
        let sockets = SocketSet::new(Vec::new());
        let stack = Stack { wire, interface, sockets, port, bridges: Vec::new(), opened };
        let _thread = Service::spawn("tcp", move |stop| stack.run(&their_orders, stop))?;
        Ok(Self { connections, orders, _thread })
    }

    pub fn listen(&self, connections: u16) {
        self.orders.send(Order::Listen(connections + SPARE_LISTENERS));
    }

    /// With `resets`, closing a connection discards what it has not sent yet.
    pub fn connect(&self, server: SocketAddrV4, count: u16, resets: bool) {
        self.orders.send(Order::Connect { server, count, resets });
    }
}

struct Stack {
    wire: Wire,
    interface: Interface,
    sockets: SocketSet<'static>,
    port: u16,
    bridges: Vec<Bridge>,
    opened: Mailbox<Socket>,
}

/// Copies between a connection and its task.
struct Bridge {
    handle: SocketHandle,
    /// From the handshake until either side has closed.
    task: Option<Socket>,
    has_opened: bool,
    resets: bool,
}

impl Stack {
    fn run(mut self, orders: &Inbox<Order>, stop: &CancelToken) -> Result<()> {
        loop {
            orders.take().into_iter().try_for_each(|order| self.obey(&order))?;
            self.interface.poll(Time::now(), &mut self.wire, &mut self.sockets);
            for bridge in &mut self.bridges {
                bridge.copy(self.sockets.get_mut(bridge.handle), &self.opened)?;
            }
            let pause = self.interface.poll_delay(Time::now(), &self.sockets);
            let mut watched = vec![readable(stop), readable(orders), readable(&self.wire.packets)];
            let bridged = self.bridges.iter().filter_map(|b| b.watched(self.sockets.get(b.handle)));
            watched.extend(bridged);
            poll_until(&mut watched, pause.map(|pause| Instant::now() + Duration::from(pause)))?;
            if watched[0].any() == Some(true) {
                return Ok(());
            }
        }
    }

    fn obey(&mut self, order: &Order) -> Result<()> {
        let (&Order::Listen(count) | &Order::Connect { count, .. }) = order;
        for number in 0..count {
            let [received, sent] = [RECEIVE_WINDOW, SEND_WINDOW].map(|size| vec![0; size]);
            let mut socket = tcp::Socket::new(SocketBuffer::new(received), SocketBuffer::new(sent));
            socket.set_hop_limit(Some(u8::MAX));
            match *order {
                Order::Listen(_) => socket.listen(self.port)?,
                Order::Connect { server, .. } => {
                    socket.connect(self.interface.context(), server, FIRST_OWN_PORT + number)?;
                }
            }
            let resets = matches!(order, Order::Connect { resets: true, .. });
            let handle = self.sockets.add(socket);
            self.bridges.push(Bridge { handle, task: None, has_opened: false, resets });
        }
        Ok(())
    }
}

impl Bridge {
    fn copy(&mut self, socket: &mut tcp::Socket, opened: &Mailbox<Socket>) -> Result<()> {
        if !self.has_opened && matches!(socket.state(), State::Established | State::CloseWait) {
            let (ours, theirs) = Socket::pair(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
            (self.task, self.has_opened) = (Some(ours), true);
            opened.send(theirs);
        }
        let Some(mut task) = self.task.as_ref() else { return Ok(()) };
        let mut hang_up = [PollFd::new(task.as_fd(), PollFlags::empty())];
        let mut has_closed = self.resets && poll_until(&mut hang_up, Some(Instant::now()))?;
        while socket.can_recv() {
            // What a task that has gone cannot take is dropped.
            let write =
                |bytes: &mut [u8]| unless_empty(task.write(bytes)).unwrap_or(Some(bytes.len()));
            if socket.recv(counted(write))?.is_none() {
                break;
            }
        }
        while socket.can_send() && !has_closed {
            let read = |room: &mut [u8]| unless_empty(task.read(room)).unwrap_or(Some(0));
            let Some(length) = socket.send(counted(read))? else { break };
            has_closed = length == 0;
        }
        match (has_closed, self.resets) {
            (true, true) => socket.abort(),
            (true, false) => socket.close(),
            (false, _) if socket.may_recv() => return Ok(()),
            (false, _) => {}
        }
        self.task = None;
        Ok(())
    }

    fn watched(&self, socket: &tcp::Socket) -> Option<PollFd<'_>> {
        let mut events = PollFlags::empty();
        events.set(PollFlags::POLLIN, socket.can_send());
        events.set(PollFlags::POLLOUT, socket.can_recv());
        // A task that has closed is always ready, though what it wrote may have to wait for room.
        let task = self.task.as_ref().filter(|_| self.resets || !events.is_empty())?;
        Some(PollFd::new(task.as_fd(), events))
    }
}

/// Gives smoltcp the number of bytes that were moved, and the caller `None` if none could be yet.
fn counted(
    mut copy: impl FnMut(&mut [u8]) -> Option<usize>,
) -> impl FnMut(&mut [u8]) -> (usize, Option<usize>) {
    move |bytes| copy(bytes).map_or((0, None), |length| (length, Some(length)))
}

/// IP packets to and from the packet path.
struct Wire {
    packets: UnixDatagram,
    mtu: u16,
}

struct Received(Vec<u8>);
struct Sending<'a>(&'a UnixDatagram);

impl phy::Device for Wire {
    type RxToken<'a> = Received;
    type TxToken<'a> = Sending<'a>;

    fn receive(&mut self, _: Time) -> Option<(Received, Sending<'_>)> {
        let mut packet = vec![0; self.mtu.into()];
        let length = self.packets.recv(&mut packet).ok()?;
        packet.truncate(length);
        Some((Received(packet), Sending(&self.packets)))
    }

    fn transmit(&mut self, _: Time) -> Option<Sending<'_>> {
        Some(Sending(&self.packets))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        (capabilities.medium, capabilities.max_transmission_unit) = (Medium::Ip, self.mtu.into());
        capabilities
    }
}

impl phy::RxToken for Received {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, take: F) -> R {
        take(&self.0)
    }
}

impl phy::TxToken for Sending<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        let mut packet = vec![0; length];
        let filled = fill(&mut packet);
        // A packet that finds no room is lost, and sent again like any other.
        let _ = self.0.send(&packet);
        filled
    }
}
