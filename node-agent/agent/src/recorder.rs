//! Signs a trial's results and puts them in the spool, batch by batch.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use hoplab_protocols::Claim;

use crate::wire::{BATCH_CONTEXT, Batch, PROTOCOL, Plan, Sample, Signed, StepReport, TrialEnd};
use crate::worker::Node;

const SAMPLES_PER_BATCH: usize = 5_000;
const CLAIMS_PER_BATCH: usize = 1_000;

pub struct Recorder<'a> {
    node: &'a Node,
    plan: &'a Plan,
    /// They go with the next batch.
    reports: RefCell<Vec<StepReport>>,
    batches: Cell<u32>,
}

impl<'a> Recorder<'a> {
    pub fn new(node: &'a Node, plan: &'a Plan) -> Self {
        Self { node, plan, reports: RefCell::default(), batches: Cell::default() }
    }

    pub fn note(&self, report: StepReport) {
        self.reports.borrow_mut().push(report);
    }

    pub fn save(&self, samples: &[Sample]) -> Result<()> {
        samples.chunks(SAMPLES_PER_BATCH).try_for_each(|some| self.spool(some, &[], None))
    }

    pub fn save_claims(&self, claims: &[Claim]) -> Result<()> {
        claims.chunks(CLAIMS_PER_BATCH).try_for_each(|some| self.spool(&[], some, None))
    }

    pub fn end(&self, end: TrialEnd) -> Result<()> {
        self.spool(&[], &[], Some(end))
    }

    /// One that cannot be written, as on a full disk, leaves no gap in the numbers.
    fn spool(&self, samples: &[Sample], claims: &[Claim], end: Option<TrialEnd>) -> Result<()> {
        let batch = Batch {
            protocol: PROTOCOL,
            run: self.plan.run.clone(),
            trial: self.plan.trial,
            role: self.plan.role.clone(),
            number: self.batches.get(),
            samples: samples.to_vec(),
            claims: claims.to_vec(),
            steps: self.reports.take(),
            end,
        };
        let payload = serde_json::to_string(&batch)?;
        let signature = self.node.identity.sign(BATCH_CONTEXT, payload.as_bytes());
        self.node.spool.push(&Signed { payload, signature })?;
        self.batches.set(batch.number + 1);
        Ok(())
    }
}
