//! Puts a Wi-Fi interface in the experiment's cell, or tunes it in the network that it is in.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{NewCell, Owner, Saved, Wifi, iw};
use crate::host::{InterfaceName, Journal, process};
use crate::radio::driver::{RadioHost, poll, record};
use crate::sys::cancel::CancelToken;
use crate::wire::{Bytes, Cell, Mac, Network};

const FAMILIES: [&str; 2] = ["-4", "-6"];
const PATIENCE: Duration = Duration::from_secs(30);
const FOUNDER_PATIENCE: Duration = Duration::from_secs(15);

/// An interface that is in no cell of ours.
#[derive(Debug, Serialize, Deserialize)]
pub struct InterfaceState {
    interface: InterfaceName,
    mac: Mac,
    up: bool,
    p2p_devices: Vec<String>,
    /// As `ip` saves them. Taking the interface down loses those that were set by hand.
    addresses: Option<Bytes>,
    routes: [Vec<String>; 2],
}

/// Only what is changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tuning {
    interface: InterfaceName,
    power_save: bool,
    tx_power_dbm: Option<f64>,
}

fn ip(words: &[&str], input: &[u8]) -> Result<Bytes> {
    process::exchange("ip", words, input, PATIENCE).map(Bytes)
}

/// As `ip` takes them, without those that IPv6 makes by itself. Gateways come last.
fn routes(interface: &InterfaceName, family: &str) -> Result<Vec<String>> {
    let listed = process::run("ip", &[family, "route", "show", "dev", interface.as_str()], "")?;
    let by_itself =
        |line: &str| ["fe80::/64", "proto ra", "expires"].iter().any(|word| line.contains(word));
    let lines = listed.lines().filter(|line| !by_itself(line));
    let mut routes: Vec<_> =
        lines.map(|line| line.replace(" linkdown", "").trim().to_owned()).collect();
    routes.sort_by_key(|route| route.contains(" via "));
    Ok(routes)
}

fn set_p2p(devices: &[String], state: &str) {
    // One that was not running refuses, and is then not in the way.
    devices.iter().for_each(|id| drop(process::run("iw", &["wdev", id, "p2p", state], "")));
}

fn set_tx_power(interface: &InterfaceName, dbm: f64) -> Result<String> {
    iw::dev(interface, &["set", "txpower", "fixed", &format!("{:.0}", dbm * 100.0)])
}

/// Leaves the interface down.
fn switch(interface: &InterfaceName, mode: &str, mac: Mac) -> Result<()> {
    ip(&["link", "set", "dev", interface.as_str(), "down"], &[])?;
    iw::dev(interface, &["set", "type", mode])
        .with_context(|| format!("{interface} cannot be put in {mode} mode"))?;
    if interface.show()?.address != mac {
        ip(&["link", "set", "dev", interface.as_str(), "address", &mac.to_string()], &[])?;
    }
    Ok(())
}

impl InterfaceState {
    fn find(interface: &InterfaceName) -> Result<Self> {
        let (shown, name) = (interface.show()?, interface.as_str());
        let routes = |family| routes(interface, family).unwrap_or_default();
        Ok(Self {
            interface: interface.clone(),
            mac: shown.address,
            up: shown.flags.iter().any(|flag| flag == "UP"),
            p2p_devices: iw::p2p_devices(interface)?,
            addresses: Some(ip(&["address", "save", "dev", name, "scope", "global"], &[])?),
            routes: FAMILIES.map(routes),
        })
    }

    pub(super) fn restore(&self) -> Result<()> {
        if !self.interface.exists() {
            return Ok(());
        }
        switch(&self.interface, "managed", self.mac)?;
        if self.up {
            ip(&["link", "set", "dev", self.interface.as_str(), "up"], &[])?;
        }
        set_p2p(&self.p2p_devices, "start");
        if let Some(saved) = &self.addresses {
            ip(&["address", "restore"], &saved.0)?;
        }
        for (family, saved) in FAMILIES.into_iter().zip(&self.routes).filter(|_| self.up) {
            let present = routes(&self.interface, family).unwrap_or_default();
            let lost = saved.iter().filter(|route| !present.contains(route));
            let commands =
                lost.map(|route| format!("route append {route} dev {}\n", self.interface));
            let commands: String = commands.collect();
            // Trying again would not help, and would take the interface down once more.
            if let Err(error) = ip(&[family, "-force", "-batch", "-"], commands.as_bytes()) {
                tracing::error!("not every route of {} is back: {error:#}", self.interface);
            }
        }
        Ok(())
    }
}

impl Tuning {
    pub(super) fn restore(&self) -> Result<()> {
        let interface = &self.interface;
        if !interface.exists() {
            return Ok(());
        }
        if let Some(before) = self.tx_power_dbm {
            // A driver does not say whether its power was fixed.
            iw::dev(interface, &["set", "txpower", "auto"])?;
            if iw::cell(interface)?.tx_power_dbm.is_some_and(|now| before > 0.0 && now > before) {
                set_tx_power(interface, before)?;
            }
        }
        if self.power_save {
            iw::dev(interface, &["set", "power_save", "on"])?;
        }
        Ok(())
    }
}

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
        // A Raspberry Pi refuses the switch while wpa_supplicant's P2P device is running.
        set_p2p(&p2p_devices, "stop");
        join(interface, cell, network.mac, cancel)?;
        stay_awake();
    }
    if let Some(dbm) = wifi.tx_power_dbm {
        set_tx_power(interface, dbm.into()).context("cannot set the transmit power")?;
    }
    if wifi.cell.is_some() {
        // Whoever is still missing then is named by the proof.
        poll(Some(cancel), PATIENCE, || {
            let stations = iw::stations(interface)?;
            let mut awaited =
                network.neighbours.iter().filter(|neighbour| neighbour.radio().is_none());
            Ok(awaited.all(|neighbour| stations.iter().any(|station| station.mac == neighbour.mac)))
        })?;
    }
    Ok(())
}

/// Takes the interface from its owner, and returns it as it is to be given back.
fn free(interface: &InterfaceName, journal: &Journal, found: &Cell) -> Result<InterfaceState> {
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
        Owner::NetworkManager { .. } => Ok(InterfaceState {
            addresses: None,
            routes: Default::default(),
            ..InterfaceState::find(interface)?
        }),
    }
}

/// The other nodes filter by `mac`, which NetworkManager may have changed since it was read.
fn join(interface: &InterfaceName, cell: &NewCell, mac: Mac, cancel: &CancelToken) -> Result<()> {
    switch(interface, if cell.mesh { "mp" } else { "ibss" }, mac)?;
    ip(&["address", "flush", "dev", interface.as_str(), "scope", "global"], &[])?;
    ip(&["link", "set", "dev", interface.as_str(), "up"], &[])?;
    let name = format!("hoplab-{}", hex::encode(&cell.bssid.0[2..]));
    let (frequency, bssid) = (cell.megahertz.to_string(), cell.bssid.to_string());
    let refused = || format!("{interface} cannot join a cell on {frequency} MHz");
    if cell.mesh {
        // The mesh's own forwarding would route round the filter.
        let words = ["mesh", "join", &name, "freq", &frequency, "mesh_fwding=0"];
        return iw::dev(interface, &words).map(drop).with_context(refused);
    }
    if !cell.founder {
        // Some drivers ignore the BSSID, and nodes that start together each found a cell.
        // `iw scan` can miss the end of a short scan, and then waits for ever.
        let scan = || {
            let _ = iw::dev(interface, &["scan", "trigger", "freq", &frequency]);
            iw::dev(interface, &["scan", "dump"])
        };
        poll(Some(cancel), FOUNDER_PATIENCE, || Ok(scan().is_ok_and(|seen| seen.contains(&name))))?;
    }
    iw::dev(interface, &["ibss", "join", &name, &frequency, "fixed-freq", &bssid])
        .with_context(refused)?;
    ensure!(poll(Some(cancel), PATIENCE, || Ok(iw::cell(interface)?.id.is_some()))?, refused());
    Ok(())
}
