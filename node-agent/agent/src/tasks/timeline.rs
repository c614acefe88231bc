//! Changes this node's links at set times, and probes whom it hears after each change.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::prove_links::Probes;
use super::{AnyTask, PreparedTask, TaskContext, TaskOutput, rtt};
use crate::host::{self, Filter};
use crate::sys::cancel::readable;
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
    /// Set if the plan's schedule changes the links: when the routing daemon ends, when it starts
    /// again, and so on in turn.
    daemon_turns_ms: Option<Vec<u32>>,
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
struct PhaseFacts {
    /// After its time, the change was in force here.
    late_ms: f64,
    heard: BTreeMap<Ipv4Addr, u64>,
    dropped: BTreeMap<Mac, u64>,
    filter_intact: bool,
}

pub struct Timeline {
    task: Task,
    probe: Option<Box<dyn PreparedTask>>,
    in_force: Network,
    stopped: bool,
    phases: Vec<PhaseFacts>,
}

#[derive(Serialize)]
struct Facts<'a> {
    phases: &'a [PhaseFacts],
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Timeline> {
        let probe = self.probe.as_ref().map(|task| task.prepare(context)).transpose()?;
        Ok(Timeline {
            task: self.clone(),
            probe,
            in_force: context.plan.network.clone(),
            stopped: false,
            phases: Vec::new(),
        })
    }
}

fn filter<'a>(context: &TaskContext<'a>) -> Result<&'a Filter> {
    context.environment.filter.as_deref().context("a time line needs the MAC filter on every node")
}

impl Timeline {
    fn change(
        &mut self,
        context: &TaskContext,
        network: &Network,
        stopped: bool,
    ) -> Result<Instant> {
        filter(context)?.replace(context.plan, network)?;
        host::reroute(&context.environment.interfaces, &self.in_force, network)?;
        self.in_force = network.clone();
        let in_force = Instant::now();
        self.set_daemon(context, stopped)?;
        Ok(in_force)
    }

    fn set_daemon(&mut self, context: &TaskContext, stopped: bool) -> Result<()> {
        if std::mem::replace(&mut self.stopped, stopped) != stopped {
            *context.environment.daemon() = if stopped { None } else { context.start_daemon()? };
        }
        Ok(())
    }

    fn follow(&mut self, context: &TaskContext, start: Instant) -> Result<()> {
        if let Some(turns) = self.task.daemon_turns_ms.clone() {
            return turns.into_iter().try_for_each(|ms| {
                context.wait(None, Some(start + Duration::from_millis(ms.into())))?;
                self.set_daemon(context, !self.stopped)
            });
        }
        let (port, filter) = (self.task.port, filter(context)?);
        let mut intact = filter.read(port)?.intact;
        for (number, phase) in (1..).zip(self.task.phases.clone()) {
            let [from, until] =
                [phase.from_ms, phase.until_ms].map(|ms| start + Duration::from_millis(ms.into()));
            context.wait(None, Some(from))?;
            let late = self.change(context, &phase.network, phase.stopped)? - from;
            if !phase.news.is_empty() {
                context.recorder.log.say(phase.news);
            }
            let mut probes =
                Probes::of_size(context, port, context.tag() ^ (number << 16), PROBE_BYTES)?;
            // Once the other nodes have made the change: virtual ones share the cores.
            context.wait(None, Some(from + SETTLING / 2))?;
            intact &= filter.read(port)?.intact;
            exchange(context, &mut probes, from + SETTLING, until - LAST_LOOK)?;
            let reading = filter.read(port)?;
            self.phases.push(PhaseFacts {
                late_ms: late.as_secs_f64() * 1e3,
                heard: probes.heard,
                dropped: reading.dropped_probes,
                filter_intact: std::mem::replace(&mut intact, true) && reading.intact,
            });
        }
        Ok(())
    }
}

fn exchange(
    context: &TaskContext,
    probes: &mut Probes,
    from: Instant,
    until: Instant,
) -> Result<()> {
    let gap = LONGEST_GAP.min((until - from) / PROBES);
    for number in 0..=PROBES {
        let due = if number < PROBES { from + gap * number } else { until };
        while context.wait(Some(readable(&probes.broadcaster)), Some(due))? {
            probes.drain()?;
        }
        if number < PROBES {
            probes.send();
        }
    }
    Ok(())
}

impl PreparedTask for Timeline {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let (start, mut probe) = (Instant::now() + rtt::HEAD_START, self.probe.take());
        let outcome = std::thread::scope(|scope| {
            let probing = probe.as_mut().map(|probe| scope.spawn(|| probe.run(context)));
            let followed = self.follow(context, start);
            let probed = probing.map_or(Ok(Ok(())), |thread| thread.join());
            followed.and(probed.map_err(|_| anyhow!("a thread of the agent panicked"))?)
        });
        self.probe = probe;
        outcome
    }

    fn finish(mut self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        output.report(Facts { phases: &self.phases })?;
        let probed = self.probe.take().map_or(Ok(()), |probe| probe.finish(context, output));
        match self.task.daemon_turns_ms {
            Some(_) => self.set_daemon(context, false).and(probed),
            None => self.change(context, &context.plan.network, false).and(probed),
        }
    }

    fn starts_lasting_programs(&self) -> bool {
        true
    }
}
