//! Who hears whom. Every node broadcasts full-size probes, and reports whose reached it and whose
//! its filter dropped. Broadcasts get no retries, so they go on until all nodes are satisfied.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};

use super::{Activity, Findings, Scene};
use crate::path::{IP_AND_UDP_HEADERS, unless_empty};
use crate::signal::{Service, Signal, Wake, readable};

/// Sent even if all neighbours answer at once, so that a leak has several chances to show.
const FIRST_PROBES: u32 = 3;
const FIRST_GAP: Duration = Duration::from_millis(1);
const RETRY_GAP: Duration = Duration::from_millis(25);

type Heard = BTreeMap<Ipv4Addr, u64>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    port: u16,
    patience_ms: u32,
}

pub struct LinkProof {
    task: Task,
    socket: UdpSocket,
    exchange: Option<Service<Heard>>,
}

impl Task {
    pub fn prepare(&self, scene: &Scene) -> Result<LinkProof> {
        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        socket.bind_device(Some(scene.interface.as_str().as_bytes()))?;
        socket.set_broadcast(true)?;
        socket.set_nonblocking(true)?;
        let address = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, self.port);
        socket.bind(&address.into()).with_context(|| format!("cannot open port {}", self.port))?;
        Ok(LinkProof { task: self.clone(), socket: socket.into(), exchange: None })
    }
}

fn neighbours(scene: &Scene) -> BTreeSet<Ipv4Addr> {
    scene.plan.network.neighbours.iter().map(|neighbour| neighbour.address).collect()
}

impl Activity for LinkProof {
    fn run(&mut self, scene: &Scene) -> Result<()> {
        let network = &scene.plan.network;
        // The sender is named inside: the kernel may pick another of the interface's addresses.
        let mut probe = [scene.tag().to_be_bytes(), network.address.octets()].concat();
        probe.resize(network.mtu.saturating_sub(IP_AND_UDP_HEADERS).max(8).into(), 0);
        let satisfied = Signal::new()?;
        let exchange = Exchange {
            socket: self.socket.try_clone()?,
            port: self.task.port,
            probe,
            awaited: neighbours(scene),
            satisfied: satisfied.clone(),
            heard: Heard::new(),
        };
        self.exchange = Some(Service::spawn("proof", |stop| exchange.run(stop))?);
        let patience = Duration::from_millis(self.task.patience_ms.into());
        scene.wait(Some(readable(&satisfied)), Some(Instant::now() + patience)).map(drop)
    }

    fn finish(self: Box<Self>, scene: &Scene, findings: &mut Findings) -> Result<()> {
        let heard = self.exchange.context("no probe was sent")?.stop()?;
        let reading = scene.filter.read(self.task.port);
        findings.note("heard", &heard)?;
        findings.note("dropped", reading.dropped_probes)?;
        findings.note("filter_intact", reading.intact)?;
        // The controller words the verdict. This error only keeps all nodes from measuring.
        let held = reading.intact && heard.keys().eq(&neighbours(scene));
        ensure!(held, "the topology does not hold");
        Ok(())
    }
}

struct Exchange {
    socket: UdpSocket,
    port: u16,
    probe: Vec<u8>,
    awaited: BTreeSet<Ipv4Addr>,
    satisfied: Signal,
    heard: Heard,
}

impl Exchange {
    fn run(mut self, stop: &Signal) -> Result<Heard> {
        let (mut sent, mut due) = (0, Instant::now());
        loop {
            let wake = stop.wait(Some(readable(&self.socket)), Some(due))?;
            self.drain()?;
            if wake == Wake::Raised {
                return Ok(self.heard);
            }
            if Instant::now() >= due {
                // If the interface is down, the neighbours will report this node as unheard.
                let everyone = (IpAddr::from(Ipv4Addr::BROADCAST), self.port);
                let _ = self.socket.send_to(&self.probe, everyone);
                sent += 1;
                due = Instant::now() + if sent < FIRST_PROBES { FIRST_GAP } else { RETRY_GAP };
            }
            if sent >= FIRST_PROBES && self.awaited.is_empty() {
                self.satisfied.raise();
            }
        }
    }

    fn drain(&mut self) -> Result<()> {
        let mut buffer = vec![0; self.probe.len() + 1];
        while let Some(length) = unless_empty(self.socket.recv(&mut buffer))? {
            let (tag, sender) = (&buffer[..4], &buffer[4..8]);
            if length == self.probe.len() && *tag == self.probe[..4] && *sender != self.probe[4..8]
            {
                let sender = Ipv4Addr::from(<[u8; 4]>::try_from(sender)?);
                self.awaited.remove(&sender);
                *self.heard.entry(sender).or_default() += 1;
            }
        }
        Ok(())
    }
}
