//! Carries out one plan: set up, go through the steps in time with the other nodes, restore.

use std::time::{Duration, Instant};

use anyhow::Result;
use hoplab_protocols::Claim;

use crate::credentials::Keyring;
use crate::host::{self, Filter};
use crate::path::RunningPath;
use crate::signal::Signal;
use crate::tasks::{Findings, Scene};
use crate::wire::{
    BATCH_CONTEXT, Batch, PROTOCOL, Plan, Sample, Signed, Step, StepReport, TrialEnd,
};
use crate::worker::Node;

const SAMPLES_PER_BATCH: usize = 5_000;
const CLAIMS_PER_BATCH: usize = 1_000;
const SET_UP: i32 = -1;

/// How nodes keep step.
pub trait Rendezvous {
    /// Waits until every node has reached `barrier`, and returns the first step that failed on any.
    fn meet(&mut self, barrier: u32, failed_step: Option<i32>) -> Result<Option<i32>>;
}

struct Stage {
    filter: Filter,
    path: Option<RunningPath>,
    mtu: u16,
}

pub struct Trial<'a, R> {
    node: &'a Node,
    plan: &'a Plan,
    halt: &'a Signal,
    rendezvous: R,
    failed_step: Option<i32>,
    unspooled: Vec<StepReport>,
    batches: u32,
}

impl<'a, R: Rendezvous> Trial<'a, R> {
    pub fn new(node: &'a Node, plan: &'a Plan, halt: &'a Signal, rendezvous: R) -> Self {
        Self { node, plan, halt, rendezvous, failed_step: None, unspooled: Vec::new(), batches: 0 }
    }

    /// A failed trial is reported in its last batch. An error here means the node is unfit to go on.
    pub fn execute(mut self, keyring: &Keyring) -> Result<()> {
        let mut end = TrialEnd { error: None, packets: Vec::new(), mtu: None };
        let outcome = match self.set_up(keyring) {
            Ok(stage) => self.perform(stage, &mut end),
            Err(error) => {
                end.error = Some(format!("cannot set up: {error:#}"));
                self.failed_step = Some(SET_UP);
                self.meet(0)
            }
        };
        let restored = self.node.journal.restore();
        if let Some(error) = outcome.as_ref().err().or(restored.as_ref().err()) {
            end.error.get_or_insert_with(|| format!("{error:#}"));
        }
        self.spool(&[], &[], Some(end))?;
        outcome.and(restored)
    }

    fn set_up(&self, keyring: &Keyring) -> Result<Stage> {
        let received = Instant::now();
        let Plan { network, path, .. } = self.plan;
        let Node { journal, interface, .. } = self.node;
        let filter = host::configure(journal, interface, network, path.is_none())?;
        let start = |path| {
            RunningPath::start(self.node, self.plan, path, &keyring.credentials(path)?, received)
        };
        let path = path.as_ref().map(start).transpose()?;
        Ok(Stage { filter, mtu: path.as_ref().map_or(network.mtu, |path| path.mtu), path })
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
            self.take_step(&stage, index, step)?;
        }
        match stage.path.map(|path| path.stop(self.plan.tag)) {
            None => {}
            Some(Err(error)) => end.error = Some(format!("{error:#}")),
            Some(Ok((report, passages))) => {
                end.packets = report.counters;
                self.spool_samples(&passages)?;
                for claims in report.claims.chunks(CLAIMS_PER_BATCH) {
                    self.spool(&[], claims, None)?;
                }
            }
        }
        Ok(())
    }

    /// Nodes meet before and after the step, so each one's usage covers all of its traffic.
    fn take_step(&mut self, stage: &Stage, index: u16, step: &Step) -> Result<()> {
        let deadline = || Instant::now() + Duration::from_millis(step.timeout_ms.into());
        let mut scene = Scene {
            plan: self.plan,
            step: index,
            interface: &self.node.interface,
            filter: &stage.filter,
            mtu: stage.mtu,
            gauges: &self.node.gauges,
            halt: self.halt,
            deadline: deadline(),
        };
        let mut error = None;
        let prepared = step.task.as_ref().filter(|_| !self.skips(step)).map(|t| t.prepare(&scene));
        let mut activity = prepared.and_then(|outcome| self.attempt(index, &mut error, outcome));
        let usage_before = self.node.meter.read()?;
        self.meet(2 * u32::from(index))?;
        if self.skips(step) {
            return Ok(());
        }

        scene.deadline = deadline();
        if let Some(activity) = &mut activity {
            self.attempt(index, &mut error, activity.run(&scene));
        }
        let met = self.meet(2 * u32::from(index) + 1);
        let usage = self.node.meter.since(&usage_before, stage.path.is_none())?;
        scene.deadline = deadline();
        // Also when the lease has ended: what was measured until then is kept.
        let mut findings = Findings::default();
        if let Some(activity) = activity {
            self.attempt(index, &mut error, activity.finish(&scene, &mut findings));
        }
        self.unspooled.push(StepReport { step: index, facts: findings.facts, error, usage });
        self.spool_samples(&findings.samples)?;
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
        self.failed_step = self.rendezvous.meet(barrier, self.failed_step)?;
        Ok(())
    }

    fn spool_samples(&mut self, samples: &[Sample]) -> Result<()> {
        samples.chunks(SAMPLES_PER_BATCH).try_for_each(|some| self.spool(some, &[], None))
    }

    fn spool(&mut self, samples: &[Sample], claims: &[Claim], end: Option<TrialEnd>) -> Result<()> {
        let payload = serde_json::to_string(&Batch {
            protocol: PROTOCOL,
            run: self.plan.run.clone(),
            trial: self.plan.trial,
            role: self.plan.role.clone(),
            number: self.batches,
            samples: samples.to_vec(),
            claims: claims.to_vec(),
            steps: std::mem::take(&mut self.unspooled),
            end,
        })?;
        self.batches += 1;
        let signature = self.node.identity.sign(BATCH_CONTEXT, payload.as_bytes());
        self.node.spool.push(&Signed { payload, signature })
    }
}
