//! Turns a node's radios on, so that they stay on after a boot.

use std::path::Path;

use anyhow::{Result, ensure};

use super::changes::Changes;
use crate::host::process;

pub fn country(text: &str) -> Result<String> {
    let is_code = text.len() == 2 && text.chars().all(|c| c.is_ascii_alphabetic());
    ensure!(is_code, "use the two letters of ISO 3166, as in DE");
    Ok(text.to_uppercase())
}

pub fn turn_on(changes: &mut Changes, country: Option<&str>, bluetooth: bool) -> Result<()> {
    if let Some(country) = country {
        let options = format!("options cfg80211 ieee80211_regdom={country}\n");
        let is_new = changes.write(
            Path::new("/etc/modprobe.d/hoplab-country.conf"),
            options.as_bytes(),
            0o644,
        )?;
        if is_new && Path::new("/sys/module/cfg80211").exists() {
            changes.run("iw", &["reg", "set", country])?;
        }
    }
    // A machine may have neither program, and then has nothing to turn on with it.
    let ask = |program, words: &[&str]| process::run(program, words, "").unwrap_or_default();
    // Raspberry Pi OS comes with this off, and NetworkManager then blocks Wi-Fi at each start.
    if ask("nmcli", &["radio", "wifi"]).trim() == "disabled" {
        changes.run("nmcli", &["radio", "wifi", "on"])?;
    }
    let switches = ask("rfkill", &["--noheadings", "--raw", "--output", "TYPE,SOFT"]);
    for kind in ["wlan"].into_iter().chain(bluetooth.then_some("bluetooth")) {
        if switches.lines().any(|line| line == format!("{kind} blocked")) {
            changes.run("rfkill", &["unblock", kind])?;
        }
    }
    Ok(())
}
