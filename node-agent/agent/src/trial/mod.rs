//! Carries out one plan: set up, go through the steps in time with the other nodes, restore.

mod step_runner;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::barrier::Barrier;
use crate::host::{Family, backbone, firewall, freezes};
use crate::radio::Radios;
use crate::radio::wifi::iw;
use crate::results::failure_of;
use crate::results::recorder::Recorder;
use crate::session::Sessions;
use crate::setup::environment::TrialEnvironment;
use crate::setup::feed::Feed;
use crate::setup::keyring::Keyring;
use crate::setup::node::Node;
use crate::setup::routing::Observer;
use crate::setup::undo;
use crate::sys::cancel::{CancelToken, Service, Wake};
use crate::sys::{clock, stalls};
use crate::tasks::TaskContext;
use crate::trial::step_runner::{Outcome, StepRunner};
use crate::wire::{
    EnergyUse, FailureKind, Files, HOLD_BARRIER, Hold, NodeEnvironment, Plan, Step, StepReport,
    TrialEnd, WifiUse,
};

const SET_UP: i32 = -1;
const FIRST_TIMED_STEP: u16 = 1;
const SETTLING_S: f64 = 0.3;

/// What the trials of one lease share.
pub struct LeaseParts<'a> {
    pub keyring: &'a Keyring,
    pub files: &'a Files,
    pub sessions: &'a Sessions,
    pub feed: &'a Feed,
}

pub struct Trial<'a> {
    node: &'a Node,
    plan: &'a Plan,
    cancel: &'a CancelToken,
    sync: Box<dyn Barrier + 'a>,
    failed_step: Option<i32>,
    /// As of the last meeting, so all nodes agree on it.
    went_well: bool,
    /// From the end of the first meeting to the start of the last. All nodes are in the trial then.
    together: Option<Range<Duration>>,
    /// From the first proof of the paths, which times a daemon, to the end of the last measurement.
    timed: Range<Duration>,
    idle: Option<EnergyUse>,
    /// Of steps that ran alongside an earlier one, until it is their turn to report.
    early: VecDeque<Outcome>,
    /// Until the nodes have met for it.
    hold: Option<Hold>,
    lease: &'a LeaseParts<'a>,
    recorder: &'a Recorder<'a>,
}

impl<'a> Trial<'a> {
    /// A failed trial is reported in its last batch. An error here means the node is unfit to go on.
    pub fn execute(
        node: &Node,
        plan: &Plan,
        cancel: &CancelToken,
        sync: Box<dyn Barrier + '_>,
        lease: &LeaseParts,
        radios: &mut Radios,
    ) -> Result<()> {
        let ((failed_step, went_well, together, timed, idle, early), recorder) =
            (Default::default(), &Recorder::new(&node.identity, &node.spool, plan));
        Trial {
            node,
            plan,
            cancel,
            sync,
            failed_step,
            went_well,
            together,
            timed,
            idle,
            early,
            hold: plan.hold,
            lease,
            recorder,
        }
        .go(radios)
    }

    fn go(mut self, radios: &mut Radios) -> Result<()> {
        let (node, mut end) = (self.node, TrialEnd::default());
        let freezes = freezes::watch()?;
        let before = node.sensors.enter(true);
        let mut environment = None;
        self.lease.feed.begin_trial(self.plan, &self.recorder.log);
        let outcome = match self.set_up(&mut environment, radios) {
            Ok(environment) => self.perform(environment, &mut end),
            Err(error) => {
                if self.hold.is_some() {
                    self.recorder.log.say(format!("failed: {error:#}"));
                }
                end.fail(self.recorder.failure_of(&error));
                self.failed_step = Some(SET_UP);
                self.meet(0)
            }
        };
        let outcome = outcome.and_then(|()| self.wait_for_user());
        end.by_hand = self.lease.sessions.end_trial();
        self.lease.feed.end_trial();
        end.warnings.extend(self.firewall_warning());
        let torn_down =
            environment.map_or(Ok(()), |s| s.teardown(self.plan.tag, self.recorder, &mut end));
        let outcome = outcome.and(torn_down);
        self.sync.part(outcome.is_ok());
        // Hundreds of virtual nodes stall each other while they start programs. If every step
        // passed, a stall before or after the timed ones has touched no figure.
        let within = (self.went_well && end.error.is_none()).then_some(&self.timed);
        if let Some(freeze) = freezes.stop().unwrap_or_default().worst(within) {
            end.fault_may_be_shared = freeze.may_be_shared(self.together.as_ref());
            end.fault = Some(freeze.what);
        }
        end.surroundings = Some(NodeEnvironment {
            before,
            after: node.sensors.enter(false),
            meter: node.sensors.meter.clone(),
            idle: self.idle.take(),
            sees_machine_cpu: node.usage.sees_machine_cpu,
            sees_traffic: node.usage.sees_traffic,
        });
        let mut restored = undo::restore(&node.journal);
        if !(self.went_well && self.plan.radios.as_ref().is_some_and(|radios| radios.keep)) {
            restored = radios.give_back(&node.radio_host()).and(restored);
        }
        if let Some(error) = outcome.as_ref().err().or(restored.as_ref().err()) {
            end.fail(self.recorder.failure_of(error));
        }
        self.recorder.end(end)?;
        let is_fit = |error: &_| failure_of(error).kind == FailureKind::OutOfStep;
        outcome.or_else(|error| if is_fit(&error) { Ok(()) } else { Err(error) }).and(restored)
    }

    /// A likely cause, if a trial in which this node's kernel relays has failed.
    fn firewall_warning(&self) -> Option<String> {
        let relays = self.plan.path.is_none() && self.plan.network.neighbours.len() > 1;
        let (why, fix) =
            (relays && self.failed_step.is_some()).then(firewall::forwarding)?.err()?;
        Some(format!("may not relay: {why}. Run there: {}", fix?))
    }

    /// A failure of the kind `Setup` counts against the node, so users' programs do not get it.
    fn set_up<'s>(
        &mut self,
        place: &'s mut Option<TrialEnvironment>,
        radios: &mut Radios,
    ) -> Result<&'s mut TrialEnvironment> {
        let (node, plan, received) = (self.node, self.plan, Instant::now());
        let LeaseParts { keyring, files, sessions, feed } = *self.lease;
        let unfit = || FailureKind::Setup.with("cannot set up");
        let mut build = || {
            let mut interfaces = radios.provide(&node.radio_host(), plan, self.cancel)?;
            if let Some(wire) = &plan.network.wire {
                backbone::plug_in(&node.journal, wire, &mut interfaces)?;
            }
            self.sync.open(&interfaces)?;
            TrialEnvironment::new(
                node,
                plan,
                interfaces,
                files,
                sessions.kept_sandbox(),
                self.recorder,
            )
        };
        let environment = place.insert(build().with_context(unfit)?);
        sessions.begin_trial(plan, environment, &self.recorder.log);
        feed.watch_routes(environment.observer.as_ref().map(Observer::notes));
        environment.run_setup(plan, self.cancel)?;
        environment.open_path(node, plan, keyring, received).with_context(unfit)?;
        environment.start_services(plan, self.cancel)?;
        Ok(environment)
    }

    fn perform(&mut self, environment: &mut TrialEnvironment, end: &mut TrialEnd) -> Result<()> {
        end.mtu = Some(environment.mtu);
        for (index, step) in (0..).zip(&self.plan.steps) {
            if self.failed_step == Some(SET_UP) {
                break;
            }
            if step.flow.is_none() {
                if let Some(follower) = environment.follower().take_if(|each| each.has_begun()) {
                    end.schedule = Some(follower.stop()?);
                }
            }
            if let Some(path) = &mut environment.path {
                path.enter(index);
            }
            if self.hold.is_some_and(|hold| hold.step == index) {
                self.wait_for_user()?;
            }
            if step.flow.is_some() && self.idle.is_none() && !self.skips(step) {
                self.idle = self.rest()?;
            }
            self.take_step(environment, index, step)?;
        }
        Ok(())
    }

    /// Once in a trial whose plan has a hold. The controller decides for how long.
    fn wait_for_user(&mut self) -> Result<()> {
        self.hold.take().map_or(Ok(()), |_| self.meet(HOLD_BARRIER))
    }

    /// The idle draw: all is set up, and the other nodes wait too.
    fn rest(&self) -> Result<Option<EnergyUse>> {
        let Some(meter) = self.node.sensors.meter.as_ref().filter(|_| self.plan.idle_ms > 0) else {
            return Ok(None);
        };
        let pause = |length| {
            let wake = self.cancel.wait(None, Some(Instant::now() + length))?;
            ensure!(wake != Wake::Raised, "the lease ended");
            Ok(self.node.sensors.mark())
        };
        // The meter's present reading is still of the proof.
        let start = pause(Duration::from_secs_f64(meter.interval_s.max(SETTLING_S)))?;
        let end = pause(Duration::from_millis(self.plan.idle_ms.into()))?;
        Ok(end.zip(start).map(|(end, start)| end.since(&start)))
    }

    fn wifi_use(&self, environment: &TrialEnvironment, step: &Step) -> Option<WifiUse> {
        (environment.on_wifi && step.flow.is_some())
            .then(|| iw::usage(&self.node.interface).ok())?
    }

    /// Nodes meet before and after the step, so each one's usage covers all of its traffic.
    fn take_step(&mut self, environment: &TrialEnvironment, index: u16, step: &Step) -> Result<()> {
        let (plan, node, keyring, recorder, cancel) =
            (self.plan, self.node, self.lease.keyring, self.recorder, self.cancel);
        let prepare = |(step, what)| {
            let deadline = Instant::now();
            let context =
                TaskContext { plan, step, node, environment, keyring, recorder, cancel, deadline };
            StepRunner::prepare(context, what)
        };
        let mut runners: Vec<_> =
            plan.group(index).filter(|_| !self.skips(step)).map(prepare).collect();
        self.note_failure(runners.iter().find_map(StepRunner::failure));
        let wifi_before = self.wifi_use(environment, step);
        // The kernel goes on forwarding for an agent that only relays and is stalled.
        let takes_part =
            environment.path.is_some() || plan.group(index).any(|(_, s)| s.task.is_some());
        let is_measuring = step.flow.is_some() && !step.alongside && takes_part;
        let stalls = is_measuring.then(stalls::watch).transpose()?;
        let usage_before = self.node.usage.read()?;
        if index == FIRST_TIMED_STEP {
            self.timed.start = clock::since_boot();
        }
        self.meet(2 * u32::from(index))?;
        let draw_before = self.node.sensors.mark();
        if self.skips(step) {
            return Ok(());
        }

        let start = self.sync.common_start().unwrap_or_else(Instant::now);
        environment.follower().as_mut().map_or(Ok(()), |each| each.begin_step(index, start))?;
        let observer =
            environment.observer.as_ref().filter(|_| step.flow.is_some() && !step.alongside);
        observer.map_or(Ok(()), |observer| observer.begin_step(start))?;
        if plan.group(index).any(|(_, step)| step.task.is_some()) {
            cancel.wait(None, Some(start))?;
        }
        let began = Instant::now();
        StepRunner::run_all(&mut runners);
        environment.follower().iter_mut().for_each(|each| each.note_step(index, began));
        self.note_failure(runners.iter().find_map(StepRunner::failure));
        let met = self.meet(2 * u32::from(index) + 1);
        if step.flow.is_some() {
            self.timed.end = clock::since_boot();
        }
        let usage = self.node.usage.since(
            &usage_before,
            Family::of(&plan.network),
            environment.path.is_none(),
        )?;
        let routing = observer.map_or(Ok(None), Observer::end_step)?;
        let draw = self.node.sensors.mark().zip(draw_before).map(|(end, start)| end.since(&start));
        let stalled = stalls.map(Service::stop).transpose()?.unwrap_or_default();
        let wifi = wifi_before
            .zip(self.wifi_use(environment, step))
            .map(|(then, now)| iw::since(&then, now));
        // Also when the lease has ended: what was measured until then is kept.
        self.early.extend(runners.into_iter().map(StepRunner::finish));
        let Outcome { output, error } = self.early.pop_front().unwrap_or_default();
        self.note_failure(error.as_ref().map(|_| index.into()));
        let report = StepReport {
            step: index,
            facts: output.facts,
            error_kind: error.as_ref().map(|failure| failure.kind),
            error: error.map(|failure| failure.message),
            usage,
            draw,
            wifi,
            stalled_seconds: stalled.as_secs_f64(),
            routing,
        };
        if step.flow.is_none() {
            self.lease.feed.note_proof(&report);
        }
        self.recorder.note(report);
        self.recorder.save(output.samples)?;
        met
    }

    fn skips(&self, step: &Step) -> bool {
        self.failed_step.is_some_and(|failed| failed < step.needs.into())
    }

    fn note_failure(&mut self, step: Option<i32>) {
        self.failed_step = self.failed_step.or(step);
    }

    fn meet(&mut self, barrier: u32) -> Result<()> {
        self.went_well = false;
        let arrived = clock::since_boot();
        self.failed_step = self.sync.meet(barrier, self.failed_step)?;
        let since = self.together.as_ref().map_or_else(clock::since_boot, |all| all.start);
        self.together = Some(since..arrived);
        self.went_well = self.failed_step.is_none();
        Ok(())
    }
}
