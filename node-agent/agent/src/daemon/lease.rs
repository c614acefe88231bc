//! The thread that serves one lease: it makes the packet keys, then runs plans as they come.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::sync::mpsc::UnboundedSender;

use crate::barrier::{AmongPeers, Barrier};
use crate::control::Session;
use crate::radio::{self, Radios};
use crate::results::failure_of;
use crate::session::Sessions;
use crate::setup::feed::Feed;
use crate::setup::keyring::Keyring;
use crate::setup::node::Node;
use crate::setup::undo;
use crate::sys::cancel::CancelToken;
use crate::sys::clock;
use crate::trial::{LeaseParts, Trial};
use crate::wire::{Ability, BarrierState, Failure, Files, FromAgent, FromController, Plan, Scheme};

/// Of one lease.
pub struct LeaseConfig {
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
        error: Option<Failure>,
    },
    /// Another attempt to restore the idle node has ended.
    Retried,
}

/// Dropping it ends the lease; the thread then restores the node and reports `Ended`.
pub struct Worker {
    pub sessions: Arc<Sessions>,
    pub feed: Arc<Feed>,
    orders: mpsc::Sender<FromController>,
    cancel: CancelToken,
}

impl Worker {
    pub fn start(
        node: Arc<Node>,
        run: String,
        config: LeaseConfig,
        progress: UnboundedSender<Progress>,
    ) -> Result<Self> {
        let (orders, inbox) = mpsc::channel();
        let cancel = CancelToken::new()?;
        let (sessions, feed) = (Arc::<Sessions>::default(), Arc::<Feed>::default());
        let worker = LeaseWorker {
            node,
            run,
            inbox,
            progress,
            cancel: cancel.clone(),
            sessions: sessions.clone(),
            feed: feed.clone(),
        };
        std::thread::Builder::new().name("worker".into()).spawn(move || {
            let (node, mut radios) = (&worker.node, Radios::default());
            let outcome = catch_unwind(AssertUnwindSafe(|| worker.work(config, &mut radios)))
                .unwrap_or_else(|_| undo::restore(&node.journal).and(Err(anyhow!("agent panic"))));
            worker.sessions.end_all();
            let error = radios
                .give_back(&node.radio_host())
                .and(undo::restore(&node.lease_journal))
                .and(outcome)
                .err()
                .map(|error| failure_of(&error));
            worker.report(Progress::Ended { run: worker.run.clone(), error });
        })?;
        Ok(Self { sessions, feed, orders, cancel })
    }

    pub fn order(&self, order: FromController) {
        // If the thread has ended, its `Ended` is on the way.
        let _ = self.orders.send(order);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.cancel.raise();
    }
}

struct LeaseWorker {
    node: Arc<Node>,
    run: String,
    inbox: mpsc::Receiver<FromController>,
    progress: UnboundedSender<Progress>,
    cancel: CancelToken,
    sessions: Arc<Sessions>,
    feed: Arc<Feed>,
}

impl LeaseWorker {
    fn work(&self, config: LeaseConfig, radios: &mut Radios) -> Result<()> {
        let node = &self.node;
        undo::restore(&node.journal).and(undo::restore(&node.radio_journal))?;
        let keyring = Keyring::generate(&self.run, config.session.authority, &config.schemes)?;
        let mut link =
            node.interface.link(config.session.local_address, node.can(Ability::FILTER))?;
        link.manages |= node.one_radio;
        let adapters = config
            .bluetooth
            .then(|| radio::bluetooth::adapters(&node.hardware.radios))
            .transpose()?;
        self.report(Progress::Status(FromAgent::Ready {
            run: self.run.clone(),
            link,
            keys: keyring.public_keys()?,
            adapters: adapters.into_iter().flatten().map(|(_, address)| address).collect(),
            meter: node.sensors.meter.clone(),
        }));

        let lease = LeaseParts {
            keyring: &keyring,
            files: &config.files,
            sessions: &self.sessions,
            feed: &self.feed,
        };
        // The controller repeats its orders after a reconnection.
        let mut done = HashSet::new();
        for order in &self.inbox {
            let FromController::Execute { plan } = order else { continue };
            if done.insert(plan.trial) {
                let away =
                    plan.peers.as_ref().map(|peers| Duration::from_secs(peers.seconds.into()));
                self.report(Progress::TrialStarted { away });
                let sync: Box<dyn Barrier> = match &plan.peers {
                    Some(peers) => Box::new(AmongPeers::new(&plan, peers, &self.cancel)),
                    None => Box::new(ThroughController {
                        worker: self,
                        plan: &plan,
                        common_start: None,
                    }),
                };
                Trial::execute(node, &plan, &self.cancel, sync, &lease, radios)?;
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
    worker: &'a LeaseWorker,
    plan: &'a Plan,
    common_start: Option<Instant>,
}

impl Barrier for ThroughController<'_> {
    fn meet(&mut self, barrier: u32, failed_step: Option<i32>) -> Result<Option<i32>> {
        let (run, trial) = (self.plan.run.clone(), self.plan.trial);
        let reached = FromAgent::Reached(BarrierState { run, trial, barrier, failed_step });
        self.worker.report(Progress::Status(reached));
        loop {
            if let FromController::Proceed { state: all, at_s } =
                self.worker.inbox.recv().ok().context("the lease ended")?
            {
                if (all.trial, all.barrier) == (trial, barrier) {
                    self.common_start = at_s.and_then(clock::instant_of);
                    return Ok(all.failed_step);
                }
            }
        }
    }

    fn common_start(&self) -> Option<Instant> {
        self.common_start
    }
}
