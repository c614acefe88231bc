//! Where a Wi-Fi driver differs from mac80211. The controller withholds the figures that a quirk
//! would falsify.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use clap::ValueEnum;

use crate::host::InterfaceName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Quirk {
    /// In an ad hoc cell it gives the whole interface's figures for each peer, or lists no peer
    InterfaceTotals,
    /// It repeats the transmit power that was asked for, whatever the radio does
    EchoedPower,
    // The agent notices the rest when it meets them, and works round them.
    #[value(hide = true)]
    OwnBssid,
    #[value(hide = true)]
    P2pBlocksIbss,
    #[value(hide = true)]
    PowerNeedsUp,
}

/// By the start of the driver's name. These cannot be seen in one reading.
const KNOWN: &[(&str, &[Quirk])] = &[("brcmfmac", &[Quirk::InterfaceTotals, Quirk::EchoedPower])];

/// An agent has one Wi-Fi interface, and restoring it from the journal also meets quirks.
static OBSERVED: Mutex<BTreeSet<Quirk>> = Mutex::new(BTreeSet::new());

pub fn observe(quirk: Quirk) {
    OBSERVED.lock().unwrap_or_else(PoisonError::into_inner).insert(quirk);
}

pub struct WifiDriver {
    pub name: Option<String>,
    pub quirks: BTreeSet<Quirk>,
}

impl WifiDriver {
    /// `declared` are those that the node's owner has named.
    pub fn of(interface: &InterfaceName, sysfs: &Path, declared: &[Quirk]) -> Self {
        let link = sysfs.join("class/net").join(interface.as_str()).join("device/driver");
        let name = link.read_link().ok().and_then(|to| Some(to.file_name()?.to_str()?.to_owned()));
        let known = KNOWN.iter().filter(|(own, _)| name.iter().any(|name| name.starts_with(own)));
        let mut quirks = OBSERVED.lock().unwrap_or_else(PoisonError::into_inner).clone();
        quirks.extend(known.flat_map(|(_, quirks)| *quirks).chain(declared));
        Self { name, quirks }
    }

    pub fn quirk_names(&self) -> Vec<String> {
        let values = self.quirks.iter().filter_map(Quirk::to_possible_value);
        values.map(|value| value.get_name().to_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pis_driver_is_known_by_name_and_others_by_their_owners_word() {
        let (sysfs, interface) = (tempfile::tempdir().unwrap(), "wlan0".parse().unwrap());
        let of = |declared| WifiDriver::of(&interface, sysfs.path(), declared).quirk_names();
        assert_eq!((of(&[]), of(&[Quirk::EchoedPower])), (vec![], vec!["echoed-power".into()]));

        let device = sysfs.path().join("class/net/wlan0/device");
        std::fs::create_dir_all(&device).unwrap();
        std::os::unix::fs::symlink("../../bus/sdio/drivers/brcmfmac", device.join("driver"))
            .unwrap();
        assert_eq!(of(&[]), ["interface-totals", "echoed-power"]);
    }
}
