//! Wi-Fi, on the node's own interface.

pub mod iw;
mod iwd;
mod join;
mod owner;
mod quirks;
mod state;

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::driver::{Driver, Held, Radio, RadioHost, RadioOptions, SavedState};
use crate::host::InterfaceName;
use crate::host::checks::{Lack, check, filter, lack, program};
use crate::host::inventory::content;
use crate::sys::cancel::CancelToken;
use crate::wire::{Ability, Cell, Check, FailureKind, Mac, Network};
use owner::Owner;
pub use quirks::{Quirk, WifiDriver};

pub const ABILITY: Ability = Ability("wifi");

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wifi {
    /// `None`: the interface stays in its network.
    pub cell: Option<NewCell>,
    pub tx_power_dbm: Option<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewCell {
    pub mesh: bool,
    pub bssid: Mac,
    pub megahertz: u16,
    /// The others wait until they see this node's beacons.
    pub founder: bool,
    pub width: Option<Width>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Width {
    Noht,
    Ht20,
    Ht40Above,
    Ht40Below,
}

impl Width {
    fn word_for_iw(self) -> &'static str {
        match self {
            Self::Noht => "NOHT",
            Self::Ht20 => "HT20",
            Self::Ht40Above => "HT40+",
            Self::Ht40Below => "HT40-",
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Saved {
    Owner(InterfaceName, Owner),
    Station(state::InterfaceState),
    Tuning(state::Tuning),
}

/// The network that the node's interface is in, and what its driver can be trusted for.
pub fn cell(node: &RadioHost) -> Result<Cell> {
    let driver = node.wifi_driver();
    Ok(Cell {
        quirks: Some(driver.quirk_names()),
        driver: driver.name,
        ..iw::cell(node.interface)?
    })
}

impl Radio for Wifi {
    fn is_used(&self) -> bool {
        true
    }

    fn forms_network(&self) -> bool {
        self.cell.is_some()
    }

    fn set_up(&self, node: &RadioHost, network: &Network, cancel: &CancelToken) -> Result<Held> {
        join::take(node, self, network, cancel)?;
        Ok(Box::new(()))
    }
}

impl Driver for Wifi {
    const INTERFACE: Option<&'static str> = None;
    type Saved = Saved;

    fn checks(interface: Option<&InterfaceName>, sysfs: &Path, _: &RadioOptions) -> Vec<Check> {
        let modes = filter().and_then(|_| modes(interface, sysfs));
        let mode = |name: &str, what: &str| {
            let (interface, modes) = modes.clone()?;
            match modes.iter().any(|mode| mode == name) {
                true if iwd::holds(interface) => lack(format!("iwd holds {interface}"), iwd::FIX),
                true => Ok(format!("{interface} can {what}")),
                false => lack(format!("the driver of {interface} has no {name} mode"), ""),
            }
        };
        let owned = |(interface, _): (&InterfaceName, _)| match Owner::of(interface) {
            Some(owner) => format!("{interface}, which {} looks after", owner.name()),
            None => interface.to_string(),
        };
        vec![
            check(ABILITY, modes.clone().map(owned)),
            check(Ability::WIDTH, modes.clone().map(|_| "takes a channel width".to_owned())),
            check(Ability("ibss"), mode("IBSS", "form an ad hoc cell")),
            check(Ability("802.11s"), mode("mesh point", "form a mesh")),
        ]
    }

    fn state(node: &RadioHost) -> Vec<(&'static str, String)> {
        let Some(cell) = node.has_wifi.then(|| iw::cell(node.interface).ok()).flatten() else {
            return Vec::new();
        };
        let owner = Owner::of(node.interface).map_or("nobody", |owner| owner.name());
        let is_joined = cell.id.is_some();
        // A radio that has never been used gives no power, and afterwards its default.
        let tuning = is_joined.then_some((cell.tx_power_dbm, cell.power_save));
        vec![
            ("Wi-Fi mode", format!("{}, joined: {is_joined}, owner: {owner}", cell.mode)),
            ("Wi-Fi power and power save", format!("{tuning:?}")),
        ]
    }
}

impl SavedState for Saved {
    fn restore(&self) -> Result<()> {
        match self {
            Self::Owner(interface, owner) => owner.hand_back(interface),
            Self::Station(state) => state.restore(),
            Self::Tuning(tuning) => tuning.restore(),
        }
    }

    fn outlasts_boot(&self) -> bool {
        false
    }
}

fn modes<'a>(
    interface: Option<&'a InterfaceName>,
    sysfs: &Path,
) -> Result<(&'a InterfaceName, Vec<String>), Lack> {
    let Some(interface) = interface else { return lack("this machine has no Wi-Fi", "") };
    if !interface.exists() {
        return lack(format!("there is no interface {interface}"), "ip link, and then --interface");
    }
    program("iw", "iw")?;
    let Ok(modes) = iw::supported_modes(interface) else {
        return Err((FailureKind::NotWifi.with(format!("{interface} is not Wi-Fi")), None));
    };
    let phy = sysfs.join("class/net").join(interface.as_str()).join("phy80211");
    for entry in std::fs::read_dir(phy).into_iter().flatten().flatten() {
        let blocked = |kind| content(entry.path().join(kind)).is_some_and(|state| state == "1");
        if blocked("hard") {
            return lack(format!("{interface} is turned off by a switch"), "");
        } else if blocked("soft") {
            let fix =
                "sudo hoplab-agent install --keep --country CODE, or: sudo rfkill unblock wifi";
            return lack(format!("{interface} is blocked by rfkill"), fix);
        }
    }
    Ok((interface, modes))
}
