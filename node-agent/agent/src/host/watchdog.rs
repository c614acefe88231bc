//! A second process that restores the node if the agent dies, or hangs while it holds the radio.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};
use nix::sys::signal::{Signal, kill};
use nix::unistd::getppid;

use crate::daemon::config::default_state_dir;
use crate::host::{Journal, process};
use crate::sys::cancel::{poll_until, readable};

const ATTEMPTS: u32 = 5;

#[derive(clap::Args)]
pub struct Options {
    /// The agent's folder
    #[arg(long, env = "HOPLAB_STATE_DIR", default_value_os_t = default_state_dir())]
    state_dir: PathBuf,

    /// First wait for the parent, an agent, to close standard input
    #[arg(long, hide = true)]
    guard: bool,

    /// Kill that agent if it has not dismissed the watchdog after this many seconds
    #[arg(long, hide = true)]
    within: Option<u32>,
}

/// Keeps other agents out of the folder.
pub fn lock(folder: &Path) -> Result<Flock<File>> {
    let locked = Flock::lock(File::open(folder)?, FlockArg::LockExclusiveNonblock);
    locked.ok().with_context(|| format!("another agent is using {}", folder.display()))
}

pub fn run(options: &Options) -> Result<()> {
    let folder = &options.state_dir;
    if !folder.exists() {
        return Ok(());
    }
    // A watchdog takes no lock, which would keep the agent from starting again.
    let _lock = (!options.guard).then(|| lock(folder)).transpose()?;
    if options.guard {
        let (agent, lifeline) = (getppid(), std::io::stdin());
        let limit = options.within.map(|s| Instant::now() + Duration::from_secs(s.into()));
        if !poll_until(&mut [readable(&lifeline)], limit)? {
            kill(agent, Signal::SIGKILL)?;
            poll_until(&mut [readable(&lifeline)], Some(Instant::now() + Duration::from_secs(5)))?;
        }
    }
    let attempt = || Journal::of_trial(folder).restore().and(Journal::of_radios(folder).restore());
    for _ in 1..ATTEMPTS {
        if attempt().is_ok() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    attempt()
}

/// Dismissed when dropped.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn start(folder: &Path, seconds: Option<u32>) -> Result<Self> {
        let mut command = Command::new(process::AGENT);
        // Under another name and in another group, it outlives `pkill hoplab-agent` and Ctrl-C.
        command.arg0("hoplab-guard").process_group(0).stdin(Stdio::piped());
        command.args(["restore", "--guard", "--state-dir"]).arg(folder);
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
