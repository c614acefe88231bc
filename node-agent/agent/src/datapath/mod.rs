//! The packet path: applications' packets enter through a TUN device and cross each hop as one UDP
//! datagram, under the trial's protocol.

mod cores;
mod event_loop;
mod external_protocol;
mod link_socket;
mod loopback;
mod overhearing;
mod route_use;
mod routes;
mod service_station;
#[cfg(target_os = "linux")]
mod tun;
mod user_tcp;

use std::io::{self};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::sync::{Mutex, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};
use hoplab_protocols::{Credentials, Flow, Forwarder, Passage, Report, Settings, Setup};

use crate::host::{Family, InterfaceName, KernelRoutes, NeighbourFilter, UsageCounter};
use crate::results::gauges::Gauges;
use crate::sandbox::Sandbox;
use crate::sys::cancel::{Mailbox, Service, mailbox};
use crate::wire::{PacketPath, Plan, Sample};
use cores::Cores;
use event_loop::{Command, Ends, EventLoop};
use external_protocol::ProgramPipe;
pub use hoplab_protocols::Onward;
pub use loopback::Loopback;
use overhearing::Overhearing;
use route_use::RouteReporter;
pub use route_use::{Listener, RouteUse, RouteUses};
use serde::Serialize;
pub use service_station::ServiceStation;
pub use user_tcp::UserTcp;

pub const TUN_NAME: &str = "hoplab0";

/// For an agent that is frozen, and so cannot close it.
pub fn remove_tun() -> Result<()> {
    if TUN_NAME.parse::<InterfaceName>()?.exists() {
        crate::host::process::run("ip", &["link", "delete", TUN_NAME], "")?;
    }
    Ok(())
}

/// Jumbo frames. Beyond that, a frame with its signatures could outgrow its length fields.
const LARGEST_MTU: u16 = 9000;

/// Where this node's own packets come from and go to. Reading never blocks.
trait PacketPort: AsFd + Send + 'static {
    /// Hands over the packets of one read, and returns how many: 0 if nothing waits.
    fn read(&mut self, take: &mut dyn FnMut(&[u8])) -> io::Result<usize>;
    fn write(&mut self, packets: &mut dyn Iterator<Item = &[u8]>) -> io::Result<()>;
    /// Packets that were lost before they could be read, since the port was opened.
    fn lost(&self) -> Result<u64>;
}

/// Which neighbour leads to a node. The descriptor turns readable when the answer may change.
trait NextHops: AsFd + Send + 'static {
    fn toward(&self, link_address: Ipv4Addr) -> Option<Ipv4Addr>;
    fn refresh(&mut self) -> Result<()>;
}

/// What the packet path needs of the node.
pub struct DatapathHost<'a> {
    pub usage: &'a UsageCounter,
    pub gauges: &'a Gauges,
    pub station: &'a ServiceStation,
}

/// For a user's protocol.
pub struct Watching<'a> {
    /// Where it may overhear.
    pub interface: Option<&'a InterfaceName>,
    /// Is told the next hops that it chooses.
    pub listener: Option<Listener>,
}

pub struct RunningPath {
    pub mtu: u16,
    /// Set if there is no TUN device.
    pub loopback: Option<Loopback>,
    /// Set if a daemon finds routes on demand.
    pub route_uses: Option<RouteUses>,
    commands: Mailbox<Command>,
    event_loop: Service<Report>,
    failures: Mutex<mpsc::Receiver<anyhow::Error>>,
    clock_zero: Instant,
    /// When each step began, on the forwarder's clock.
    entered: Vec<u64>,
}

#[derive(Serialize)]
struct PassageDetail {
    is_reply: bool,
    verifying_ms: f64,
    signing_ms: f64,
}

impl RunningPath {
    /// `received` is when the plan came, which ties this node's clock to the controller's.
    pub fn start(
        node: &DatapathHost,
        plan: &Plan,
        path: &PacketPath,
        credentials: &Credentials,
        sandbox: Option<&Sandbox>,
        received: Instant,
        watching: Watching,
    ) -> Result<Self> {
        let family = Family::of(&plan.network);
        let aodv = plan.network.daemon.as_ref().and_then(|daemon| daemon.aodv);
        let setup = setup_of(plan, path)?;
        let (failed, failures) = mpsc::channel();
        let own = plan.programs.as_ref().and_then(|p| Some((p.protocol.as_ref()?, &p.members)));
        let (mut reporter, mut overhearing) = (RouteReporter::default(), None);
        let forwarder = match (&path.protocol, own.zip(sandbox)) {
            (Settings::Program(settings), Some(((program, roles), sandbox))) => {
                if settings.overhear {
                    let is_emulated = plan.programs.as_ref().is_some_and(|own| own.overhear);
                    let interface = watching.interface.filter(|_| is_emulated);
                    let interface = interface.context("only virtual nodes can overhear")?;
                    overhearing = Some(Overhearing::open(interface, family, path.port)?);
                }
                reporter.listeners.extend(watching.listener);
                let running = sandbox.start(program)?;
                let external = ProgramPipe::new(running, roles, setup.me, settings.trailer, failed);
                Forwarder::with_external(Box::new(external), settings, setup)?
            }
            (settings, _) => Forwarder::new(setup, settings, credentials)?,
        };
        let mtu = forwarder.mtu();
        let (commands, inbox) = mailbox()?;
        let loopback = path.without_tun.then(|| Loopback::new(path.address)).transpose()?;
        let applications: Box<dyn PacketPort> = match &loopback {
            Some(loopback) => Box::new(loopback.port(mtu)),
            #[cfg(target_os = "linux")]
            None => Box::new(tun::Tun::open(family.address(path.address), mtu)?),
            #[cfg(not(target_os = "linux"))]
            None => anyhow::bail!("Android gives a process no TUN device"),
        };
        let routes: Box<dyn NextHops> = match plan.network.user_space {
            true => Box::new(routes::PlannedRoutes::of(&plan.network)?),
            false => {
                let members = path.members.iter().map(|member| member.link_address);
                Box::new(KernelRoutes::watch(&plan.network, members)?)
            }
        };
        let route_uses = aodv.map(|_| reporter.add_listener()).transpose()?;
        let mut ends = Ends::new(
            applications,
            routes,
            link_socket::LinkSocket::open(
                family.address(plan.network.address),
                path.port,
                !plan.network.user_space,
                node.usage.datagrams(),
            )?,
            &path.members,
            NeighbourFilter::of(&plan.network),
            node.station.open(plan, commands.clone()),
            reporter,
        );
        ends.overhearing = overhearing;
        // More threads than a virtual node's share of the machine would only take turns.
        let sharers = if node.usage.is_virtual { path.members.len() } else { 1 };
        let present = std::thread::available_parallelism()?.get();
        let cores = path.cores.map_or(present.div_ceil(sharers), usize::from).min(present);
        let cores = Cores::new(received, cores)?;
        let event_loop = EventLoop::new(forwarder, ends, cores, inbox, node.gauges.clone());
        let event_loop = Service::spawn("path", move |stop| event_loop.run(stop))?;
        Ok(Self {
            mtu,
            loopback,
            route_uses,
            commands,
            event_loop,
            failures: failures.into(),
            clock_zero: received,
            entered: Vec::new(),
        })
    }

    /// Packets that start from now on belong to `step`. Returns once the accounts of the step
    /// before are settled, or have been given up.
    pub fn enter(&mut self, step: u16) {
        let (settled, wait) = mpsc::channel();
        self.commands.send(Command::Enter(step, settled));
        // Ends when the event loop drops its half. If the event loop has failed, `stop` says why.
        let _ = wait.recv();
        self.entered.push(self.clock_zero.elapsed().as_nanos() as u64);
    }

    /// Also gives the probes' passages as samples. `tag` is the plan's.
    pub fn stop(self, tag: u32) -> Result<(Report, Vec<Sample>)> {
        let report = self.event_loop.stop().context("the packet path failed")?;
        if let Some(error) = self.failures.into_inner().ok().and_then(|f| f.try_recv().ok()) {
            return Err(error);
        }
        let samples = report.passages.iter().filter_map(|passage| {
            sample_of(passage, tag, *self.entered.get(usize::from(passage.step))?)
        });
        let samples = samples.collect();
        Ok((report, samples))
    }
}

/// For a wired host, which runs no protocol and must keep to the same size.
pub fn mtu_of(plan: &Plan, path: &PacketPath, credentials: &Credentials) -> Result<u16> {
    Ok(Forwarder::mtu_under(&setup_of(plan, path)?, &path.protocol, credentials)?)
}

fn setup_of(plan: &Plan, path: &PacketPath) -> Result<Setup> {
    let family = Family::of(&plan.network);
    let addresses = path.members.iter().map(|member| family.address(member.address)).collect();
    let me = path.members.iter().position(|member| member.address == path.address);
    let place = |node| (0..).zip(&path.members).find(|(_, m)| m.link_address == node).map(|m| m.0);
    let hosts = (0..).zip(&path.members).filter_map(|(host, m)| Some((host, place(m.gateway?)?)));
    let aodv = plan.network.daemon.as_ref().and_then(|daemon| daemon.aodv);
    Ok(Setup {
        me: me.context("this node is not among the path's members")?.try_into()?,
        addresses,
        hosts: hosts.collect(),
        trial: plan.tag,
        epoch: plan.issued_at,
        room: plan.network.mtu.min(LARGEST_MTU).saturating_sub(family.ip_and_udp_headers()),
        relays: path.relays,
        queue: path.queue.try_into()?,
        flows: (0..plan.steps.len().try_into()?).map(|step| flow_during(plan, step)).collect(),
        flow_ports: path.first_flow_port..path.last_flow_port.saturating_add(1),
        device: path.device,
        round_trip: u64::from(path.round_trip_ms) * 1_000_000,
        route_patience: aodv.map_or(0, |own| u64::from(own.discovery_ms) * 1_000_000),
        misbehaviour: path.misbehaviour.clone(),
    })
}

/// The packets of steps that run at the same time all count as the first one's.
fn flow_during(plan: &Plan, step: u16) -> Option<Flow> {
    let mut flows = plan.group(step).filter_map(|(_, step)| step.flow.clone());
    flows.next().map(|first| Flow { beside: flows.collect(), ..first })
}

/// `None` for a straggler from another step.
fn sample_of(passage: &Passage, tag: u32, began: u64) -> Option<Sample> {
    let label = u64::from_be_bytes(passage.label);
    let millis = |nanoseconds: u64| nanoseconds as f64 / 1e6;
    let detail = PassageDetail {
        is_reply: passage.is_reply,
        verifying_ms: millis(passage.verifying),
        signing_ms: millis(passage.signing),
    };
    ((label >> 32) as u32 == tag.wrapping_add(passage.step.into())).then(|| {
        Sample {
            step: passage.step,
            metric: "residence_ms".to_owned(),
            sequence: label as u32,
            time_s: (passage.arrived as f64 - began as f64) / 1e9,
            value: Some(millis(passage.left.saturating_sub(passage.arrived))),
            detail: Default::default(),
        }
        .with_detail(detail)
    })
}
