//! Hardware and software versions, stored with every run. What cannot be read is left out.

use std::collections::BTreeMap;
use std::fs;
use std::sync::OnceLock;

use super::process;
use crate::wire::{Check, Inventory};

pub fn this_boot() -> Option<String> {
    content("/proc/sys/kernel/random/boot_id")
}

pub fn take(checks: Vec<Check>) -> Inventory {
    let system = nix::sys::utsname::uname().ok();
    let text = |value: &std::ffi::OsStr| value.to_string_lossy().into_owned();
    let hardware = present([
        ("architecture", system.map(|system| text(system.machine()))),
        ("model", content("/proc/device-tree/model").or(content("/sys/class/dmi/id/product_name"))),
        ("cpu", field("/proc/cpuinfo", "model name", ':')),
        ("cores", std::thread::available_parallelism().ok().map(|cores| cores.to_string())),
        ("memory", field("/proc/meminfo", "MemTotal", ':')),
    ]);
    let versions = present([
        ("agent", Some(env!("CARGO_PKG_VERSION").to_owned())),
        ("agent_build", Some(if cfg!(debug_assertions) { "debug" } else { "release" }.to_owned())),
        // `scripts/dist` sets it to a digest of the sources.
        ("agent_source", Some(option_env!("HOPLAB_SOURCE").unwrap_or("local").to_owned())),
        ("kernel", system.map(|system| text(system.release()))),
        ("os", field("/etc/os-release", "PRETTY_NAME", '=')),
        ("openssl", Some(hoplab_crypto::openssl_version().to_owned())),
        ("iperf3", iperf3_version()),
        ("nftables", version_of("nft")),
    ]);
    Inventory { hardware, versions, checks }
}

fn present<const N: usize>(entries: [(&str, Option<String>); N]) -> BTreeMap<String, String> {
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

pub fn content(path: impl AsRef<std::path::Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim_matches(['\0', '\n', ' ']).to_owned())
}

pub fn field(path: &str, key: &str, separator: char) -> Option<String> {
    let text = content(path)?;
    let mut fields = text.lines().filter_map(|line| line.split_once(separator));
    Some(fields.find(|(name, _)| name.trim() == key)?.1.trim().trim_matches('"').to_owned())
}

fn version_of(program: &str) -> Option<String> {
    // The one-machine lab asks once for all its nodes.
    let told = std::env::var(format!("HOPLAB_VERSION_OF_{}", program.to_uppercase())).ok();
    let said = told.or_else(|| process::run(program, &["--version"], "").ok())?;
    Some(said.lines().next()?.to_owned())
}

/// Asked once, since a check needs it too.
pub fn iperf3_version() -> Option<String> {
    static VERSION: OnceLock<Option<String>> = OnceLock::new();
    VERSION.get_or_init(|| version_of("iperf3")).clone()
}
