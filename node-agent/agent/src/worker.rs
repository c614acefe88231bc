//! The thread that serves one lease: it makes the packet keys, then runs plans as they come.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, anyhow};
use tokio::sync::mpsc::UnboundedSender;

use crate::credentials::Keyring;
use crate::host::{InterfaceName, Journal, Meter};
use crate::identity::Identity;
use crate::live::Gauges;
use crate::path::Station;
use crate::signal::Signal;
use crate::spool::Spool;
use crate::trial::{Rendezvous, Trial};
use crate::wire::{Barrier, Bytes, FromAgent, FromController, Plan, Scheme};

/// What outlasts a lease.
pub struct Node {
    pub identity: Arc<Identity>,
    pub interface: InterfaceName,
    pub journal: Journal,
    pub spool: Spool,
    pub meter: Meter,
    pub gauges: Gauges,
    pub station: Station,
}

pub enum Progress {
    /// For the controller, and to be repeated if the link breaks before the next one.
    Status(FromAgent),
    TrialStarted,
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
        authority: Bytes,
        schemes: Vec<Scheme>,
        progress: UnboundedSender<Progress>,
    ) -> Result<Self> {
        let (orders, inbox) = mpsc::channel();
        let halt = Signal::new()?;
        let shift = Shift { node, run, inbox, progress, halt: halt.clone() };
        std::thread::Builder::new().name("worker".into()).spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| shift.work(authority, &schemes)))
                .unwrap_or_else(|_| shift.node.journal.restore().and(Err(anyhow!("agent panic"))));
            let error = outcome.err().map(|error| format!("{error:#}"));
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
    fn work(&self, authority: Bytes, schemes: &[Scheme]) -> Result<()> {
        self.node.journal.restore()?;
        let keyring = Keyring::generate(&self.run, authority, schemes)?;
        let (link, keys) = (self.node.interface.link()?, keyring.public_keys()?);
        self.report(Progress::Status(FromAgent::Ready { run: self.run.clone(), link, keys }));

        // The controller repeats its orders after a reconnection.
        let mut done = HashSet::new();
        for order in &self.inbox {
            let FromController::Execute { plan } = order else { continue };
            if done.insert(plan.trial) {
                self.report(Progress::TrialStarted);
                let rendezvous = ThroughController { shift: self, plan: &plan };
                Trial::new(&self.node, &plan, &self.halt, rendezvous).execute(&keyring)?;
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
