//! Obeys the controller: holds at most one lease, reports on it, and uploads the spool.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;

use crate::control::{Event, Session};
use crate::daemon::fitness::Fitness;
use crate::daemon::lease::{LeaseConfig, Progress, Worker};
use crate::daemon::lease_timer::Lease;
use crate::host::memory;
use crate::results::failure_of;
use crate::results::spool::Spooled;
use crate::setup::inspection;
use crate::setup::node::Node;
use crate::sys::clock;
use crate::tasks;
use crate::wire::{Failure, FailureKind, FromAgent, FromController};

/// A node that has had no run for this long is unlikely to get one at once.
const RESTING_SECONDS: u64 = 5;

pub struct Supervisor {
    node: Arc<Node>,
    fitness: Fitness,
    progress: UnboundedSender<Progress>,
    connection: Option<(UnboundedSender<FromAgent>, Session)>,
    lease: Option<Lease>,
    /// A lease that was offered while the one before was still being undone.
    offer: Option<FromController>,
    /// The last `Ready`, `Reached` or `Released`.
    status: Option<FromAgent>,
    /// Uploads wait while a trial runs, so that they take neither airtime nor CPU from it.
    measuring: bool,
    /// As of the last renewal.
    is_watched: bool,
    uploading: Option<Spooled>,
    /// As this connection was last told.
    unrestored: Option<String>,
    /// Since its start, or its last lease.
    idle_seconds: u64,
}

impl Supervisor {
    pub fn new(node: Arc<Node>, fitness: Fitness, progress: UnboundedSender<Progress>) -> Self {
        let (connection, lease, offer, status, measuring, is_watched, uploading, unrestored) =
            Default::default();
        Self {
            node,
            fitness,
            progress,
            connection,
            lease,
            offer,
            status,
            measuring,
            is_watched,
            uploading,
            unrestored,
            idle_seconds: 0,
        }
    }

    pub fn has_lease(&self) -> bool {
        self.lease.is_some()
    }

    pub fn lease_left(&self) -> Option<Duration> {
        self.lease.as_ref()?.left()
    }

    pub fn check_lease(&mut self) {
        if self.lease_left() == Some(Duration::ZERO) {
            self.end_lease(FailureKind::LeaseLapsed.with("its lease lapsed"));
        }
    }

    pub fn on_second(&mut self) {
        self.check_lease();
        self.lease.iter_mut().for_each(Lease::tell_watchdog);
        if self.lease.is_none() {
            self.fitness.retry_if_due(&self.progress);
        }
        self.idle_seconds += 1;
        if self.lease.is_none() && self.idle_seconds == RESTING_SECONDS {
            memory::unmap_code();
        }
        self.report_fitness();
        self.send_live();
        self.send_news();
    }

    fn lease_of(&mut self, run: &str) -> Option<&mut Lease> {
        self.lease.as_mut().filter(|lease| lease.run == run)
    }

    pub fn on_link(&mut self, event: Event) {
        // A renewal that waited while the agent was frozen comes too late.
        self.check_lease();
        match event {
            Event::Connected { outbox, session } => {
                self.connection = Some((outbox, session));
                self.unrestored = None;
                self.report_fitness();
                self.status.iter().for_each(|status| self.send(status.clone()));
                self.uploading = None;
                self.upload();
            }
            Event::Received(order) => self.obey(order),
        }
    }

    fn obey(&mut self, order: FromController) {
        match &order {
            FromController::Lease { run, seconds, schemes, bluetooth, files } => {
                match &self.lease {
                    None if self.fitness.is_restoring => self.offer = Some(order),
                    None => {
                        if let Some((_, session)) = self.connection.clone() {
                            let (schemes, files) = (schemes.clone(), files.clone());
                            let config =
                                LeaseConfig { session, schemes, bluetooth: *bluetooth, files };
                            self.take_lease(run, *seconds, config);
                        }
                    }
                    Some(lease) if lease.run == *run => {}
                    // The controller has given up the old run, or it would not offer another.
                    Some(_) => {
                        self.end_lease(FailureKind::Other.with("it was given to another run"));
                        self.offer = Some(order);
                    }
                }
            }
            FromController::Renew { run, watched } => {
                let is_back = !self.measuring;
                if let Some(lease) = self.lease_of(run) {
                    lease.renew(is_back);
                    self.is_watched = *watched;
                    self.send_news();
                }
            }
            FromController::Open { run, session, job } => {
                if let Some((worker, (outbox, _))) =
                    self.worker_of(run).zip(self.connection.clone())
                {
                    worker.sessions.open(run, *session, job.clone(), outbox);
                }
            }
            FromController::Input(input) => {
                self.worker_of(&input.run).inspect(|worker| worker.sessions.give(input.clone()));
            }
            FromController::Close { run, session } => {
                self.worker_of(run).inspect(|worker| worker.sessions.close(*session));
            }
            FromController::AskTime { run, number } => {
                let seconds = clock::tell().as_secs_f64();
                self.send(FromAgent::Time { run: run.clone(), number: *number, seconds });
            }
            // It would take CPU time from a trial. The controller asks again.
            FromController::Inspect { number } if self.lease.is_none() => self.inspect(*number),
            FromController::Execute { plan } => match tasks::check(plan) {
                Ok(()) => self.pass_to_worker(&plan.run.clone(), order),
                Err(error) => self.send(FromAgent::unreadable_plan(plan.run.clone(), &error)),
            },
            FromController::Proceed { state, .. } => self.pass_to_worker(&state.run.clone(), order),
            FromController::Release { run } if self.lease_of(run).is_some() => {
                self.end_lease(FailureKind::Other.with("it was released"));
            }
            FromController::Release { run } => {
                self.offer.take_if(|offer| matches!(offer, FromController::Lease { run: offered, .. } if offered == run));
                self.send(FromAgent::released(
                    run.clone(),
                    FailureKind::Other.with("it was released"),
                ));
            }
            FromController::Served { run, trial, served } => {
                self.node.station.answer(run, *trial, served);
            }
            FromController::Stored { signature, refusal } => {
                let stored = self.uploading.take_if(|sent| sent.batch.signature == *signature);
                match stored.map(|stored| self.node.spool.settle(stored, refusal.as_deref())) {
                    Some(Err(error)) => tracing::error!("cannot update the spool: {error:#}"),
                    _ => self.upload(),
                }
            }
            _ => {}
        }
    }

    fn inspect(&self, number: u32) {
        if let Some((outbox, _)) = self.connection.clone() {
            let node = self.node.clone();
            let answer = move || {
                drop(outbox.send(FromAgent::Inspection(inspection::inspect(&node, number))))
            };
            tokio::task::spawn_blocking(answer);
        }
    }

    fn worker_of(&self, run: &str) -> Option<&Worker> {
        self.lease.as_ref().filter(|lease| lease.run == run)?.worker.as_ref().ok()
    }

    fn pass_to_worker(&self, run: &str, order: FromController) {
        if let Some(worker) = self.worker_of(run) {
            worker.order(order);
        }
    }

    fn take_lease(&mut self, run: &str, seconds: u32, config: LeaseConfig) {
        // A lease that has lapsed stays lapsed, even if the order arrives again.
        if matches!(&self.status, Some(FromAgent::Released { run: ended, .. }) if ended == run) {
            return;
        }
        tracing::info!("leased to run {run}");
        let (node, progress, run) = (self.node.clone(), self.progress.clone(), run.to_owned());
        let length = Duration::from_secs(seconds.into());
        match Lease::take(node, run.clone(), length, config, progress) {
            Ok(lease) => self.lease = Some(lease),
            Err(error) => self.set_status(FromAgent::released(run, failure_of(&error))),
        }
    }

    pub fn end_lease(&mut self, reason: Failure) {
        if let Some(lease) = self.lease.as_mut().filter(|lease| lease.worker.is_ok()) {
            lease.worker = Err(reason);
        }
    }

    fn report_fitness(&mut self) {
        let unfit = self.fitness.check();
        if let Some((_, session)) = self.connection.as_mut().filter(|(_, s)| s.unfit != unfit) {
            session.unfit.clone_from(&unfit);
            self.send(FromAgent::Unfit { problem: unfit });
        }
        let problem = self.node.journals().iter().rev().find_map(|journal| journal.unrestored());
        if problem != self.unrestored {
            self.send(FromAgent::Unrestored { problem: problem.clone() });
            self.unrestored = problem;
        }
    }

    pub fn on_progress(&mut self, progress: Progress) {
        self.check_lease();
        // First, so that the controller gives the node no further trial.
        self.report_fitness();
        match progress {
            Progress::Status(status) => {
                // So the controller knows all about a step by the time that nodes have met again.
                self.send_news();
                self.set_status(status);
            }
            Progress::TrialStarted { away } => {
                self.measuring = true;
                if let Some(lease) = &mut self.lease {
                    lease.go_away(away);
                }
            }
            Progress::TrialEnded => {
                self.measuring = false;
                if let Some(lease) = &mut self.lease {
                    lease.come_back();
                }
            }
            Progress::Ended { run, error } => {
                let told = self.lease.take().and_then(|lease| lease.worker.err());
                let reason = told.or(error).unwrap_or(FailureKind::Other.with(""));
                tracing::info!("left run {run}: {reason}");
                (self.measuring, self.is_watched) = (false, false);
                self.node.gauges.clear();
                memory::give_back();
                self.idle_seconds = 0;
                self.set_status(FromAgent::released(run, reason));
            }
            Progress::Retried => self.fitness.is_restoring = false,
        }
        if let Some(offer) = self.offer.take_if(|_| self.lease.is_none()) {
            self.obey(offer);
        }
        self.upload();
    }

    fn set_status(&mut self, status: FromAgent) {
        self.send(status.clone());
        self.status = Some(status);
    }

    fn upload(&mut self) {
        if self.measuring || self.uploading.is_some() {
            return;
        }
        match self.node.spool.oldest() {
            Ok(Some(spooled)) => {
                self.send(FromAgent::Upload { batch: spooled.batch.clone() });
                self.uploading = Some(spooled);
            }
            Ok(None) => {}
            Err(error) => tracing::error!("cannot read the spool: {error:#}"),
        }
    }

    fn send_live(&self) {
        // While the interface is missing there is nothing to tell.
        if let Ok(totals) = self.node.usage.totals() {
            let mut gauges = self.node.gauges.read();
            gauges.extend(self.node.sensors.gauges());
            let meter = self.node.sensors.meter.as_ref().map(|meter| meter.source.clone());
            self.send(FromAgent::Live { totals, gauges, meter });
        }
    }

    fn send_news(&self) {
        let watched = self.lease.as_ref().filter(|_| self.is_watched);
        if let Some(news) = watched.and_then(|lease| lease.worker.as_ref().ok()?.feed.news()) {
            self.send(news);
        }
    }

    /// Whatever matters is sent again on the next connection.
    pub fn send(&self, message: FromAgent) {
        if let Some((outbox, _)) = &self.connection {
            let _ = outbox.send(message);
        }
    }
}
