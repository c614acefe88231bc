//! Joins the router to its port, to the kernel's routes, and to packets that find no route.

use std::collections::HashMap;
use std::io::{IoSlice, IoSliceMut};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::AsRawFd;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use etherparse::Ipv4HeaderSlice;
use hoplab_aodv::{Action, Message, PORT, Router, Settings};
use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrIn, recvmsg, sendmsg, setsockopt,
    sockopt,
};
use socket2::{Domain, Socket, Type};
use tun_rs::{DeviceBuilder, SyncDevice};

use super::traffic::Traffic;
use crate::datapath::{Onward, RouteUses};
use crate::host::Addressing;
use crate::host::{Family, InterfaceName, NO_ROUTE_YET, process};
use crate::sys::cancel::{CancelToken, Inbox, poll_until, readable};
use crate::sys::io::unless_empty;

/// The kernel sends packets here that have no route of their own.
const TUN_NAME: &str = "hoplab-aodv";
/// From one source in one turn, so that a flood cannot hold up the others.
const INTAKE: usize = 64;

/// Where the router runs.
pub struct Site {
    pub interfaces: Vec<InterfaceName>,
    pub mtu: u16,
    pub broadcast: Ipv4Addr,
    /// Set if it has run before, and others may remember that: the time since its first start.
    pub restarted_at: Option<Duration>,
    pub report: Box<dyn Fn(String) + Send>,
}

struct Port {
    socket: Socket,
    interface: u32,
}

pub struct Daemon {
    router: Router<Vec<u8>>,
    address: Ipv4Addr,
    broadcast: Ipv4Addr,
    zero: Instant,
    ports: Vec<Port>,
    /// By neighbour: the port on which it was last heard.
    heard_on: HashMap<Ipv4Addr, usize>,
    traffic: Traffic,
    routes: Addressing,
    unrouted: SyncDevice,
    /// Hands packets that have waited back to the kernel.
    raw: Socket,
    buffer: Vec<u8>,
    report: Box<dyn Fn(String) + Send>,
}

impl Port {
    fn open(interface: &InterfaceName) -> Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::DGRAM.nonblocking(), None)?;
        socket.bind_device(Some(interface.as_str().as_bytes()))?;
        socket.set_broadcast(true)?;
        // A message for a neighbour goes straight to it, whatever the routes say.
        setsockopt(&socket, sockopt::DontRoute, &true)?;
        setsockopt(&socket, sockopt::Ipv4RecvTtl, &true)?;
        let any = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, PORT);
        socket.bind(&any.into()).with_context(|| format!("cannot open UDP port {PORT}"))?;
        Ok(Self { socket, interface: nix::net::if_::if_nametoindex(interface.as_str())? })
    }

    /// The sender, the TTL and the length.
    fn receive(&self, buffer: &mut [u8]) -> Result<Option<(Ipv4Addr, u8, usize)>> {
        let (mut parts, mut control) = ([IoSliceMut::new(buffer)], [0; 64]);
        let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::empty());
        let message = match recvmsg::<SockaddrIn>(socket, &mut parts, Some(&mut control), flags) {
            Err(Errno::EAGAIN) => return Ok(None),
            other => other?,
        };
        let ttl = message.cmsgs()?.find_map(|item| match item {
            ControlMessageOwned::Ipv4Ttl(ttl) => u8::try_from(ttl).ok(),
            _ => None,
        });
        Ok(Some((message.address.context("no sender")?.ip(), ttl.unwrap_or(1), message.bytes)))
    }

    /// What the interface does not take is lost like any message.
    fn send(&self, from: Ipv4Addr, to: Ipv4Addr, ttl: u8, message: &Message) -> Result<()> {
        self.socket.set_ttl_v4(ttl.into())?;
        // The interface may have other addresses.
        let [source, none] = [from, Ipv4Addr::UNSPECIFIED]
            .map(|address| libc::in_addr { s_addr: u32::from_ne_bytes(address.octets()) });
        let info = libc::in_pktinfo {
            ipi_ifindex: self.interface as _,
            ipi_spec_dst: source,
            ipi_addr: none,
        };
        let (bytes, to) = (message.encode(), SockaddrIn::from(SocketAddrV4::new(to, PORT)));
        let (parts, control) = ([IoSlice::new(&bytes)], [ControlMessage::Ipv4PacketInfo(&info)]);
        let _ = sendmsg(self.socket.as_raw_fd(), &parts, &control, MsgFlags::empty(), Some(&to));
        Ok(())
    }
}

/// The kernel removes the device, with its routes, when the agent closes it or dies.
fn catch_unrouted(settings: &Settings, mtu: u16) -> Result<SyncDevice> {
    let device = DeviceBuilder::new().name(TUN_NAME).mtu(mtu).build_sync();
    let device = device.context("cannot make a TUN device for AODV")?;
    device.set_nonblocking(true)?;
    // Two halves are more specific than the route that comes with an interface's address.
    let (address, length) = (settings.address, settings.prefix_len + 1);
    let half = 1 << (32 - length);
    let route = |offset: u32| {
        let start = Ipv4Addr::from(address.to_bits() & !(half - 1) & !half | offset);
        format!(
            "route add {start}/{length} via {NO_ROUTE_YET} dev {TUN_NAME} onlink src {address} hoplimit 255\n"
        )
    };
    process::run("ip", &["-batch", "-"], &[0, half].map(route).concat())?;
    Ok(device)
}

impl Daemon {
    pub fn open(settings: Settings, site: Site) -> Result<Self> {
        let raw =
            Socket::new(Domain::IPV4, Type::RAW.nonblocking(), Some(libc::IPPROTO_RAW.into()))?;
        Ok(Self {
            address: settings.address,
            broadcast: site.broadcast,
            zero: Instant::now() - site.restarted_at.unwrap_or_default(),
            ports: site.interfaces.iter().map(Port::open).collect::<Result<_>>()?,
            heard_on: HashMap::new(),
            traffic: Traffic::open(&site.interfaces, &settings)?,
            routes: Addressing::open(Family::V4, settings.address, site.mtu)?,
            unrouted: catch_unrouted(&settings, site.mtu)?,
            raw,
            buffer: vec![0; 1 << 16],
            report: site.report,
            router: match site.restarted_at {
                Some(time) => Router::restarted(settings, time.as_millis() as u64),
                None => Router::new(settings),
            },
        })
    }

    /// A letter in `orders` makes it forget its routes, and is dropped once they have gone.
    /// It also removes them when it is stopped.
    pub fn run(
        mut self,
        stop: &CancelToken,
        orders: Option<&Inbox<mpsc::Sender<()>>>,
        uses: Option<&RouteUses>,
    ) -> Result<()> {
        let uses = uses.map(RouteUses::lock);
        loop {
            let due = self.router.due().into_iter().chain(self.traffic.due()).min();
            let mut watched = vec![readable(stop), readable(&self.unrouted)];
            watched.extend(self.ports.iter().map(|port| readable(&port.socket)));
            watched.extend(orders.map(readable).into_iter().chain(uses.as_deref().map(readable)));
            watched.extend(self.traffic.awaited().map(readable));
            poll_until(&mut watched, due.map(|due| self.zero + Duration::from_millis(due)))?;
            let (stopped, now) =
                (watched[0].any() == Some(true), self.zero.elapsed().as_millis() as u64);
            let letters = orders.map(Inbox::take).unwrap_or_default();
            let forgets = stopped || !letters.is_empty();

            self.traffic.report(&mut self.router, now, forgets)?;
            for used in uses.iter().flat_map(|uses| uses.take()) {
                match used.onward {
                    Onward::NoRoute => self.router.lacks_route(used.source, used.to, None, now),
                    _ => self.router.carried(used.source, used.to, now),
                }
            }
            self.take_messages(now)?;
            self.take_unrouted(now)?;
            self.router.tick(now);
            if forgets {
                self.router.forget();
            }
            self.router.take_actions().into_iter().try_for_each(|action| self.carry_out(action))?;
            if stopped {
                return Ok(());
            }
        }
    }

    fn take_messages(&mut self, now: u64) -> Result<()> {
        for (place, port) in self.ports.iter().enumerate() {
            for _ in 0..INTAKE {
                let Some((from, ttl, length)) = port.receive(&mut self.buffer)? else { break };
                if let Some(message) = Message::parse(&self.buffer[..length]) {
                    if self.ports.len() > 1 && self.router.is_in_network(from) {
                        self.heard_on.insert(from, place);
                    }
                    self.router.receive(from, ttl, &message, now);
                }
            }
        }
        Ok(())
    }

    fn take_unrouted(&mut self, now: u64) -> Result<()> {
        for _ in 0..INTAKE {
            let Some(length) = unless_empty(self.unrouted.recv(&mut self.buffer))? else { break };
            if let Ok(header) = Ipv4HeaderSlice::from_slice(&self.buffer[..length]) {
                let packet = Some(self.buffer[..length].to_vec());
                self.router.lacks_route(
                    header.source_addr(),
                    header.destination_addr(),
                    packet,
                    now,
                );
            }
        }
        Ok(())
    }

    fn carry_out(&self, action: Action<Vec<u8>>) -> Result<()> {
        let port_to = |neighbour| &self.ports[self.heard_on.get(&neighbour).copied().unwrap_or(0)];
        match action {
            Action::Send { to: Some(to), ttl, message } => {
                port_to(to).send(self.address, to, ttl, &message)?
            }
            Action::Send { to: None, ttl, message } => {
                for port in &self.ports {
                    port.send(self.address, self.broadcast, ttl, &message)?;
                }
            }
            Action::Route { to, next_hop: Some(via) } => {
                self.routes.replace_routes(port_to(via).interface, &[(to, Some(via))])?
            }
            Action::Route { to, next_hop: None } => self.routes.delete_route(to)?,
            Action::Release(packet) => {
                let to = Ipv4HeaderSlice::from_slice(&packet)?.destination_addr();
                // As with any packet, a full queue loses it.
                let _ = self.raw.send_to(&packet, &SocketAddrV4::new(to, 0).into());
            }
            Action::NotFound { to } => (self.report)(format!("no request for {to} was answered")),
            Action::LinkLost { neighbour } => {
                (self.report)(format!("lost the link to {neighbour}"))
            }
        }
        Ok(())
    }
}
