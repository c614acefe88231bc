//! Carries out one plan: set up, go through the steps in time with the other nodes, restore.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::credentials::Keyring;
use crate::host::{self, Filter, Interfaces};
use crate::path::RunningPath;
use crate::peers::OutOfStep;
use crate::radio::{Radios, iw};
use crate::recorder::Recorder;
use crate::signal::{Signal, Wake};
use crate::tasks::{Findings, Scene};
use crate::wire::{Draw, Plan, Step, StepReport, Surroundings, TrialEnd, WifiUse};
use crate::worker::Node;

const SET_UP: i32 = -1;
const SETTLING_S: f64 = 0.3;

/// How nodes keep step.
pub trait Rendezvous {
    /// The trial's links are up.
    fn open(&mut self, _: &Interfaces) -> Result<()> {
        Ok(())
    }

    /// Waits until every node has reached `barrier`, and returns the first step that failed on any.
    fn meet(&mut self, barrier: u32, failed_step: Option<i32>) -> Result<Option<i32>>;

    /// The links are about to go. If the node is not `in_step`, the others are told.
    fn part(&mut self, _in_step: bool) {}
}

/// What has been set up.
pub struct Stage {
    pub interfaces: Interfaces,
    /// `None` if the agent itself filters.
    pub filter: Option<Filter>,
    pub path: Option<RunningPath>,
    /// Started by the first proof of the paths, which times it.
    pub babeld: RefCell<Option<host::Babeld>>,
    /// The MTU that applications have, after the protocol took its share.
    pub mtu: u16,
    pub on_wifi: bool,
}

pub struct Trial<'a> {
    node: &'a Node,
    plan: &'a Plan,
    halt: &'a Signal,
    rendezvous: Box<dyn Rendezvous + 'a>,
    failed_step: Option<i32>,
    /// As of the last meeting, so all nodes agree on it.
    went_well: bool,
    idle: Option<Draw>,
    keyring: &'a Keyring,
    recorder: &'a Recorder<'a>,
}

impl<'a> Trial<'a> {
    /// A failed trial is reported in its last batch. An error here means the node is unfit to go on.
    pub fn execute(
        node: &Node,
        plan: &Plan,
        halt: &Signal,
        rendezvous: Box<dyn Rendezvous + '_>,
        keyring: &Keyring,
        radios: &mut Radios,
    ) -> Result<()> {
        let ((failed_step, went_well, idle), recorder) =
            (Default::default(), &Recorder::new(node, plan));
        Trial { node, plan, halt, rendezvous, failed_step, went_well, idle, keyring, recorder }
            .go(radios)
    }

    fn go(mut self, radios: &mut Radios) -> Result<()> {
        let (node, mut end) = (self.node, TrialEnd::default());
        let before = node.sensors.enter(true);
        let outcome = match self.set_up(radios) {
            Ok(stage) => self.perform(stage, &mut end),
            Err(error) => {
                end.error = Some(format!("cannot set up: {error:#}"));
                self.failed_step = Some(SET_UP);
                self.meet(0)
            }
        };
        self.rendezvous.part(outcome.is_ok());
        end.surroundings = Some(Surroundings {
            before,
            after: node.sensors.enter(false),
            meter: node.sensors.meter.clone(),
            idle: self.idle.take(),
            sees_machine_cpu: node.meter.sees_machine_cpu,
            sees_traffic: node.meter.sees_traffic,
        });
        let mut restored = node.journal.restore();
        if !(self.went_well && self.plan.radios.as_ref().is_some_and(|radios| radios.keep)) {
            restored = radios.give_back(node).and(restored);
        }
        if let Some(error) = outcome.as_ref().err().or(restored.as_ref().err()) {
            end.error.get_or_insert_with(|| format!("{error:#}"));
        }
        self.recorder.end(end)?;
        outcome.or_else(|error| error.downcast::<OutOfStep>().map(drop)).and(restored)
    }

    fn set_up(&mut self, radios: &mut Radios) -> Result<Stage> {
        let received = Instant::now();
        let (node, plan, keyring) = (self.node, self.plan, self.keyring);
        let interfaces = radios.provide(node, plan, self.halt)?;
        self.rendezvous.open(&interfaces)?;
        let configure = || host::configure(&node.journal, &interfaces, plan);
        let filter = (!plan.network.user_space).then(configure).transpose()?;
        let start =
            |path| RunningPath::start(node, plan, path, &keyring.credentials(path)?, received);
        let path = plan.path.as_ref().map(start).transpose()?;
        Ok(Stage {
            mtu: path.as_ref().map_or(plan.network.mtu, |path| path.mtu),
            on_wifi: interfaces.own.is_some() && node.can("wifi"),
            interfaces,
            filter,
            path,
            babeld: RefCell::default(),
        })
    }

    fn perform(&mut self, mut stage: Stage, end: &mut TrialEnd) -> Result<()> {
        end.mtu = Some(stage.mtu);
        for (index, step) in (0..).zip(&self.plan.steps) {
            if self.failed_step == Some(SET_UP) {
                break;
            }
            if let Some(path) = &mut stage.path {
                path.enter(index);
            }
            if step.flow.is_some() && self.idle.is_none() && !self.skips(step) {
                self.idle = self.rest()?;
            }
            self.take_step(&stage, index, step)?;
        }
        match stage.path.map(|path| path.stop(self.plan.tag)) {
            None => {}
            Some(Err(error)) => end.error = Some(format!("{error:#}")),
            Some(Ok((report, passages))) => {
                end.packets = report.counters;
                self.recorder.save(&passages)?;
                self.recorder.save_claims(&report.claims)?;
            }
        }
        Ok(())
    }

    /// The idle draw: all is set up, and the other nodes wait too.
    fn rest(&self) -> Result<Option<Draw>> {
        let Some(meter) = self.node.sensors.meter.as_ref().filter(|_| self.plan.idle_ms > 0) else {
            return Ok(None);
        };
        let pause = |length| {
            let wake = self.halt.wait(None, Some(Instant::now() + length))?;
            ensure!(wake != Wake::Raised, "the lease ended");
            Ok(self.node.sensors.mark())
        };
        // The meter's present reading is still of the proof.
        let start = pause(Duration::from_secs_f64(meter.interval_s.max(SETTLING_S)))?;
        let end = pause(Duration::from_millis(self.plan.idle_ms.into()))?;
        Ok(end.zip(start).map(|(end, start)| end.since(&start)))
    }

    fn wifi_use(&self, stage: &Stage, step: &Step) -> Option<WifiUse> {
        (stage.on_wifi && step.flow.is_some()).then(|| iw::usage(&self.node.interface).ok())?
    }

    /// Nodes meet before and after the step, so each one's usage covers all of its traffic.
    fn take_step(&mut self, stage: &Stage, index: u16, step: &Step) -> Result<()> {
        let deadline = || Instant::now() + Duration::from_millis(step.timeout_ms.into());
        let mut scene = Scene {
            plan: self.plan,
            step: index,
            node: self.node,
            stage,
            keyring: self.keyring,
            recorder: self.recorder,
            halt: self.halt,
            deadline: deadline(),
        };
        let mut error = None;
        let prepared = step.task.as_ref().filter(|_| !self.skips(step)).map(|t| t.prepare(&scene));
        let mut activity = prepared.and_then(|outcome| self.attempt(index, &mut error, outcome));
        let wifi_before = self.wifi_use(stage, step);
        let usage_before = self.node.meter.read()?;
        self.meet(2 * u32::from(index))?;
        let draw_before = self.node.sensors.mark();
        if self.skips(step) {
            return Ok(());
        }

        scene.deadline = deadline();
        if let Some(activity) = &mut activity {
            self.attempt(index, &mut error, activity.run(&scene));
        }
        let met = self.meet(2 * u32::from(index) + 1);
        let usage = self.node.meter.since(&usage_before, stage.path.is_none())?;
        let draw = self.node.sensors.mark().zip(draw_before).map(|(end, start)| end.since(&start));
        let wifi =
            wifi_before.zip(self.wifi_use(stage, step)).map(|(then, now)| iw::since(&then, now));
        scene.deadline = deadline();
        // Also when the lease has ended: what was measured until then is kept.
        let mut findings = Findings::default();
        if let Some(activity) = activity {
            self.attempt(index, &mut error, activity.finish(&scene, &mut findings));
        }
        self.recorder.note(StepReport {
            step: index,
            facts: findings.facts,
            error,
            usage,
            draw,
            wifi,
        });
        self.recorder.save(&findings.samples)?;
        met
    }

    fn skips(&self, step: &Step) -> bool {
        self.failed_step.is_some_and(|failed| failed < step.needs.into())
    }

    /// Keeps a step's first error, and marks the step as failed.
    fn attempt<T>(
        &mut self,
        step: u16,
        first: &mut Option<String>,
        outcome: Result<T>,
    ) -> Option<T> {
        outcome
            .map_err(|error| {
                first.get_or_insert_with(|| format!("{error:#}"));
                self.failed_step.get_or_insert(step.into());
            })
            .ok()
    }

    fn meet(&mut self, barrier: u32) -> Result<()> {
        self.went_well = false;
        self.failed_step = self.rendezvous.meet(barrier, self.failed_step)?;
        self.went_well = self.failed_step.is_none();
        Ok(())
    }
}
