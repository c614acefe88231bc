//! The packet path: applications' packets enter through a TUN device and cross each hop as one UDP
//! datagram, under the trial's protocol.

mod routes;
mod tun;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use hoplab_protocols::{Counters, Credentials, Forwarder, Outlet};

use crate::signal::{Service, Signal, poll_until, readable};
use crate::wire::{PacketPath, Plan};

pub const IP_AND_UDP_HEADERS: u16 = 28;
/// The least that IPv4 hosts must be able to take.
const SMALLEST_MTU: u16 = 576;

/// Where this node's own packets come from and go to. Reading never blocks.
trait PacketPort: AsFd + Send + 'static {
    fn read(&self, packet: &mut [u8]) -> io::Result<usize>;
    fn write(&self, packet: &[u8]) -> io::Result<usize>;
}

/// Which neighbour leads to a node. The descriptor turns readable when the answer may change.
trait NextHops: AsFd + Send + 'static {
    fn toward(&self, link_address: Ipv4Addr) -> Option<Ipv4Addr>;
    fn refresh(&mut self) -> Result<()>;
}

pub struct RunningPath {
    pub mtu: u16,
    step: Arc<AtomicU16>,
    pump: Service<Vec<Counters>>,
}

impl RunningPath {
    pub fn start(plan: &Plan, path: &PacketPath, credentials: Credentials) -> Result<Self> {
        let link_addresses: HashMap<_, _> =
            path.members.iter().map(|member| (member.address, member.link_address)).collect();
        let members = link_addresses.keys().copied().collect();
        let protocol = path.protocol.build(credentials)?;
        let forwarder = Forwarder::new(path.address, members, plan.tag, plan.steps.len(), protocol);
        let overhead = IP_AND_UDP_HEADERS + u16::try_from(forwarder.overhead())?;
        let mtu = plan.network.mtu.checked_sub(overhead).filter(|&mtu| mtu >= SMALLEST_MTU);
        let mtu = mtu.with_context(|| {
            format!("an MTU of {} has no room for {overhead} more bytes", plan.network.mtu)
        })?;

        let radio = UdpSocket::bind((plan.network.address, path.port))
            .with_context(|| format!("cannot open UDP port {}", path.port))?;
        radio.set_nonblocking(true)?;
        let ends = Ends {
            applications: tun::Tun::open(path.address, mtu)?,
            next_hops: routes::KernelRoutes::watch()?,
            radio,
            port: path.port,
            link_addresses,
        };
        let step = Arc::new(AtomicU16::new(0));
        let clock = Clock { issued_at: plan.issued_at, received: Instant::now() };
        let current = step.clone();
        let pump =
            Service::spawn("path", move |stop| pump(forwarder, ends, &current, clock, stop))?;
        Ok(Self { mtu, step, pump })
    }

    /// Packets that start from now on belong to `step`.
    pub fn enter(&self, step: u16) {
        self.step.store(step, Ordering::SeqCst);
    }

    pub fn stop(self) -> Result<Vec<Counters>> {
        self.pump.stop().context("the packet path failed")
    }
}

/// The controller's time, carried on by this node's monotonic clock.
struct Clock {
    issued_at: u64,
    received: Instant,
}

struct Ends<P, N> {
    applications: P,
    next_hops: N,
    radio: UdpSocket,
    port: u16,
    link_addresses: HashMap<Ipv4Addr, Ipv4Addr>,
}

impl<P: PacketPort, N: NextHops> Outlet for Ends<P, N> {
    fn send_toward(&mut self, destination: Ipv4Addr, frame: &[u8]) -> bool {
        let link_address = self.link_addresses.get(&destination);
        let next_hop = link_address.and_then(|&address| self.next_hops.toward(address));
        next_hop.is_some_and(|next_hop| self.radio.send_to(frame, (next_hop, self.port)).is_ok())
    }

    fn deliver(&mut self, packet: &[u8]) -> bool {
        self.applications.write(packet).is_ok()
    }
}

fn pump(
    mut forwarder: Forwarder,
    mut ends: Ends<impl PacketPort, impl NextHops>,
    step: &AtomicU16,
    clock: Clock,
    stop: &Signal,
) -> Result<Vec<Counters>> {
    let mut buffer = vec![0; usize::from(u16::MAX)];
    loop {
        let mut watched = [
            readable(stop),
            readable(&ends.next_hops),
            readable(&ends.radio),
            readable(&ends.applications),
        ];
        poll_until(&mut watched, None)?;
        let [stopped, rerouted, incoming, outgoing] = watched.map(|fd| fd.any() == Some(true));
        if stopped {
            return Ok(forwarder.counters().to_vec());
        }
        if rerouted {
            ends.next_hops.refresh()?;
        }
        // One packet each way per turn, so that a flood in one direction cannot starve the other.
        let step = step.load(Ordering::SeqCst);
        if incoming {
            if let Some(length) = unless_empty(ends.radio.recv(&mut buffer))? {
                let now = clock.issued_at + clock.received.elapsed().as_secs();
                forwarder.receive(step, now, &mut buffer[..length], &mut ends);
            }
        }
        if outgoing {
            if let Some(length) = unless_empty(ends.applications.read(&mut buffer))? {
                forwarder.originate(step, &buffer[..length], &mut ends);
            }
        }
    }
}

/// Turns "nothing to read now" into `None`.
pub fn unless_empty<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}
