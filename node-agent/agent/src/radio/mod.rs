//! Takes a node's radios for an experiment, and gives them back as they were.

pub mod bluetooth;
mod driver;
mod registry;
pub mod wifi;

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;

use crate::host::Interfaces;
use crate::host::watchdog::Watchdog;
use crate::sys::cancel::CancelToken;
use crate::wire::Plan;
use driver::{Held, poll};
pub use driver::{RadioHost, RadioOptions};
pub use registry::{INTERFACES, RadioChange, Wanted, checks, state};

/// After the plan's own limit, for the agent to come back by itself.
const WATCHDOG_GRACE_SECONDS: u32 = 30;

/// The radios during one lease.
#[derive(Default)]
pub struct Radios {
    interfaces: Option<Interfaces>,
    held: Vec<Held>,
    watchdog: Option<Watchdog>,
}

impl Radios {
    pub fn provide(
        &mut self,
        node: &RadioHost,
        plan: &Plan,
        cancel: &CancelToken,
    ) -> Result<Interfaces> {
        if let Some(kept) = &self.interfaces {
            return Ok(kept.clone());
        }
        let own = Some(node.interface.clone());
        let mut interfaces = Interfaces { own: None, own_has_left: false, others: Vec::new() };
        let Some(asked) = &plan.radios else { return Ok(Interfaces { own, ..interfaces }) };
        let wanted = Wanted::deserialize(&asked.drivers)?;
        if wanted.used().any(|(_, _, radio)| radio.forms_network()) {
            let seconds =
                plan.peers.as_ref().map(|p| p.seconds.saturating_add(WATCHDOG_GRACE_SECONDS));
            self.watchdog = Some(Watchdog::start(node.journal.folder(), seconds)?);
        }
        let started = Instant::now();
        for (name, interface, radio) in wanted.used() {
            self.held.push(radio.set_up(node, &plan.network, cancel)?);
            match interface {
                Some(interface) => interfaces.others.push((name, interface.parse()?)),
                None => {
                    (interfaces.own, interfaces.own_has_left) = (own.clone(), radio.forms_network())
                }
            }
        }
        if self.watchdog.is_some() {
            tracing::info!("radios are up after {:.1?}", started.elapsed());
        }
        Ok(self.interfaces.insert(interfaces).clone())
    }

    pub fn give_back(&mut self, node: &RadioHost) -> Result<()> {
        self.interfaces = None;
        self.held.clear();
        // A node with one radio is lost if this fails, so it is worth more tries.
        let limit = Duration::from_secs(if self.watchdog.is_some() { 10 } else { 0 });
        let mut outcome = Ok(());
        poll(None, limit, || {
            outcome = node.journal.restore::<RadioChange>();
            Ok(outcome.is_ok())
        })?;
        if self.watchdog.take().is_some() && outcome.is_ok() {
            tracing::info!("radios are given back");
        }
        outcome
    }
}
