//! A lease's time: when it lapses, and what its watchdog is told.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::UnboundedSender;

use crate::daemon::lease::{LeaseConfig, Progress, Worker};
use crate::host::watchdog::Watchdog;
use crate::setup::node::Node;
use crate::sys::clock;
use crate::wire::{Ability, Failure};

/// For a node that has been away to rejoin its network and be heard.
const RETURN: Duration = Duration::from_secs(120);
/// For an agent that is not frozen to notice the lapse before its watchdog does.
const HEAD_START: Duration = Duration::from_millis(1500);

/// Its times count from the boot, so that time asleep counts.
pub struct Lease {
    pub run: String,
    /// `Err` holds the reason while the worker is restoring the node.
    pub worker: Result<Worker, Failure>,
    length: Duration,
    expires: Duration,
    /// While the node is away, no renewal can reach it.
    away_until: Option<Duration>,
    watchdog: Option<Watchdog>,
}

impl Lease {
    pub fn take(
        node: Arc<Node>,
        run: String,
        length: Duration,
        config: LeaseConfig,
        progress: UnboundedSender<Progress>,
    ) -> Result<Self> {
        // A virtual node has nothing that outlasts its agent, or has its agent started again.
        let changes_host = node.can(Ability::FILTER) && !node.usage.is_virtual;
        let watchdog =
            changes_host.then(|| Watchdog::of_lease(node.journal.folder())).transpose()?;
        let worker = Ok(Worker::start(node, run.clone(), config, progress)?);
        let expires = clock::since_boot() + length;
        let mut lease = Self { run, worker, length, expires, away_until: None, watchdog };
        lease.tell_watchdog();
        Ok(lease)
    }

    /// `None` once it is ending.
    pub fn left(&self) -> Option<Duration> {
        let expiry = self.away_until.max(Some(self.expires)).filter(|_| self.worker.is_ok())?;
        Some(expiry.saturating_sub(clock::since_boot()))
    }

    pub fn renew(&mut self, is_back: bool) {
        self.expires = clock::since_boot() + self.length;
        self.away_until.take_if(|_| is_back);
        self.tell_watchdog();
    }

    pub fn go_away(&mut self, at_most: Option<Duration>) {
        self.away_until = at_most.map(|away| clock::since_boot() + away + RETURN);
        self.tell_watchdog();
    }

    pub fn come_back(&mut self) {
        self.go_away(self.away_until.map(|_| Duration::ZERO));
    }

    /// Call at least once a second.
    pub fn tell_watchdog(&mut self) {
        let left = self.left().unwrap_or(HEAD_START);
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.allow(left + HEAD_START);
        }
    }
}
