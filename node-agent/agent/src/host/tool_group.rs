//! The process group of all that the agent starts during a lease.
//!
//! A dying agent's `nft` may still add the filter after the agent has gone. So the watchdog waits
//! until this group is empty, and only then restores the node.

use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};

use crate::host::process;

/// Longer than a reaper takes to end a user's program.
const GRACE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(10);

static LEADER: RwLock<Option<u32>> = RwLock::new(None);

/// Drop it before its leader ends.
pub struct ToolGroup(());

impl ToolGroup {
    pub fn open(leader: u32) -> Self {
        *LEADER.write().unwrap_or_else(PoisonError::into_inner) = Some(leader);
        Self(())
    }

    pub fn current() -> Option<u32> {
        *LEADER.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for ToolGroup {
    fn drop(&mut self) {
        *LEADER.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
    let leader = LEADER.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(leader) = *leader {
        command.process_group(leader as i32);
    }
    command.spawn()
}

/// Returns once all but the leader have ended.
pub fn end(leader: u32) {
    let started = Instant::now();
    for member in members(leader) {
        let _ = (kill(member, Signal::SIGTERM), kill(member, Signal::SIGCONT));
    }
    while started.elapsed() < PATIENCE {
        let left = members(leader);
        if left.is_empty() {
            return;
        }
        for member in left.into_iter().filter(|_| started.elapsed() > GRACE) {
            let _ = kill(member, Signal::SIGKILL);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn members(leader: u32) -> Vec<Pid> {
    let pid = |id: u32| Pid::from_raw(id as i32);
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok())
        .filter(|&id| id != leader && getpgid(Some(pid(id))) == Ok(pid(leader)))
        .filter(|&id| process::state(id).is_some_and(|state| state != 'Z'))
        .map(pid)
        .collect()
}
