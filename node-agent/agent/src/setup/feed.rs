//! What a user who watches a trial has not been told yet.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::results::log::Log;
use crate::setup::routing::NextHopNotes;
use crate::wire::{FromAgent, NextHop, Plan, StepReport};

/// Of one lease.
#[derive(Default)]
pub struct Feed(Mutex<Option<Untold>>);

struct Untold {
    run: String,
    trial: u32,
    log: Log,
    lines_told: usize,
    steps: Vec<StepReport>,
    routes: Option<NextHopNotes>,
    next_hops_told: Vec<NextHop>,
}

impl Feed {
    pub fn begin_trial(&self, plan: &Plan, log: &Log) {
        let (lines_told, steps, routes, next_hops_told) = Default::default();
        let (run, trial, log) = (plan.run.clone(), plan.trial, log.clone());
        *self.untold() =
            Some(Untold { run, trial, log, lines_told, steps, routes, next_hops_told });
    }

    pub fn watch_routes(&self, notes: Option<NextHopNotes>) {
        if let Some(untold) = self.untold().as_mut() {
            untold.routes = notes;
        }
    }

    pub fn note_proof(&self, report: &StepReport) {
        self.untold().iter_mut().for_each(|untold| untold.steps.push(report.clone()));
    }

    /// The rest comes with the trial's results.
    pub fn end_trial(&self) {
        *self.untold() = None;
    }

    pub fn news(&self) -> Option<FromAgent> {
        let mut untold = self.untold();
        let untold = untold.as_mut()?;
        let (log, steps) = (untold.log.since(untold.lines_told), std::mem::take(&mut untold.steps));
        untold.lines_told += log.len();
        let in_force = untold.routes.as_ref().map(NextHopNotes::in_force);
        let next_hops = in_force.filter(|now| *now != untold.next_hops_told);
        next_hops.iter().for_each(|now| untold.next_hops_told.clone_from(now));
        let is_news = !log.is_empty() || !steps.is_empty() || next_hops.is_some();
        let (run, trial) = (untold.run.clone(), untold.trial);
        is_news.then_some(FromAgent::News { run, trial, log, steps, next_hops })
    }

    fn untold(&self) -> MutexGuard<'_, Option<Untold>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
