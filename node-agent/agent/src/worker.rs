//! The thread that serves one lease: it makes the packet keys, then runs plans as they come.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::sync::mpsc::UnboundedSender;

use crate::config::Equipment;
use crate::credentials::Keyring;
use crate::guard::Guard;
use crate::host::{InterfaceName, Journal, Meter};
use crate::identity::Identity;
use crate::link::Session;
use crate::live::Gauges;
use crate::path::ServiceStation;
use crate::peers::AmongPeers;
use crate::radio::{self, Radios};
use crate::sensors::Sensors;
use crate::signal::Signal;
use crate::spool::Spool;
use crate::trial::{Rendezvous, Trial};
use crate::wire::{Barrier, Check, Files, FromAgent, FromController, Plan, Scheme};

/// What outlasts a lease.
pub struct Node {
    pub identity: Arc<Identity>,
    pub interface: InterfaceName,
    pub one_radio: bool,
    pub equipment: Equipment,
    pub checks: Vec<Check>,
    /// What users' programs may not read.
    pub secrets: Vec<PathBuf>,
    pub journal: Journal,
    pub radio_journal: Journal,
    pub spool: Spool,
    pub meter: Meter,
    pub sensors: Sensors,
    pub gauges: Gauges,
    pub station: ServiceStation,
}

impl Node {
    pub fn can(&self, ability: &str) -> bool {
        self.checks.iter().any(|check| check.found && check.ability == ability)
    }
}

/// Of one lease.
pub struct Terms {
    pub session: Session,
    pub schemes: Vec<Scheme>,
    pub bluetooth: bool,
    pub files: Files,
}

pub enum Progress {
    /// For the controller, and to be repeated if the link breaks before the next one.
    Status(FromAgent),
    TrialStarted {
        /// For how long at most the node may be out of the controller's reach.
        away: Option<Duration>,
    },
    TrialEnded,
    /// The node is restored and free.
    Ended {
        run: String,
        error: Option<String>,
    },
}

/// Dropping it ends the lease; the thread then restores the node and reports `Ended`.
pub struct Worker {
    orders: mpsc::Sender<FromController>,
    halt: Signal,
}

impl Worker {
    pub fn start(
        node: Arc<Node>,
        run: String,
        terms: Terms,
        progress: UnboundedSender<Progress>,
    ) -> Result<Self> {
        let (orders, inbox) = mpsc::channel();
        let halt = Signal::new()?;
        let shift = Shift { node, run, inbox, progress, halt: halt.clone() };
        std::thread::Builder::new().name("worker".into()).spawn(move || {
            let (node, mut radios) = (&shift.node, Radios::default());
            let outcome = catch_unwind(AssertUnwindSafe(|| shift.work(terms, &mut radios)))
                .unwrap_or_else(|_| node.journal.restore().and(Err(anyhow!("agent panic"))));
            let error = radios.give_back(node).and(outcome).err().map(|error| format!("{error:#}"));
            shift.report(Progress::Ended { run: shift.run.clone(), error });
        })?;
        Ok(Self { orders, halt })
    }

    pub fn order(&self, order: FromController) {
        // If the thread has ended, its `Ended` is on the way.
        let _ = self.orders.send(order);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.halt.raise();
    }
}

struct Shift {
    node: Arc<Node>,
    run: String,
    inbox: mpsc::Receiver<FromController>,
    progress: UnboundedSender<Progress>,
    halt: Signal,
}

impl Shift {
    fn work(&self, terms: Terms, radios: &mut Radios) -> Result<()> {
        let node = &self.node;
        node.journal.restore().and(node.radio_journal.restore())?;
        // A virtual node has nothing that outlasts its agent, or has its agent started again.
        let changes_host = node.can("filter") && !node.meter.is_virtual;
        let _guard = changes_host.then(|| Guard::post(node.journal.folder(), None)).transpose()?;
        let keyring = Keyring::generate(&self.run, terms.session.authority, &terms.schemes)?;
        let mut link = node.interface.link(terms.session.local_address, node.can("filter"))?;
        link.manages |= node.one_radio;
        let adapters = terms.bluetooth.then(|| radio::adapters(&node.equipment)).transpose()?;
        self.report(Progress::Status(FromAgent::Ready {
            run: self.run.clone(),
            link,
            keys: keyring.public_keys()?,
            adapters: adapters.into_iter().flatten().map(|(_, address)| address).collect(),
            meter: node.sensors.meter.clone(),
        }));

        // The controller repeats its orders after a reconnection.
        let mut done = HashSet::new();
        for order in &self.inbox {
            let FromController::Execute { plan } = order else { continue };
            if done.insert(plan.trial) {
                let away =
                    plan.peers.as_ref().map(|peers| Duration::from_secs(peers.seconds.into()));
                self.report(Progress::TrialStarted { away });
                let rendezvous: Box<dyn Rendezvous> = match &plan.peers {
                    Some(peers) => Box::new(AmongPeers::new(&plan, peers, &self.halt)),
                    None => Box::new(ThroughController { shift: self, plan: &plan }),
                };
                Trial::execute(
                    node,
                    &plan,
                    &self.halt,
                    rendezvous,
                    &keyring,
                    &terms.files,
                    radios,
                )?;
                self.report(Progress::TrialEnded);
            }
        }
        Ok(())
    }

    fn report(&self, progress: Progress) {
        let _ = self.progress.send(progress);
    }
}

struct ThroughController<'a> {
    shift: &'a Shift,
    plan: &'a Plan,
}

impl Rendezvous for ThroughController<'_> {
    fn meet(&mut self, barrier: u32, failed_step: Option<i32>) -> Result<Option<i32>> {
        let (run, trial) = (self.plan.run.clone(), self.plan.trial);
        let reached = FromAgent::Reached(Barrier { run, trial, barrier, failed_step });
        self.shift.report(Progress::Status(reached));
        loop {
            if let FromController::Proceed(all) =
                self.shift.inbox.recv().ok().context("the lease ended")?
            {
                if (all.trial, all.barrier) == (trial, barrier) {
                    return Ok(all.failed_step);
                }
            }
        }
    }
}
