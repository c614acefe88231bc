//! Lets programs without privileges open the sockets that `ping` uses.

use std::fs;

use anyhow::Result;

use super::inventory::content;
use super::{Journal, NetworkChange};

const RANGE: &str = "/proc/sys/net/ipv4/ping_group_range";

/// Where the agent may not set it, `ping` says so itself.
pub fn allow_ping(journal: &Journal, group: u32) -> Result<()> {
    let Some(value) = content(RANGE) else { return Ok(()) };
    let ends: Vec<u32> = value.split_whitespace().flat_map(str::parse).collect();
    let is_writable = nix::unistd::access(RANGE, nix::unistd::AccessFlags::W_OK).is_ok();
    let (mut first, mut last) = (group, group);
    // In a user namespace, the range may name groups that cannot be written back.
    if content("/proc/self/gid_map").is_none_or(|map| map.ends_with(&u32::MAX.to_string())) {
        match ends[..] {
            [low, high] if low <= high => (first, last) = (low.min(group), high.max(group)),
            _ => {}
        }
        if ends == [first, last] || !is_writable {
            return Ok(());
        }
        journal.record([NetworkChange::Sysctl { path: RANGE.into(), value }])?;
    }
    let _ = fs::write(RANGE, format!("{first} {last}"));
    Ok(())
}
