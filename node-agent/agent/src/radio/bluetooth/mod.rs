//! Bluetooth, through BlueZ.

#[cfg_attr(not(target_os = "linux"), path = "no_bluez.rs")]
mod bluez;
#[cfg(target_os = "linux")]
mod pairing;
mod pan;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::driver::{Driver, Held, Radio, RadioHost, RadioOptions, SavedState};
use crate::host::InterfaceName;
use crate::host::checks::{Finding, check, filter, lack};
use crate::sys::cancel::CancelToken;
use crate::wire::{Ability, Check, Mac, Network};
pub use pan::adapters;

#[derive(Serialize, Deserialize)]
pub struct Bluetooth(Vec<PanLink>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PanLink {
    pub adapter: Mac,
    pub peer: Mac,
    /// This end connects, and the other listens.
    pub calls: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Saved {
    Adapter(bluez::AdapterState),
    NoBridge(InterfaceName, Option<PathBuf>),
}

impl Radio for Bluetooth {
    fn is_used(&self) -> bool {
        !self.0.is_empty()
    }

    fn forms_network(&self) -> bool {
        true
    }

    fn set_up(&self, node: &RadioHost, network: &Network, cancel: &CancelToken) -> Result<Held> {
        // BlueZ ends the links when this connection goes.
        let bluez = bluez::Bluez::connect()?;
        pan::link_up(node, &bluez, &self.0, network.mac, cancel)?;
        Ok(Box::new(bluez))
    }
}

impl Driver for Bluetooth {
    const INTERFACE: Option<&'static str> = Some(pan::BRIDGE);
    type Saved = Saved;

    fn checks(_: Option<&InterfaceName>, sysfs: &Path, options: &RadioOptions) -> Vec<Check> {
        vec![check(Ability("bluetooth"), filter().and_then(|_| usable_adapters(sysfs, options)))]
    }

    fn state(node: &RadioHost) -> Vec<(&'static str, String)> {
        let describe = || {
            usable_adapters(node.sysfs, node.options).ok()?;
            let (bluez, own) = (bluez::Bluez::connect().ok()?, adapters(node.options).ok()?);
            let each: Vec<_> = own.iter().map(|(name, _)| bluez.describe(name)).collect();
            let has_bridge = pan::BRIDGE.parse::<InterfaceName>().ok()?.exists();
            Some(("Bluetooth", format!("{}; bridge: {has_bridge}", each.join("; "))))
        };
        Vec::from_iter(describe())
    }
}

impl SavedState for Saved {
    fn restore(&self) -> Result<()> {
        match self {
            Self::Adapter(state) => state.restore(),
            Self::NoBridge(name, namespace) => pan::remove_bridge(name, namespace.as_deref()),
        }
    }

    /// Pairings do.
    fn outlasts_boot(&self) -> bool {
        matches!(self, Self::Adapter(_))
    }
}

fn usable_adapters(sysfs: &Path, options: &RadioOptions) -> Finding {
    // Asking for BlueZ on a machine with no adapter waits for it to start, in vain.
    if !std::fs::read_dir(sysfs.join("class/bluetooth")).is_ok_and(|mut all| all.next().is_some()) {
        return lack("this machine has no adapter", "");
    }
    match adapters(options) {
        Ok(found) if found.is_empty() => {
            lack("BlueZ lists no adapter", "sudo rfkill unblock bluetooth")
        }
        Ok(found) => Ok(found.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")),
        Err(error) => lack(
            format!("{error:#}"),
            "sudo apt-get install bluez && sudo systemctl start bluetooth",
        ),
    }
}
