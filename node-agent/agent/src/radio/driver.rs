//! What a radio's driver must provide, and what it is given.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::wifi::{Quirk, WifiDriver};
use crate::host::inventory::this_boot;
use crate::host::{InterfaceName, Journal, Undo};
use crate::sys::cancel::{CancelToken, Wake};
use crate::wire::{Check, Network};

#[derive(Clone, clap::Args)]
pub struct RadioOptions {
    /// The Bluetooth adapters that experiments may use, as in hci0,hci1 [default: all]
    #[arg(long, env = "HOPLAB_BLUETOOTH", value_delimiter = ',')]
    pub bluetooth: Vec<String>,
    /// The host's network namespace, if the agent runs in another. Bluetooth exists only there
    #[arg(long, env = "HOPLAB_BLUETOOTH_NETNS")]
    pub bluetooth_netns: Option<PathBuf>,
    /// What the Wi-Fi driver gets wrong, if `hoplab selftest` says so; separated by commas
    #[arg(long, env = "HOPLAB_WIFI_QUIRKS", value_delimiter = ',')]
    pub wifi_quirks: Vec<Quirk>,
}

/// What radios need of the node.
pub struct RadioHost<'a> {
    pub interface: &'a InterfaceName,
    pub has_wifi: bool,
    pub journal: &'a Journal,
    pub options: &'a RadioOptions,
    pub sysfs: &'a Path,
}

impl RadioHost<'_> {
    pub fn wifi_driver(&self) -> WifiDriver {
        WifiDriver::of(self.interface, self.sysfs, &self.options.wifi_quirks)
    }
}

/// What must live for as long as a radio's links are to stay up.
pub type Held = Box<dyn Any>;

/// What a plan asks of one radio.
pub trait Radio {
    fn is_used(&self) -> bool;
    /// It makes a network for the trial, so a watchdog must be able to undo that.
    fn forms_network(&self) -> bool;
    /// It records each change with `record` before it makes it.
    fn set_up(&self, node: &RadioHost, network: &Network, cancel: &CancelToken) -> Result<Held>;
}

/// What holds for a kind of radio, whatever the plan.
pub trait Driver: Radio + Serialize + DeserializeOwned {
    /// The one that it brings up. `None` if it uses the node's own.
    const INTERFACE: Option<&'static str>;
    type Saved: SavedState;

    fn checks(
        interface: Option<&InterfaceName>,
        sysfs: &Path,
        options: &RadioOptions,
    ) -> Vec<Check>;

    /// What a trial must leave as it was, by name. The texts hold no network's name.
    fn state(node: &RadioHost) -> Vec<(&'static str, String)>;
}

/// Something as a driver found it. All drivers share one journal, so their variants' names differ.
pub trait SavedState: Serialize + DeserializeOwned {
    fn restore(&self) -> Result<()>;
    /// If false, restoring it after a boot would undo what has been set up since.
    fn outlasts_boot(&self) -> bool;
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "undo", rename_all = "snake_case")]
pub enum Change<Saved> {
    Radio { boot: Option<String>, found: Saved },
}

pub fn record(journal: &Journal, found: impl SavedState) -> Result<()> {
    journal.record([Change::Radio { boot: this_boot(), found }])
}

impl<Saved: SavedState> Undo for Change<Saved> {
    fn undo(&self) -> Result<()> {
        let Self::Radio { boot, found } = self;
        if found.outlasts_boot() || *boot == this_boot() { found.restore() } else { Ok(()) }
    }
}

/// Asks until `done` says yes or the time is up, and says which.
pub fn poll(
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
