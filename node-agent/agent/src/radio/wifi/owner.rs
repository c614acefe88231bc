//! The daemon that looks after a Wi-Fi interface. It is asked to let go, and is never stopped.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::socket::{UnixAddr, bind};
use serde::{Deserialize, Serialize};

use crate::host::{Incomplete, InterfaceName, process};
use crate::radio::driver::poll;

const UNMANAGED: u32 = 10;
const DISCONNECTED: u32 = 30;
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    NetworkManager { connection: Option<String> },
    WpaSupplicant,
}

fn nmcli(words: &[&str]) -> Result<String> {
    process::run("nmcli", words, "")
}

fn device_state(interface: &InterfaceName) -> Option<u32> {
    let state = nmcli(&["-g", "GENERAL.STATE", "device", "show", interface.as_str()]).ok()?;
    state.split(' ').next()?.trim().parse().ok()
}

/// wpa_cli would put its end in /tmp, which a service does not share with wpa_supplicant.
fn ask_supplicant(interface: &InterfaceName, command: &str) -> Result<String> {
    let socket = UnixDatagram::unbound()?;
    bind(socket.as_raw_fd(), &UnixAddr::new_unnamed())?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.connect(Path::new("/run/wpa_supplicant").join(interface.as_str()))?;
    socket.send(command.as_bytes())?;
    let mut answer = [0; 256];
    let length = socket.recv(&mut answer).context("wpa_supplicant does not answer")?;
    Ok(String::from_utf8_lossy(&answer[..length]).trim().to_owned())
}

impl Owner {
    pub fn of(interface: &InterfaceName) -> Option<Self> {
        if device_state(interface).is_some_and(|state| state != UNMANAGED) {
            let active = nmcli(&["-g", "DEVICE,UUID", "connection", "show", "--active"]).ok()?;
            let prefix = format!("{interface}:");
            let connection = active.lines().find_map(|line| line.strip_prefix(&prefix));
            return Some(Self::NetworkManager { connection: connection.map(str::to_owned) });
        }
        ask_supplicant(interface, "PING").ok().map(|_| Self::WpaSupplicant)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::NetworkManager { .. } => "NetworkManager",
            Self::WpaSupplicant => "wpa_supplicant",
        }
    }

    pub(super) fn release(&self, interface: &InterfaceName) -> Result<()> {
        let released = match self {
            Self::WpaSupplicant => ask_supplicant(interface, "DISCONNECT")? == "OK",
            Self::NetworkManager { .. } => {
                nmcli(&["device", "set", interface.as_str(), "managed", "no"])?;
                // Its wpa_supplicant resets the interface on the way out.
                let gone = || ask_supplicant(interface, "PING").is_err();
                poll(None, PATIENCE, || Ok(device_state(interface) == Some(UNMANAGED) && gone()))?
            }
        };
        ensure!(released, "{} does not let go of {interface}", self.name());
        Ok(())
    }

    pub(super) fn hand_back(&self, interface: &InterfaceName) -> Result<()> {
        // If the daemon has been stopped since, it takes the interface when it starts.
        match self {
            Self::WpaSupplicant => drop(ask_supplicant(interface, "RECONNECT")),
            Self::NetworkManager { .. } if device_state(interface).is_none() => {}
            Self::NetworkManager { connection } => {
                let name = interface.as_str();
                nmcli(&["device", "set", name, "managed", "yes"])?;
                let Some(uuid) = connection else { return Ok(()) };
                poll(None, PATIENCE, || Ok(device_state(interface) >= Some(DISCONNECTED)))?;
                // It might choose another network by itself, or none.
                let up = nmcli(&["--wait", "30", "connection", "up", "uuid", uuid, "ifname", name]);
                if let Err(error) = up {
                    bail!(Incomplete(format!("{interface} is not back in its network: {error:#}")));
                }
            }
        }
        Ok(())
    }
}
