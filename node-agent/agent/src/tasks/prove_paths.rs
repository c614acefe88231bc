//! Each measured path, probed end to end at its full MTU. Every link can be fine while another
//! firewall blocks forwarding, or a route takes another way.
//! If routes come from a daemon, the first proof starts it, and times it.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use socket2::SockRef;

use super::echo::{self, EchoSocket, PROBE_LEN};
use super::{PreparedTask, TaskContext, TaskOutput};
use crate::host::{Family, KernelRoutes};
use crate::setup::routing;
use crate::sys::cancel::{Service, readable};

const RETRY_GAP: Duration = Duration::from_millis(200);
/// A muted daemon's first burst is over by then.
const DAEMON_START: Duration = Duration::from_millis(250);
const ROUTES_GAP: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    port: u16,
    targets: Vec<Target>,
    patience_ms: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Target {
    address: Ipv4Addr,
    hops: u8,
}

pub struct PathProof {
    task: Task,
    socket: EchoSocket,
    reflector: Service<u64>,
    /// Hops out and back.
    reached: BTreeMap<Ipv4Addr, [u8; 2]>,
    /// This proof has started the daemon, and times it.
    starts_routing: bool,
    /// Until this node had a route to every other.
    converged: Option<Duration>,
}

/// When a target next gets a full-size probe. Sent blindly, they would fill the queues of a slow
/// path. So the retries are short probes, whose round trip tells how often a full one fits.
struct Pace {
    target: Ipv4Addr,
    last_full: Option<Instant>,
    short_round_trip: Option<Duration>,
}

#[derive(Serialize)]
struct Facts {
    reached: BTreeMap<Ipv4Addr, [u8; 2]>,
    converged_ms: Option<f64>,
    since_links_up: bool,
}

impl Pace {
    fn is_due(&self, now: Instant) -> bool {
        self.last_full.is_none_or(|at| self.short_round_trip.is_some_and(|gap| now >= at + gap))
    }
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<PathProof> {
        let mut daemon = context.environment.daemon();
        let starts_routing = daemon.is_none() && context.plan.network.daemon.is_some();
        if starts_routing && routing::starts_muted(context.plan) {
            *daemon = context.start_daemon()?;
        }
        Ok(PathProof {
            starts_routing,
            task: self.clone(),
            socket: EchoSocket::prober(context.address(), context.tag())?,
            reflector: echo::reflector(context.address(), self.port, context.tag())?,
            reached: BTreeMap::new(),
            converged: None,
        })
    }
}

impl PathProof {
    /// A daemon's first route may be a detour, so a wrong hop count is probed again too.
    fn unproven(&self) -> impl Iterator<Item = Ipv4Addr> {
        let as_planned = |t: &Target| self.reached.get(&t.address) == Some(&[t.hops; 2]);
        self.task.targets.iter().filter(move |t| !as_planned(t)).map(|target| target.address)
    }

    /// Probes have the greatest TTL, so they would reach further than other programs' packets.
    fn check_ttl(&self, context: &TaskContext) -> Result<()> {
        let (plan, longest) = (context.plan, self.task.targets.iter().map(|t| t.hops).max());
        // Static routes carry a TTL of their own.
        if plan.path.as_ref().map_or(plan.network.daemon.is_some(), |path| !path.without_tun) {
            let (hops, socket) = (longest.unwrap_or(0), UdpSocket::bind((context.address(), 0))?);
            let ttl = match context.family() {
                Family::V4 => socket.ttl()?,
                Family::V6 => SockRef::from(&socket).unicast_hops_v6()?,
            };
            let fix = "Set net.ipv4.ip_default_ttl to 255 on this node";
            ensure!(u32::from(hops) <= ttl, "a path has {hops} hops, but the TTL is {ttl}. {fix}");
        }
        Ok(())
    }

    fn await_routes(&mut self, context: &TaskContext, give_up: Instant) -> Result<()> {
        let (mut running, mut started) = (context.environment.daemon(), Instant::now());
        match context.environment.filter.as_ref().filter(|_| routing::starts_muted(context.plan)) {
            Some(filter) => {
                started += DAEMON_START;
                context.wait(None, Some(started))?;
                filter.admit_routing(context.plan)?;
            }
            None => *running = context.start_daemon()?,
        }
        let Some(daemon) = running.as_mut() else { return Ok(()) };
        let others = context.plan.network.destinations();
        let mut routes = KernelRoutes::watch(&context.plan.network, others.iter().copied())?;
        loop {
            routes.refresh()?;
            let missing = others.iter().filter(|&&other| routes.next_hop(other).is_none()).count();
            if missing == 0 {
                self.converged = Some(started.elapsed());
                return Ok(());
            }
            let (waited, name) = (started.elapsed().as_secs(), daemon.name());
            ensure!(Instant::now() < give_up, "after {waited} s {name} lacks {missing} routes");
            if context.wait(Some(readable(daemon.end())), Some(Instant::now() + ROUTES_GAP))? {
                return daemon.explain_end();
            }
        }
    }
}

impl PreparedTask for PathProof {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let give_up = Instant::now() + Duration::from_millis(self.task.patience_ms.into());
        self.check_ttl(context)?;
        if self.starts_routing {
            self.await_routes(context, give_up)?;
        }
        let length = context.largest_datagram().into();
        let way = |target| {
            let pace = Pace { target, last_full: None, short_round_trip: None };
            Ok((context.way_to(target, self.task.port)?, pace))
        };
        let mut ways = self.unproven().map(way).collect::<Result<BTreeMap<SocketAddr, _>>>()?;
        let mut rounds = Vec::new();
        while self.unproven().next().is_some() && Instant::now() < give_up {
            let (unproven, began): (Vec<_>, _) = (self.unproven().collect(), Instant::now());
            for (&way, pace) in ways.iter_mut().filter(|(_, pace)| unproven.contains(&pace.target))
            {
                let is_full = pace.is_due(began);
                pace.last_full = if is_full { Some(began) } else { pace.last_full };
                // A missing route is reported like any other broken path.
                let _ = self.socket.probe(
                    way,
                    rounds.len() as u32,
                    if is_full { length } else { PROBE_LEN },
                );
            }
            rounds.push(began);
            while self.unproven().next().is_some()
                && context.wait(Some(readable(&self.socket)), Some(began + RETRY_GAP))?
            {
                let Some(reply) = self.socket.receive()? else { continue };
                let sent = rounds.get(reply.probe.sequence as usize);
                let known = reply.probe.reflection.zip(ways.get_mut(&reply.from)).zip(sent);
                let Some(((reflection, pace), sent)) = known else { continue };
                if reply.length == length {
                    self.reached.insert(pace.target, [reflection.hops_out, reply.hops]);
                    context.environment.note_round_trip(sent.elapsed());
                } else {
                    pace.short_round_trip = Some(sent.elapsed());
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        let held = self.unproven().next().is_none();
        self.reflector.stop()?;
        let converged_ms = self.converged.map(|time| time.as_secs_f64() * 1e3);
        let since_links_up = converged_ms.is_some() && routing::starts_muted(context.plan);
        output.report(Facts { reached: self.reached, converged_ms, since_links_up })?;
        ensure!(held, "a path does not hold");
        Ok(())
    }
}
