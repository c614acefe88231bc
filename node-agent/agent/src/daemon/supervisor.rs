//! The agent's main loop: the lease, uploads and live samples.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::control::identity::Identity;
use crate::control::{Dialler, Endpoint, Event, Pin, Session};
use crate::daemon::config::{CONTROLLER_PIN, Config};
use crate::daemon::fitness::Fitness;
use crate::daemon::lease::{LeaseConfig, Progress, Worker};
use crate::datapath::ServiceStation;
use crate::host::watchdog;
use crate::host::{Journal, UsageCounter, inventory, memory};
use crate::results::failure_of;
use crate::results::spool::{Spool, Spooled};
use crate::sensors::Sensors;
use crate::setup::node::Node;
use crate::setup::undo;
use crate::setup::{checks, inspection};
use crate::sys::atomic_file;
use crate::sys::clock;
use crate::wire::{Ability, Failure, FailureKind, FromAgent, FromController};
use crate::{radio, tasks};

/// For a node that has been away to rejoin its network and be heard.
const RETURN: Duration = Duration::from_secs(120);

pub async fn serve(config: Config) -> Result<()> {
    memory::keep_little();
    atomic_file::create_folder(&config.state_dir)?;
    let _lock = watchdog::lock(&config.state_dir)?;
    let (journal, radio_journal) =
        (Journal::of_trial(&config.state_dir), Journal::of_radios(&config.state_dir));
    // A failure is logged and reported, and tried again later.
    let _ = (undo::restore(&journal), undo::restore(&radio_journal));
    let sensors = Sensors::start(&config.hardware.sensors, config.r#virtual)?;
    let mut checks = checks::checks(Some(&config.interface), &config.hardware, config.r#virtual);
    checks.push(checks::meter_check(sensors.meter.as_ref()));
    let (to_station, mut visits) = unbounded_channel();
    let node = Arc::new(Node {
        identity: Arc::new(Identity::open(&config.state_dir.join("node.key"))?),
        interface: config.interface.clone(),
        one_radio: config.one_radio,
        hardware: config.hardware.clone(),
        checks,
        secrets: config.secrets(),
        sensors,
        journal,
        radio_journal,
        spool: Spool::open(&config.state_dir.join("spool"))?,
        usage: UsageCounter::new(
            config.interface.clone(),
            radio::INTERFACES.iter().flatten().copied().collect(),
            config.r#virtual,
        ),
        gauges: Default::default(),
        station: ServiceStation::new(to_station),
    });
    if !node.can(Ability::FILTER) {
        tracing::warn!("relaying in user space only; `hoplab-agent doctor` says why");
    }

    let fitness = Fitness::new(node.clone());
    let dialler = dialler(&config, &node, &fitness)?;
    let (link_sender, mut link_events) = unbounded_channel();
    let mut link = std::pin::pin!(dialler.keep_connected(link_sender));
    let (progress, mut worker_events) = unbounded_channel();
    let mut supervisor = Supervisor::new(node, fitness, progress);
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut second = interval(Duration::from_secs(1));
    second.set_missed_tick_behavior(MissedTickBehavior::Delay);

    let outcome = loop {
        let left = supervisor.expiry().map(|expiry| expiry.saturating_sub(clock::since_boot()));
        tokio::select! {
            refusal = &mut link => break Err(refusal),
            _ = terminate.recv() => break Ok(()),
            _ = interrupt.recv() => break Ok(()),
            Some(event) = link_events.recv() => supervisor.on_link(event),
            Some(event) = worker_events.recv() => supervisor.on_progress(event),
            Some(visit) = visits.recv() => supervisor.send(visit),
            _ = second.tick() => supervisor.on_second(),
            () = sleep(left.unwrap_or_default()), if left.is_some() => supervisor.check_lease(),
        }
    };
    supervisor.end_lease(FailureKind::Other.with("its agent was stopped"));
    while supervisor.lease.is_some() {
        supervisor.on_progress(worker_events.recv().await.context("the worker vanished")?);
    }
    outcome
}

fn dialler(config: &Config, node: &Node, fitness: &Fitness) -> Result<Dialler> {
    let token = config.token()?;
    let pin = Pin::remembered(&config.state_dir.join(CONTROLLER_PIN), token.as_ref())?;
    ensure!(
        pin.is_some() || !config.controllers().iter().any(Endpoint::uses_tls),
        "this node is not enrolled; give it the controller's enrolment token with --token-file"
    );
    let mut instance = [0; 8];
    aws_lc_rs::rand::fill(&mut instance)?;
    Ok(Dialler {
        endpoints: config.controllers(),
        pin,
        token,
        identity: node.identity.clone(),
        name: config.name()?,
        instance: hex::encode(instance),
        labels: config.labels.iter().cloned().collect(),
        r#virtual: config.r#virtual,
        inventory: inventory::take(node.checks.clone()),
        enrolment_mark: config.enrolment_mark(),
        unfit: fitness.subscribe(),
    })
}

struct Lease {
    run: String,
    length: Duration,
    /// Since the boot, so that time asleep counts.
    expires: Duration,
    /// While the node is away, no renewal can reach it.
    away_until: Option<Duration>,
    /// `Err` holds the reason while the worker is restoring the node.
    worker: Result<Worker, Failure>,
}

struct Supervisor {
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
    uploading: Option<Spooled>,
    /// As this connection was last told.
    unrestored: Option<String>,
}

impl Supervisor {
    fn new(node: Arc<Node>, fitness: Fitness, progress: UnboundedSender<Progress>) -> Self {
        let (connection, lease, offer, status, measuring, uploading, unrestored) =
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
            uploading,
            unrestored,
        }
    }

    fn expiry(&self) -> Option<Duration> {
        let lease = self.lease.as_ref().filter(|lease| lease.worker.is_ok())?;
        lease.away_until.max(Some(lease.expires))
    }

    fn check_lease(&mut self) {
        if self.expiry().is_some_and(|expiry| expiry <= clock::since_boot()) {
            self.end_lease(FailureKind::LeaseLapsed.with("its lease lapsed"));
        }
    }

    fn on_second(&mut self) {
        self.check_lease();
        if self.lease.is_none() {
            self.fitness.retry_if_due(&self.progress);
        }
        self.report_fitness();
        self.send_live();
    }

    fn lease_of(&mut self, run: &str) -> Option<&mut Lease> {
        self.lease.as_mut().filter(|lease| lease.run == run)
    }

    fn on_link(&mut self, event: Event) {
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
            FromController::Renew { run } => {
                let is_back = !self.measuring;
                if let Some(lease) = self.lease_of(run) {
                    lease.expires = clock::since_boot() + lease.length;
                    lease.away_until.take_if(|_| is_back);
                }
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
            FromController::Proceed(barrier) => self.pass_to_worker(&barrier.run.clone(), order),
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

    fn pass_to_worker(&mut self, run: &str, order: FromController) {
        if let Some(Lease { worker: Ok(worker), .. }) = self.lease_of(run) {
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
        match Worker::start(node, run.clone(), config, progress) {
            Ok(worker) => {
                let length = Duration::from_secs(seconds.into());
                let expires = clock::since_boot() + length;
                self.lease =
                    Some(Lease { run, length, expires, away_until: None, worker: Ok(worker) });
            }
            Err(error) => self.set_status(FromAgent::released(run, failure_of(&error))),
        }
    }

    fn end_lease(&mut self, reason: Failure) {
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
        let problem = self.node.radio_journal.unrestored().or(self.node.journal.unrestored());
        if problem != self.unrestored {
            self.send(FromAgent::Unrestored { problem: problem.clone() });
            self.unrestored = problem;
        }
    }

    fn on_progress(&mut self, progress: Progress) {
        self.check_lease();
        // First, so that the controller gives the node no further trial.
        self.report_fitness();
        match progress {
            Progress::Status(status) => self.set_status(status),
            Progress::TrialStarted { away } => {
                self.measuring = true;
                if let Some(lease) = &mut self.lease {
                    lease.away_until = away.map(|away| clock::since_boot() + away + RETURN);
                }
            }
            Progress::TrialEnded => {
                self.measuring = false;
                if let Some(lease) = &mut self.lease {
                    lease.away_until = lease.away_until.map(|_| clock::since_boot() + RETURN);
                }
            }
            Progress::Ended { run, error } => {
                let told = self.lease.take().and_then(|lease| lease.worker.err());
                let reason = told.or(error).unwrap_or(FailureKind::Other.with(""));
                tracing::info!("left run {run}: {reason}");
                self.measuring = false;
                self.node.gauges.clear();
                memory::give_back();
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
        if let Ok(reading) = self.node.usage.read() {
            let mut gauges = self.node.gauges.read();
            gauges.extend(self.node.sensors.gauges());
            let meter = self.node.sensors.meter.as_ref().map(|meter| meter.source.clone());
            self.send(FromAgent::Live { totals: reading.totals, gauges, meter });
        }
    }

    /// Whatever matters is sent again on the next connection.
    fn send(&self, message: FromAgent) {
        if let Some((outbox, _)) = &self.connection {
            let _ = outbox.send(message);
        }
    }
}
