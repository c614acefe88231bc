//! Puts a Wi-Fi interface in the experiment's cell, or tunes it in the network that it is in.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::state::{InterfaceState, Tuning, ip, set_link, set_p2p, set_tx_power, switch};
use super::{NewCell, Owner, Quirk, Saved, Width, Wifi, iw, iwd, quirks};
use crate::host::{InterfaceName, Journal, process};
use crate::radio::driver::{RadioHost, poll, record};
use crate::sys::cancel::CancelToken;
use crate::wire::{Cell, Mac, Network};

/// How iw's message for EBUSY ends.
const BUSY: &str = "(-16)";
const PATIENCE: Duration = Duration::from_secs(30);
/// NetworkManager alone may take 20 s to let go of the founder's interface.
const WAIT_FOR_FOUNDER: Duration = Duration::from_secs(30);
/// A founder that is late finds that the others have given up waiting.
const FOUNDERS_LOOK: Duration = Duration::from_millis(600);

pub fn take(node: &RadioHost, wifi: &Wifi, network: &Network, cancel: &CancelToken) -> Result<()> {
    let (interface, journal) = (node.interface, node.journal);
    // A cable or a phone in an existing network has nothing to set.
    if wifi.cell.is_none() && wifi.tx_power_dbm.is_none() && !node.has_wifi {
        return Ok(());
    }
    let found = iw::cell(interface).with_context(|| format!("{interface} is not Wi-Fi"))?;
    let station = wifi.cell.as_ref().map(|_| free(interface, journal, &found)).transpose()?;

    let power_save = found.power_save == Some(true);
    let tx_power_dbm = wifi.tx_power_dbm.map(|_| found.tx_power_dbm.unwrap_or(0.0));
    record(
        journal,
        Saved::Tuning(Tuning { interface: interface.clone(), power_save, tx_power_dbm }),
    )?;
    // Most drivers take this only as a station, and some only after the switch. The proof tells.
    let stay_awake = || drop(iw::dev(interface, &["set", "power_save", "off"]));
    if power_save {
        stay_awake();
    }
    if let Some((cell, station)) = wifi.cell.as_ref().zip(station) {
        let p2p_devices = station.p2p_devices.clone();
        record(journal, Saved::Station(station))?;
        enter_mode(interface, if cell.mesh { "mp" } else { "ibss" }, network.mac, &p2p_devices)?;
        join(interface, cell, cancel)?;
        stay_awake();
    }
    if let Some(dbm) = wifi.tx_power_dbm {
        set_tx_power(interface, dbm.into()).context("cannot set the transmit power")?;
    }
    if wifi.cell.is_some() && !node.wifi_driver().quirks.contains(&Quirk::InterfaceTotals) {
        // Whoever is still missing then is named by the proof.
        poll(Some(cancel), PATIENCE, || {
            let stations = iw::stations(interface).unwrap_or_default();
            let mut awaited =
                network.neighbours.iter().filter(|neighbour| neighbour.radio().is_none());
            Ok(awaited.all(|neighbour| stations.iter().any(|station| station.mac == neighbour.mac)))
        })?;
    }
    Ok(())
}

/// Takes the interface from its owner, and returns it as it is to be given back.
fn free(interface: &InterfaceName, journal: &Journal, found: &Cell) -> Result<InterfaceState> {
    // Also behind NetworkManager, which then reports the interface as released.
    ensure!(!iwd::holds(interface), "iwd holds {interface}; {}", iwd::FIX);
    let Some(owner) = Owner::of(interface) else {
        ensure!(
            found.mode == "managed" && found.id.is_none(),
            "{interface} is in use, but not by NetworkManager or wpa_supplicant, so the agent \
             could not give it back. Disconnect it, or use `radio: existing`"
        );
        return InterfaceState::find(interface);
    };
    let connected = InterfaceState::find(interface)?;
    record(journal, Saved::Owner(interface.clone(), owner.clone()))?;
    owner.release(interface)?;
    match owner {
        Owner::WpaSupplicant => Ok(connected),
        // It sets addresses and routes again itself, and may have changed the MAC address.
        Owner::NetworkManager { .. } => Ok(InterfaceState::find(interface)?.without_addresses()),
    }
}

/// The other nodes filter by `mac`, which NetworkManager may have changed since it was read.
fn enter_mode(interface: &InterfaceName, mode: &str, mac: Mac, p2p: &[String]) -> Result<()> {
    set_p2p(p2p, "stop");
    match switch(interface, mode, mac) {
        // A Raspberry Pi refuses even beside a P2P device that is stopped. Only wpa_supplicant
        // can make one that it will use, so this is not undone.
        Err(error) if !p2p.is_empty() && format!("{error:#}").ends_with(BUSY) => {
            tracing::warn!("deleting the P2P device of {interface}; p2p_disabled=1 avoids this");
            for id in p2p {
                process::run("iw", &["wdev", id, "del"], "")?;
            }
            quirks::observe(Quirk::P2pBlocksIbss);
            switch(interface, mode, mac)
        }
        outcome => outcome,
    }
}

fn join(interface: &InterfaceName, cell: &NewCell, cancel: &CancelToken) -> Result<()> {
    ip(&["address", "flush", "dev", interface.as_str(), "scope", "global"], &[])?;
    set_link(interface, "up")?;
    let name = format!("hoplab-{}", hex::encode(&cell.bssid.0[2..]));
    let frequency = cell.megahertz.to_string();
    let refused = || format!("{interface} cannot join a cell on {frequency} MHz");
    let width = cell.width.unwrap_or(Width::Noht).word_for_iw();
    if cell.mesh {
        // The mesh's own forwarding would route round the filter.
        let words = ["mesh", "join", &name, "freq", &frequency, width, "mesh_fwding=0"];
        return iw::dev(interface, &words).map(drop).with_context(refused);
    }
    let seen = look_for(interface, cell, &name, cancel)?;
    let bssid = seen.unwrap_or(cell.bssid).to_string();
    iw::dev(interface, &["ibss", "join", &name, &frequency, width, "fixed-freq", &bssid])
        .with_context(refused)?;
    let mut joined = None;
    poll(Some(cancel), PATIENCE, || {
        joined = iw::cell(interface)?.id;
        Ok(joined.is_some())
    })?;
    if joined.with_context(refused)? != bssid && seen.is_none() {
        quirks::observe(Quirk::OwnBssid);
    }
    Ok(())
}

/// The BSSID that the cell really has. A Raspberry Pi that founds one ignores the planned BSSID,
/// and mac80211 never leaves the one that it was given.
fn look_for(
    interface: &InterfaceName,
    cell: &NewCell,
    name: &str,
    cancel: &CancelToken,
) -> Result<Option<Mac>> {
    let (began, frequency, mut seen) = (Instant::now(), cell.megahertz.to_string(), None);
    let patience = if cell.founder { FOUNDERS_LOOK } else { WAIT_FOR_FOUNDER };
    poll(Some(cancel), patience, || {
        // `iw scan` can miss the end of a short scan, and then waits for ever. The flush comes
        // only at that end, so the last trial's cell is also told apart by its age.
        let _ = iw::dev(interface, &["scan", "trigger", "freq", &frequency, "flush"]);
        seen = iw::cells_named(interface, name, began.elapsed()).first().copied();
        Ok(seen.is_some())
    })?;
    Ok(seen)
}
