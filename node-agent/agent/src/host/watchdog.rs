//! A second process that restores the node if the agent dies or freezes.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{FcntlArg, Flock, FlockArg, OFlag, fcntl};

use crate::host::process;
use crate::host::tool_group::ToolGroup;

/// For an agent that is just dying, or a watchdog that only tries the lock.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// Keeps other agents out of the folder.
pub fn lock(folder: &Path) -> Result<Flock<File>> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        if let Ok(locked) = Flock::lock(File::open(folder)?, FlockArg::LockExclusiveNonblock) {
            return Ok(locked);
        }
        ensure!(Instant::now() < deadline, "another agent is using {}", folder.display());
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Dismissed when dropped.
pub struct Watchdog {
    process: Child,
    tools: Option<ToolGroup>,
}

impl Watchdog {
    /// From now on, the agent's tools start in this watchdog's process group.
    pub fn of_lease(folder: &Path) -> Result<Self> {
        let mut watchdog = Self::start(folder, None)?;
        watchdog.tools = Some(ToolGroup::open(watchdog.process.id()));
        Ok(watchdog)
    }

    /// It kills the agent unless that dismisses it within `seconds`.
    pub fn start(folder: &Path, seconds: Option<u32>) -> Result<Self> {
        let mut command = Command::new(process::AGENT);
        // Under another name and in another group, it outlives `pkill hoplab-agent` and Ctrl-C.
        command.arg0("hoplab-watchdog").process_group(0).stdin(Stdio::piped());
        command.args(["restore", "--watchdog", "--state-dir"]).arg(folder);
        command.args(seconds.map(|seconds| format!("--within={seconds}")));
        command.args(ToolGroup::current().map(|group| format!("--tools={group}")));
        let process = command.spawn().context("cannot start the watchdog")?;
        let watchdog = Self { process, tools: None };
        // A frozen watchdog must not hold up the agent.
        let input = watchdog.process.stdin.as_ref().context("the watchdog has no input")?;
        fcntl(input, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(watchdog)
    }

    /// Unless it hears again within `time`, it takes the agent for frozen.
    pub fn allow(&mut self, time: Duration) {
        if let Some(input) = &mut self.process.stdin {
            let _ = input.write(&time.as_secs_f32().to_ne_bytes());
        }
    }
}

/// The watchdog's side of `allow`. `None` once the agent has gone.
pub fn read_allowance() -> Result<Option<Duration>> {
    let mut told = [0; 4096];
    let length = nix::unistd::read(std::io::stdin(), &mut told)?;
    Ok(told[..length].last_chunk().map(|last| Duration::from_secs_f32(f32::from_ne_bytes(*last))))
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.tools = None;
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
