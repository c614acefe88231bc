//! `hoplab-agent restore`: undoes what a stopped agent left changed. The watchdog runs it too.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::getppid;

use crate::daemon::config::default_state_dir;
use crate::host::Journal;
use crate::host::watchdog::lock;
use crate::setup::undo;
use crate::sys::cancel::{poll_until, readable};

const ATTEMPTS: u32 = 5;

#[derive(clap::Args)]
pub struct Options {
    /// The agent's folder
    #[arg(long, env = "HOPLAB_STATE_DIR", default_value_os_t = default_state_dir())]
    state_dir: PathBuf,

    /// First wait for the parent, an agent, to close standard input
    #[arg(long, hide = true)]
    watchdog: bool,

    /// Kill that agent if it has not dismissed the watchdog after this many seconds
    #[arg(long, hide = true)]
    within: Option<u32>,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = &options.state_dir;
    if !folder.exists() {
        return Ok(());
    }
    // A watchdog takes no lock, which would keep the agent from starting again.
    let _lock = (!options.watchdog).then(|| lock(folder)).transpose()?;
    if options.watchdog {
        let (agent, pipe) = (getppid(), std::io::stdin());
        let limit = options.within.map(|s| Instant::now() + Duration::from_secs(s.into()));
        if !poll_until(&mut [readable(&pipe)], limit)? {
            kill(agent, Signal::SIGKILL)?;
            poll_until(&mut [readable(&pipe)], Some(Instant::now() + Duration::from_secs(5)))?;
        }
    }
    let attempt = || {
        undo::restore(&Journal::of_trial(folder)).and(undo::restore(&Journal::of_radios(folder)))
    };
    for _ in 1..ATTEMPTS {
        if attempt().is_ok() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    attempt()
}
