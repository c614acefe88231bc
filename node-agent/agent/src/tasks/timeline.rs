//! Changes this node's links at set times, and probes whom it hears after each change.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::prove_links::Probes;
use super::{Activity, AnyTask, Findings, Scene, rtt};
use crate::host::{self, Filter};
use crate::routing::Daemon;
use crate::signal::readable;
use crate::wire::{Mac, Network};

/// For all nodes to make a change.
const SETTLING: Duration = Duration::from_millis(300);
/// For reading the filter before the next one.
const LAST_LOOK: Duration = Duration::from_millis(100);
const PROBES: u32 = 10;
const LONGEST_GAP: Duration = Duration::from_millis(200);
/// Small, since they share the air with what is measured.
const PROBE_BYTES: u16 = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    port: u16,
    phases: Vec<Phase>,
    probe: Option<Box<AnyTask>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Phase {
    from_ms: u32,
    until_ms: u32,
    network: Network,
    /// Its routing daemon does not run.
    stopped: bool,
    /// For the log. Empty if the change is not this node's.
    news: String,
}

#[derive(Serialize)]
struct Witnessed {
    /// After its time, the change was in force here.
    late_ms: f64,
    heard: BTreeMap<Ipv4Addr, u64>,
    dropped: BTreeMap<Mac, u64>,
    filter_intact: bool,
}

pub struct Timeline {
    task: Task,
    probe: Option<Box<dyn Activity>>,
    in_force: Network,
    stopped: bool,
    witnessed: Vec<Witnessed>,
}

impl Task {
    pub fn prepare(&self, scene: &Scene) -> Result<Timeline> {
        let probe = self.probe.as_ref().map(|task| task.prepare(scene)).transpose()?;
        Ok(Timeline {
            task: self.clone(),
            probe,
            in_force: scene.plan.network.clone(),
            stopped: false,
            witnessed: Vec::new(),
        })
    }
}

fn filter<'a>(scene: &Scene<'a>) -> Result<&'a Filter> {
    scene.stage.filter.as_ref().context("a time line needs the MAC filter on every node")
}

impl Timeline {
    fn change(&mut self, scene: &Scene, network: &Network, stopped: bool) -> Result<Instant> {
        filter(scene)?.replace(scene.plan, network)?;
        host::reroute(&scene.stage.interfaces, &self.in_force, network)?;
        self.in_force = network.clone();
        let in_force = Instant::now();
        if std::mem::replace(&mut self.stopped, stopped) != stopped {
            *scene.stage.daemon() = if stopped { None } else { Daemon::start(scene)? };
        }
        Ok(in_force)
    }

    fn follow(&mut self, scene: &Scene, start: Instant) -> Result<()> {
        let (port, filter) = (self.task.port, filter(scene)?);
        let mut intact = filter.read(port).intact;
        for (number, phase) in (1..).zip(self.task.phases.clone()) {
            let [from, until] =
                [phase.from_ms, phase.until_ms].map(|ms| start + Duration::from_millis(ms.into()));
            scene.wait(None, Some(from))?;
            let late = self.change(scene, &phase.network, phase.stopped)? - from;
            if !phase.news.is_empty() {
                scene.recorder.log.say(phase.news);
            }
            let mut probes =
                Probes::of_size(scene, port, scene.tag() ^ (number << 16), PROBE_BYTES)?;
            // Once the other nodes have made the change: virtual ones share the cores.
            scene.wait(None, Some(from + SETTLING / 2))?;
            intact &= filter.read(port).intact;
            exchange(scene, &mut probes, from + SETTLING, until - LAST_LOOK)?;
            let reading = filter.read(port);
            self.witnessed.push(Witnessed {
                late_ms: late.as_secs_f64() * 1e3,
                heard: probes.heard,
                dropped: reading.dropped_probes,
                filter_intact: std::mem::replace(&mut intact, true) && reading.intact,
            });
        }
        Ok(())
    }
}

fn exchange(scene: &Scene, probes: &mut Probes, from: Instant, until: Instant) -> Result<()> {
    let gap = LONGEST_GAP.min((until - from) / PROBES);
    for number in 0..=PROBES {
        let due = if number < PROBES { from + gap * number } else { until };
        while scene.wait(Some(readable(&probes.hailer)), Some(due))? {
            probes.drain()?;
        }
        if number < PROBES {
            probes.send();
        }
    }
    Ok(())
}

impl Activity for Timeline {
    fn run(&mut self, scene: &Scene) -> Result<()> {
        let (start, mut probe) = (Instant::now() + rtt::HEAD_START, self.probe.take());
        let outcome = std::thread::scope(|scope| {
            let probing = probe.as_mut().map(|probe| scope.spawn(|| probe.run(scene)));
            let followed = self.follow(scene, start);
            let probed = probing.map_or(Ok(Ok(())), |thread| thread.join());
            followed.and(probed.map_err(|_| anyhow!("a thread of the agent panicked"))?)
        });
        self.probe = probe;
        outcome
    }

    fn finish(mut self: Box<Self>, scene: &Scene, findings: &mut Findings) -> Result<()> {
        findings.note("phases", &self.witnessed)?;
        let probed = self.probe.take().map_or(Ok(()), |probe| probe.finish(scene, findings));
        self.change(scene, &scene.plan.network, false).and(probed)
    }

    fn starts_lasting_programs(&self) -> bool {
        true
    }
}
