//! Lets a program resolve roles by name, through an `/etc/hosts` of its own.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use nix::mount::{MntFlags, MsFlags, mount, umount2};

use crate::wire::Program;

const HOSTS: &str = "/etc/hosts";
const SCRATCH: &str = "/dev/shm";
const NONE: Option<&str> = None;

/// The process must have a mount namespace of its own.
pub fn provide(program: &Program) -> Result<()> {
    let listed = program.environment.get("HOPLAB_ADDRESSES").context("no addresses")?;
    let addresses: BTreeMap<String, String> = serde_json::from_str(listed)?;
    let line = |(role, address)| format!("{address} {role}\n");
    let text = addresses.iter().map(line).collect::<String>() + &fs::read_to_string(HOSTS)?;
    // In a fresh file system, no other program can have left a link to lead the write astray.
    mount(Some("tmpfs"), SCRATCH, Some("tmpfs"), MsFlags::empty(), NONE)?;
    let file = format!("{SCRATCH}/hosts");
    let bound = fs::write(&file, text)
        .and_then(|()| Ok(mount(Some(file.as_str()), HOSTS, NONE, MsFlags::MS_BIND, NONE)?));
    umount2(SCRATCH, MntFlags::MNT_DETACH)?;
    Ok(bound?)
}
