//! A second process that restores the node if the agent dies, or hangs while it holds the radio.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};

use crate::host::process;

/// Keeps other agents out of the folder.
pub fn lock(folder: &Path) -> Result<Flock<File>> {
    let locked = Flock::lock(File::open(folder)?, FlockArg::LockExclusiveNonblock);
    locked.ok().with_context(|| format!("another agent is using {}", folder.display()))
}

/// Dismissed when dropped.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn start(folder: &Path, seconds: Option<u32>) -> Result<Self> {
        let mut command = Command::new(process::AGENT);
        // Under another name and in another group, it outlives `pkill hoplab-agent` and Ctrl-C.
        command.arg0("hoplab-watchdog").process_group(0).stdin(Stdio::piped());
        command.args(["restore", "--watchdog", "--state-dir"]).arg(folder);
        command.args(seconds.map(|seconds| format!("--within={seconds}")));
        Ok(Self(command.spawn().context("cannot start the watchdog")?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
