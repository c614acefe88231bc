//! Each measured path, probed end to end at its full MTU. Every link can be fine while another
//! firewall blocks forwarding, or a route takes another way.
//! If routes come from a daemon, the first proof starts it, and times it.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::echo::{self, EchoSocket};
use super::{Activity, Findings, Scene};
use crate::host::host_routes;
use crate::path::IP_AND_UDP_HEADERS;
use crate::routing::Daemon;
use crate::signal::{Service, readable};

const RETRY_GAP: Duration = Duration::from_millis(200);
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
    /// From the daemon's start until this node had a route to every other.
    converged: Option<Duration>,
}

impl Task {
    pub fn prepare(&self, scene: &Scene) -> Result<PathProof> {
        Ok(PathProof {
            task: self.clone(),
            socket: EchoSocket::prober(scene.address(), scene.tag())?,
            reflector: echo::reflector(scene.address(), self.port, scene.tag())?,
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

    fn await_routes(&mut self, scene: &Scene, give_up: Instant) -> Result<()> {
        let (mut running, started) = (scene.stage.daemon(), Instant::now());
        if running.is_some() {
            return Ok(());
        }
        let Some(daemon) = Daemon::start(scene)? else { return Ok(()) };
        let (daemon, others) = (running.insert(daemon), scene.plan.network.destinations());
        loop {
            let routes = host_routes()?;
            let missing = others.iter().filter(|other| !routes.contains_key(other)).count();
            if missing == 0 {
                self.converged = Some(started.elapsed());
                return Ok(());
            }
            let (waited, name) = (started.elapsed().as_secs(), daemon.name());
            ensure!(Instant::now() < give_up, "after {waited} s {name} lacks {missing} routes");
            if scene.wait(Some(readable(daemon.end())), Some(Instant::now() + ROUTES_GAP))? {
                return daemon.explain_end();
            }
        }
    }
}

impl Activity for PathProof {
    fn run(&mut self, scene: &Scene) -> Result<()> {
        let give_up = Instant::now() + Duration::from_millis(self.task.patience_ms.into());
        self.await_routes(scene, give_up)?;
        let length = scene.stage.mtu.saturating_sub(IP_AND_UDP_HEADERS).into();
        let way = |target: Ipv4Addr| Ok((scene.way_to(target, self.task.port)?, target));
        let ways = self.unproven().map(way).collect::<Result<BTreeMap<_, _>>>()?;
        while self.unproven().next().is_some() && Instant::now() < give_up {
            let unproven: Vec<_> = self.unproven().collect();
            for (&way, _) in ways.iter().filter(|(_, target)| unproven.contains(target)) {
                // A missing route is reported like any other broken path.
                let _ = self.socket.probe(way, 0, length);
            }
            let retry = Some(Instant::now() + RETRY_GAP);
            while self.unproven().next().is_some()
                && scene.wait(Some(readable(&self.socket)), retry)?
            {
                let Some(reply) = self.socket.receive()? else { continue };
                if let Some((reflection, &target)) =
                    reply.probe.reflection.zip(ways.get(&reply.from))
                {
                    self.reached.insert(target, [reflection.hops_out, reply.hops]);
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Scene, findings: &mut Findings) -> Result<()> {
        let held = self.unproven().next().is_none();
        self.reflector.stop()?;
        findings.note("reached", &self.reached)?;
        if let Some(converged) = self.converged {
            findings.note("converged_ms", converged.as_secs_f64() * 1e3)?;
        }
        ensure!(held, "a path does not hold");
        Ok(())
    }
}
