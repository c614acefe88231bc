//! Each measured path, probed end to end at its full MTU. Every link can be fine while another
//! firewall blocks forwarding, or a route takes another way.
//! If routes come from a daemon, the first proof starts it, and times it.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use socket2::SockRef;

use super::echo::{self, EchoSocket, PROBE_LEN, Received};
use super::{PreparedTask, TaskContext, TaskOutput};
use crate::host::Family;
use crate::setup::routing;
use crate::sys::cancel::{Service, readable};

const RETRY_GAP: Duration = Duration::from_millis(200);
/// A muted daemon's first burst is over by then.
const DAEMON_START: Duration = Duration::from_millis(250);
const ROUTES_GAP: Duration = Duration::from_millis(50);
const LAST_LINES: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    port: u16,
    targets: Vec<Target>,
    patience_ms: u32,
    /// Set if any route will do.
    observation: Option<Observation>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Observation {
    /// A daemon that has found no further route for this long has found all that it will.
    quiet_ms: u32,
    /// How long a detour gets to give way to a shortest route.
    settling_ms: u32,
    /// The links are so bad that no route is a result too.
    may_fail: bool,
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
    /// Hops out and back, and the time of the first reply.
    reached: BTreeMap<Ipv4Addr, ([u8; 2], Instant)>,
    /// This proof has started the daemon, and times it.
    starts_routing: bool,
    started: Option<Instant>,
    waited: Duration,
}

/// When a target next gets a full-size probe. Sent blindly, they would fill the queues of a slow
/// path. So the retries are short probes, whose round trip tells how often a full one fits.
struct Pace {
    target: Ipv4Addr,
    last_full: Option<Instant>,
    short_round_trip: Option<Duration>,
    /// The sequence number of the last probe, until it is answered.
    unanswered: Option<u32>,
}

#[derive(Default, Serialize)]
struct Facts {
    reached: BTreeMap<Ipv4Addr, [u8; 2]>,
    converged_ms: Option<f64>,
    since_links_up: bool,
    observed: bool,
    waited_ms: f64,
    found_ms: Vec<u32>,
    not_found: u32,
    last_lines: Vec<String>,
}

impl Pace {
    fn is_due(&self, now: Instant) -> bool {
        self.last_full.is_none_or(|at| self.short_round_trip.is_some_and(|gap| now >= at + gap))
    }

    fn note_reply(&mut self, reply: &Received) {
        self.unanswered.take_if(|sequence| *sequence == reply.probe.sequence);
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
            started: None,
            waited: Duration::ZERO,
        })
    }
}

impl PathProof {
    /// A daemon's first route may be a detour, so that is probed again, for a while.
    fn unproven(&self) -> impl Iterator<Item = Ipv4Addr> {
        let settling = self.task.observation.map(|own| millis(own.settling_ms));
        let is_proven = move |target: &Target| {
            self.reached.get(&target.address).is_some_and(|(hops, first)| {
                *hops == [target.hops; 2] || settling.is_some_and(|time| first.elapsed() >= time)
            })
        };
        self.task.targets.iter().filter(move |t| !is_proven(t)).map(|target| target.address)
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

    /// Lets the daemon hear its neighbours, and gives the time from which its routes are timed.
    fn start_routing(context: &TaskContext) -> Result<Instant> {
        let mut started = Instant::now();
        match context.environment.filter.as_ref().filter(|_| routing::starts_muted(context.plan)) {
            Some(filter) => {
                started += DAEMON_START;
                context.wait(None, Some(started))?;
                filter.admit_routing()?;
            }
            None => *context.environment.daemon() = context.start_daemon()?,
        }
        Ok(started)
    }

    /// Retries that are still under way would arrive in the next step, and count as its packets.
    fn await_retries(
        &mut self,
        context: &TaskContext,
        mut ways: BTreeMap<SocketAddr, Pace>,
        round_trip: Duration,
    ) -> Result<()> {
        let until = || Some(context.last_moment().min(Instant::now() + round_trip));
        while ways.values().any(|pace| pace.unanswered.is_some())
            && context.wait(Some(readable(&self.socket)), until())?
        {
            if let Some(reply) = self.socket.receive()? {
                ways.entry(reply.from).and_modify(|pace| pace.note_reply(&reply));
            }
        }
        Ok(())
    }

    /// Until the node has had a route to every other, or finds no more.
    fn await_routes(
        &self,
        context: &TaskContext,
        started: Instant,
        give_up: Instant,
    ) -> Result<()> {
        let Some(observer) = &context.environment.observer else { return Ok(()) };
        loop {
            let (found, missing) = observer.found();
            let quiet = self.task.observation.map(|own| millis(own.quiet_ms));
            let enough = quiet
                .map_or(give_up, |quiet| *found.last().unwrap_or(&started).max(&started) + quiet);
            if missing == 0 || Instant::now() >= enough.min(give_up) {
                return Ok(());
            }
            watch_daemon(context, Instant::now() + ROUTES_GAP)?;
        }
    }
}

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

/// Fails if the daemon ends before `until`.
fn watch_daemon(context: &TaskContext, until: Instant) -> Result<()> {
    match context.environment.daemon().as_mut() {
        Some(daemon) => match context.wait(Some(readable(&daemon.end())), Some(until))? {
            true => daemon.explain_end(),
            false => Ok(()),
        },
        None => Ok(()),
    }
}

impl PreparedTask for PathProof {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let (entered, patience) = (Instant::now(), millis(self.task.patience_ms));
        let give_up = entered + patience;
        self.check_ttl(context)?;
        if self.starts_routing {
            let started = *self.started.insert(Self::start_routing(context)?);
            // Some time must be left for the probes.
            self.await_routes(context, started, give_up - patience / 10)?;
        }
        let length = context.largest_datagram().into();
        let way = |target| {
            let pace = Pace { target, last_full: None, short_round_trip: None, unanswered: None };
            Ok((context.way_to(target, self.task.port)?, pace))
        };
        let mut ways = self.unproven().map(way).collect::<Result<BTreeMap<SocketAddr, _>>>()?;
        let (mut rounds, mut slowest) = (Vec::new(), Duration::ZERO);
        while self.unproven().next().is_some() && Instant::now() < give_up {
            let (unproven, began): (Vec<_>, _) = (self.unproven().collect(), Instant::now());
            for (&way, pace) in ways.iter_mut().filter(|(_, pace)| unproven.contains(&pace.target))
            {
                let is_full = pace.is_due(began);
                pace.last_full = if is_full { Some(began) } else { pace.last_full };
                pace.unanswered = Some(rounds.len() as u32);
                // A missing route is reported like any other broken path.
                let _ = self.socket.probe(
                    way,
                    rounds.len() as u32,
                    if is_full { length } else { PROBE_LEN },
                );
            }
            rounds.push(began);
            watch_daemon(context, began)?;
            while self.unproven().next().is_some()
                && context.wait(Some(readable(&self.socket)), Some(began + RETRY_GAP))?
            {
                let Some(reply) = self.socket.receive()? else { continue };
                let sent = rounds.get(reply.probe.sequence as usize);
                let known = reply.probe.reflection.zip(ways.get_mut(&reply.from)).zip(sent);
                let Some(((reflection, pace), sent)) = known else { continue };
                pace.note_reply(&reply);
                slowest = slowest.max(sent.elapsed());
                if reply.length == length {
                    let hops = [reflection.hops_out, reply.hops];
                    self.reached.entry(pace.target).or_insert((hops, Instant::now())).0 = hops;
                    // The first probe may have waited for a search, which the plan allows for.
                    if !context.plan.finds_routes_on_demand() || reply.probe.sequence > 0 {
                        context.environment.note_round_trip(sent.elapsed());
                    }
                } else {
                    pace.short_round_trip = Some(sent.elapsed());
                }
            }
        }
        self.waited = entered.elapsed();
        self.await_retries(context, ways, slowest)
    }

    fn finish(self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        let Task { targets, observation, .. } = &self.task;
        let is_cut_off = targets.iter().any(|target| !self.reached.contains_key(&target.address));
        let held =
            observation.map_or(self.unproven().next().is_none(), |own| own.may_fail || !is_cut_off);
        self.reflector.stop()?;
        let mut facts = Facts {
            reached: self.reached.iter().map(|(&to, &(hops, _))| (to, hops)).collect(),
            observed: observation.is_some(),
            waited_ms: self.waited.as_secs_f64() * 1e3,
            ..Facts::default()
        };
        if let Some((started, observer)) = self.started.zip(context.environment.observer.as_ref()) {
            let since = |at: Instant| at.saturating_duration_since(started).as_secs_f64() * 1e3;
            let (found, missing) = observer.found();
            facts.converged_ms = (missing == 0).then(|| found.last().copied().map_or(0.0, since));
            facts.found_ms = found.into_iter().map(|at| since(at) as u32).collect();
            facts.not_found = missing as u32;
            facts.since_links_up = routing::starts_muted(context.plan);
        }
        if let Some(daemon) = context.environment.daemon().as_mut() {
            let lines = usize::from(is_cut_off) * LAST_LINES;
            facts.last_lines = context.recorder.log.last_lines(daemon.name(), lines);
            daemon.proof_has_ended();
        }
        output.report(facts)?;
        ensure!(held, "a path does not hold");
        Ok(())
    }
}
