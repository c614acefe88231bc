//! The registry of radios' drivers.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::driver::{Change, Driver, Radio, RadioHost, RadioOptions};
use crate::host::{InterfaceName, Undo};
use crate::wire::Check;

macro_rules! registry {
    ($($name:ident => $variant:ident($driver:ty),)*) => {
        /// A plan's settings for each driver.
        #[derive(Serialize, Deserialize)]
        pub struct Wanted {
            $($name: Option<$driver>,)*
        }

        impl Wanted {
            /// Each with its driver's name and interface.
            pub(super) fn used(
                &self,
            ) -> impl Iterator<Item = (&'static str, Option<&'static str>, &dyn Radio)> {
                let all = [$(self.$name.as_ref().map(|radio| {
                    (stringify!($name), <$driver>::INTERFACE, radio as &dyn Radio)
                }),)*];
                all.into_iter().flatten().filter(|(_, _, radio)| radio.is_used())
            }
        }

        pub const INTERFACES: &[Option<&str>] = &[$(<$driver>::INTERFACE,)*];

        pub fn checks(
            interface: Option<&InterfaceName>,
            sysfs: &Path,
            options: &RadioOptions,
        ) -> Vec<Check> {
            [$(<$driver>::checks(interface, sysfs, options),)*].concat()
        }

        pub fn state(node: &RadioHost) -> Vec<(&'static str, String)> {
            [$(<$driver>::state(node),)*].concat()
        }

        /// An entry of the radios' journal.
        #[derive(Serialize, Deserialize)]
        #[serde(untagged)]
        pub enum RadioChange {
            $($variant(Change<<$driver as Driver>::Saved>),)*
        }

        impl Undo for RadioChange {
            fn undo(&self) -> Result<()> {
                match self {
                    $(Self::$variant(change) => change.undo(),)*
                }
            }
        }
    };
}

registry! {
    wifi => Wifi(super::wifi::Wifi),
    bluetooth => Bluetooth(super::bluetooth::Bluetooth),
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_journal_keeps_the_form_that_released_agents_wrote() {
        let station = json!({"interface": "wlan0", "mac": "02:00:00:00:00:01", "up": true,
            "p2p_devices": [], "addresses": null, "routes": [[], []]});
        for found in [
            json!({"owner": ["wlan0", "wpa_supplicant"]}),
            json!({"station": station}),
            json!({"tuning": {"interface": "wlan0", "power_save": true, "tx_power_dbm": null}}),
            json!({"no_bridge": ["hoplab-bt", null]}),
        ] {
            let entry = json!({"undo": "radio", "boot": "an earlier one", "found": found});
            let change = RadioChange::deserialize(&entry).unwrap();
            assert_eq!(serde_json::to_value(&change).unwrap(), entry);
            // After a boot there is nothing to undo, so no interface is looked for.
            change.undo().unwrap();
        }
    }
}
