//! A Wi-Fi interface's settings: changing them, saving them and restoring them.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::{Quirk, iw, quirks};
use crate::host::{Incomplete, InterfaceName, process};
use crate::wire::{Bytes, Mac};

const FAMILIES: [&str; 2] = ["-4", "-6"];
const PATIENCE: Duration = Duration::from_secs(30);

/// An interface that is in no cell of ours.
#[derive(Debug, Serialize, Deserialize)]
pub struct InterfaceState {
    interface: InterfaceName,
    mac: Mac,
    up: bool,
    pub(super) p2p_devices: Vec<String>,
    /// As `ip` saves them. Taking the interface down loses those that were set by hand.
    addresses: Option<Bytes>,
    routes: [Vec<String>; 2],
}

/// Only what is changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tuning {
    pub(super) interface: InterfaceName,
    pub(super) power_save: bool,
    pub(super) tx_power_dbm: Option<f64>,
}

pub(super) fn ip(words: &[&str], input: &[u8]) -> Result<Bytes> {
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

pub(super) fn set_p2p(devices: &[String], state: &str) {
    // One that was not running refuses, and is then not in the way.
    devices.iter().for_each(|id| drop(process::run("iw", &["wdev", id, "p2p", state], "")));
}

pub(super) fn set_tx_power(interface: &InterfaceName, dbm: f64) -> Result<String> {
    iw::dev(interface, &["set", "txpower", "fixed", &format!("{:.0}", dbm * 100.0)])
}

fn restore_tx_power(interface: &InterfaceName, before: f64) -> Result<()> {
    // A driver does not say whether its power was fixed.
    iw::dev(interface, &["set", "txpower", "auto"])?;
    if iw::cell(interface)?.tx_power_dbm.is_some_and(|now| before > 0.0 && now > before) {
        set_tx_power(interface, before)?;
    }
    Ok(())
}

pub(super) fn set_link(interface: &InterfaceName, state: &str) -> Result<()> {
    ip(&["link", "set", "dev", interface.as_str(), state], &[]).map(drop)
}

/// Leaves the interface down.
pub(super) fn switch(interface: &InterfaceName, mode: &str, mac: Mac) -> Result<()> {
    set_link(interface, "down")?;
    iw::dev(interface, &["set", "type", mode])
        .with_context(|| format!("{interface} cannot be put in {mode} mode"))?;
    if interface.show()?.address != mac {
        ip(&["link", "set", "dev", interface.as_str(), "address", &mac.to_string()], &[])?;
    }
    Ok(())
}

impl InterfaceState {
    pub(super) fn find(interface: &InterfaceName) -> Result<Self> {
        let (shown, name) = (interface.show()?, interface.as_str());
        let routes = |family| routes(interface, family).unwrap_or_default();
        Ok(Self {
            interface: interface.clone(),
            mac: shown.address,
            up: shown.is_up,
            p2p_devices: iw::p2p_devices(interface)?,
            addresses: Some(ip(&["address", "save", "dev", name, "scope", "global"], &[])?),
            routes: FAMILIES.map(routes),
        })
    }

    /// For an owner that sets them again itself.
    pub(super) fn without_addresses(self) -> Self {
        Self { addresses: None, routes: Default::default(), ..self }
    }

    pub(super) fn restore(&self) -> Result<()> {
        if !self.interface.exists() {
            return Ok(());
        }
        switch(&self.interface, "managed", self.mac)?;
        if self.up {
            set_link(&self.interface, "up")?;
        }
        set_p2p(&self.p2p_devices, "start");
        if let Some(saved) = &self.addresses {
            ip(&["address", "restore"], &saved.0)?;
        }
        let mut outcome = Ok(());
        for (family, saved) in FAMILIES.into_iter().zip(&self.routes).filter(|_| self.up) {
            let present = routes(&self.interface, family).unwrap_or_default();
            let lost = saved.iter().filter(|route| !present.contains(route));
            let commands =
                lost.map(|route| format!("route append {route} dev {}\n", self.interface));
            let commands: String = commands.collect();
            // Trying again would not help, and would take the interface down once more.
            if let Err(error) = ip(&[family, "-force", "-batch", "-"], commands.as_bytes()) {
                let lost = format!("not every route of {} is back: {error:#}", self.interface);
                outcome = Err(anyhow!(Incomplete(lost)));
            }
        }
        outcome
    }
}

impl Tuning {
    pub(super) fn restore(&self) -> Result<()> {
        let interface = &self.interface;
        if !interface.exists() {
            return Ok(());
        }
        if let Some(before) = self.tx_power_dbm {
            match restore_tx_power(interface, before) {
                // A Raspberry Pi takes a power only while its interface is up.
                Err(_) if !interface.show()?.is_up => {
                    set_link(interface, "up")?;
                    restore_tx_power(interface, before).and(set_link(interface, "down"))?;
                    quirks::observe(Quirk::PowerNeedsUp);
                }
                outcome => outcome?,
            }
        }
        if self.power_save {
            iw::dev(interface, &["set", "power_save", "on"])?;
        }
        Ok(())
    }
}
