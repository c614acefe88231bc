//! Takes a node's radios for an experiment, and gives them back as they were.

#[cfg_attr(not(target_os = "linux"), path = "no_bluez.rs")]
mod bluez;
pub mod iw;
mod owner;
mod pan;
mod wifi;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::host::inventory::content;
use crate::host::watchdog::Watchdog;
use crate::host::{InterfaceName, Interfaces, Journal, Undo};
use crate::sys::cancel::{CancelToken, Wake};
use crate::wire::Plan;
pub use owner::Owner;
pub use pan::{BRIDGE as BLUETOOTH_BRIDGE, adapters};

/// After the plan's own limit, for the agent to come back by itself.
const WATCHDOG_GRACE_SECONDS: u32 = 30;

#[derive(Clone, clap::Args)]
pub struct RadioOptions {
    /// The Bluetooth adapters that experiments may use, as in hci0,hci1 [default: all]
    #[arg(long, env = "HOPLAB_BLUETOOTH", value_delimiter = ',')]
    pub bluetooth: Vec<String>,
    /// The host's network namespace, if the agent runs in another. Bluetooth exists only there
    #[arg(long, env = "HOPLAB_BLUETOOTH_NETNS")]
    pub bluetooth_netns: Option<PathBuf>,
}

/// What radios need of the node.
pub struct RadioHost<'a> {
    pub interface: &'a InterfaceName,
    pub has_wifi: bool,
    pub journal: &'a Journal,
    pub options: &'a RadioOptions,
}

/// What was found, as the journal keeps it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "undo", rename_all = "snake_case")]
pub enum RadioChange {
    Radio(Change),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    boot: Option<String>,
    found: SavedState,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedState {
    Owner(InterfaceName, Owner),
    Station(wifi::InterfaceState),
    Tuning(wifi::Tuning),
    Adapter(bluez::SavedState),
    NoBridge(InterfaceName, Option<PathBuf>),
}

fn boot() -> Option<String> {
    content("/proc/sys/kernel/random/boot_id")
}

fn record(journal: &Journal, found: SavedState) -> Result<()> {
    journal.record([RadioChange::Radio(Change { boot: boot(), found })])
}

impl Undo for RadioChange {
    fn undo(&self) -> Result<()> {
        let Self::Radio(change) = self;
        match &change.found {
            SavedState::Adapter(found) => found.restore(),
            // Only pairings outlast a boot. Undoing the rest would undo what was set up since.
            _ if change.boot != boot() => Ok(()),
            SavedState::Owner(interface, owner) => owner.hand_back(interface),
            SavedState::Station(station) => station.restore(),
            SavedState::Tuning(tuning) => tuning.restore(),
            SavedState::NoBridge(name, namespace) => pan::remove_bridge(name, namespace.as_deref()),
        }
    }
}

/// Asks until `done` says yes or the time is up, and says which.
fn poll(
    cancel: Option<&CancelToken>,
    limit: Duration,
    mut done: impl FnMut() -> Result<bool>,
) -> Result<bool> {
    let (deadline, pause) = (Instant::now() + limit, Duration::from_millis(200));
    while !done()? {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        match cancel {
            None => std::thread::sleep(pause),
            Some(cancel) => {
                let wake = cancel.wait(None, Some(Instant::now() + pause))?;
                ensure!(wake != Wake::Raised, "stopped before the end");
            }
        }
    }
    Ok(true)
}

/// The radios during one lease.
#[derive(Default)]
pub struct Radios {
    interfaces: Option<Interfaces>,
    /// BlueZ ends the links when this is dropped.
    bluez: Option<bluez::Bluez>,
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
        let mut interfaces = Interfaces { own: Some(node.interface.clone()), bluetooth: None };
        let Some(wanted) = &plan.radios else { return Ok(interfaces) };
        if wanted.wifi.as_ref().is_none_or(|wifi| wifi.cell.is_some())
            || !wanted.bluetooth.is_empty()
        {
            let seconds =
                plan.peers.as_ref().map(|p| p.seconds.saturating_add(WATCHDOG_GRACE_SECONDS));
            self.watchdog = Some(Watchdog::start(node.journal.folder(), seconds)?);
        }
        let started = Instant::now();
        match &wanted.wifi {
            Some(wifi) => wifi::take(node, wifi, &plan.network, cancel)?,
            None => interfaces.own = None,
        }
        if !wanted.bluetooth.is_empty() {
            let bluez = self.bluez.insert(bluez::Bluez::connect()?);
            interfaces.bluetooth =
                Some(pan::link_up(node, bluez, &wanted.bluetooth, plan, cancel)?);
        }
        if self.watchdog.is_some() {
            tracing::info!("radios are up after {:.1?}", started.elapsed());
        }
        Ok(self.interfaces.insert(interfaces).clone())
    }

    pub fn give_back(&mut self, node: &RadioHost) -> Result<()> {
        (self.interfaces, self.bluez) = (None, None);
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
