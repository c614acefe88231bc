//! Signs a trial's results and puts them in the spool, batch by batch.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::Result;
use hoplab_protocols::Claim;

use crate::control::identity::Identity;
use crate::results::log::Log;
use crate::results::spool::Spool;
use crate::sys::fault;
use crate::wire::{
    BATCH_CONTEXT, Batch, Bytes, Failure, FilePiece, PROTOCOL, Plan, Sample, Signed, StepReport,
    TrialEnd,
};

const SAMPLES_PER_BATCH: usize = 5_000;
const CLAIMS_PER_BATCH: usize = 1_000;
const FILE_BYTES_PER_BATCH: usize = 512 << 10;

pub struct Recorder<'a> {
    pub log: Log,
    identity: &'a Identity,
    spool: &'a Spool,
    plan: &'a Plan,
    /// The next batch's number, and the reports that go with it.
    next: Mutex<(u32, Vec<StepReport>)>,
    fault: OnceLock<String>,
}

impl<'a> Recorder<'a> {
    pub fn new(identity: &'a Identity, spool: &'a Spool, plan: &'a Plan) -> Self {
        let (next, fault) = Default::default();
        Self { log: Log::begin(), identity, spool, plan, next, fault }
    }

    /// Also notes whether the node was the cause. The first such fault stands.
    pub fn failure_of(&self, error: &anyhow::Error) -> Failure {
        if let Some(fault) = fault::behind(error) {
            let _ = self.fault.set(fault);
        }
        super::failure_of(error)
    }

    pub fn note(&self, report: StepReport) {
        self.next().1.push(report);
    }

    pub fn save(&self, samples: Vec<Sample>) -> Result<()> {
        let mut rest = samples.into_iter();
        while rest.len() > 0 {
            let samples = rest.by_ref().take(SAMPLES_PER_BATCH).collect();
            self.spool(Batch { samples, ..Batch::default() })?;
        }
        Ok(())
    }

    pub fn save_claims(&self, claims: &[Claim]) -> Result<()> {
        let batch = |some: &[Claim]| Batch { claims: some.to_vec(), ..Batch::default() };
        claims.chunks(CLAIMS_PER_BATCH).try_for_each(|some| self.spool(batch(some)))
    }

    pub fn save_file(&self, name: &str, data: &[u8]) -> Result<()> {
        data.chunks(FILE_BYTES_PER_BATCH).chain(data.is_empty().then_some(data)).try_for_each(
            |part| {
                let piece = FilePiece { name: name.to_owned(), data: Bytes(part.to_vec()) };
                self.spool(Batch { files: vec![piece], ..Batch::default() })
            },
        )
    }

    pub fn end(&self, mut end: TrialEnd) -> Result<()> {
        end.fault = end.fault.or_else(|| self.fault.get().cloned());
        end.fault.iter().for_each(|fault| self.log.say(fault));
        self.log.say(end.error.as_ref().map_or("restored".into(), |why| format!("failed: {why}")));
        self.spool(Batch { log: self.log.take(), end: Some(end), ..Batch::default() })
    }

    fn next(&self) -> MutexGuard<'_, (u32, Vec<StepReport>)> {
        self.next.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spool(&self, content: Batch) -> Result<()> {
        let (number, reports) = &mut *self.next();
        let batch = Batch {
            protocol: PROTOCOL,
            run: self.plan.run.clone(),
            trial: self.plan.trial,
            role: self.plan.role.clone(),
            number: *number,
            steps: std::mem::take(reports),
            ..content
        };
        let payload = serde_json::to_string(&batch)?;
        let signature = self.identity.sign(BATCH_CONTEXT, payload.as_bytes());
        if let Err(error) = self.spool.push(&Signed { payload, signature }) {
            tracing::warn!("keeping results in memory: {}", self.failure_of(&error));
        }
        *number += 1;
        Ok(())
    }
}
