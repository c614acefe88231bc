//! Starts the agent, and passes each event to the supervisor until a signal or a refusal comes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::control::identity::Identity;
use crate::control::{Dialler, Endpoint, Pin};
use crate::daemon::config::{CONTROLLER_PIN, Config};
use crate::daemon::fitness::Fitness;
use crate::daemon::supervisor::Supervisor;
use crate::datapath::ServiceStation;
use crate::host::{Journal, UsageCounter, inventory, memory, watchdog};
use crate::radio;
use crate::results::spool::Spool;
use crate::sensors::Sensors;
use crate::setup::node::Node;
use crate::setup::{checks, undo};
use crate::sys::atomic_file;
use crate::wire::{Ability, FailureKind};

pub async fn serve(config: Config) -> Result<()> {
    memory::keep_little();
    atomic_file::set_virtual(config.r#virtual);
    atomic_file::create_folder(&config.state_dir)?;
    let _lock = watchdog::lock(&config.state_dir)?;
    let (journal, radio_journal) =
        (Journal::of_trial(&config.state_dir), Journal::of_radios(&config.state_dir));
    let lease_journal = Journal::of_lease(&config.state_dir);
    // A failure is logged and reported, and tried again later.
    let _ = [&journal, &radio_journal, &lease_journal].map(undo::restore);
    let sensors = Sensors::start(&config.hardware.sensors, config.r#virtual)?;
    let mut checks = checks::checks(Some(&config.interface), &config.hardware, config.r#virtual);
    checks.push(checks::meter_check(sensors.meter.as_ref()));
    let is_enrolled = config.enrolment_mark().exists();
    let (to_station, mut visits) = unbounded_channel();
    let node = Arc::new(Node {
        identity: Arc::new(Identity::open(&config.state_dir.join("node.key"), is_enrolled)?),
        interface: config.interface.clone(),
        one_radio: config.one_radio,
        hardware: config.hardware.clone(),
        checks,
        secrets: config.secrets(),
        sensors,
        journal,
        radio_journal,
        lease_journal,
        spool: Spool::open(&config.state_dir.join("spool"))?,
        usage: UsageCounter::new(
            config.interface.clone(),
            radio::INTERFACES
                .iter()
                .flatten()
                .copied()
                .chain([crate::host::backbone::WIRE_INTERFACE])
                .collect(),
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
        let left = supervisor.lease_left();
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
    while supervisor.has_lease() {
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
