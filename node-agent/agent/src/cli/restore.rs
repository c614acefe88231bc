//! `hoplab-agent restore`: undoes what a stopped agent left changed. The watchdog runs it too.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::getppid;

use crate::daemon::config::default_state_dir;
use crate::datapath;
use crate::host::watchdog::{lock, read_allowance};
use crate::host::{Journal, tool_group};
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

    /// The process group of that agent's tools, if it is not the watchdog's own
    #[arg(long, hide = true)]
    tools: Option<u32>,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = &options.state_dir;
    if !folder.exists() {
        return Ok(());
    }
    let journals =
        [Journal::of_trial(folder), Journal::of_radios(folder), Journal::of_lease(folder)];
    let _lock = (!options.watchdog).then(|| lock(folder)).transpose()?;
    if options.watchdog {
        let tools = options.tools.unwrap_or_else(std::process::id);
        await_death(options.within, || restore_for_frozen_agent(tools, &journals))?;
        tool_group::end(tools);
    }
    let attempt = || {
        // A watchdog keeps no lock, so the agent may have started again. It then does this itself.
        if options.watchdog && lock(folder).is_err() {
            return Ok(());
        }
        journals.iter().map(undo::restore).reduce(Result::and).unwrap_or(Ok(()))
    };
    for _ in 1..ATTEMPTS {
        if attempt().is_ok() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    attempt()
}

fn await_death(within: Option<u32>, on_freeze: impl Fn()) -> Result<()> {
    // The kernel hangs up on a group that loses its parent while a member is frozen.
    SigSet::from(Signal::SIGHUP).thread_block()?;
    let (agent, pipe) = (getppid(), std::io::stdin());
    let mut limit = within.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    loop {
        if poll_until(&mut [readable(&pipe)], limit)? {
            let Some(allowed) = read_allowance()? else { return Ok(()) };
            limit = Some(Instant::now() + allowed);
        } else if within.is_some() {
            kill(agent, Signal::SIGKILL)?;
            poll_until(&mut [readable(&pipe)], Some(Instant::now() + Duration::from_secs(5)))?;
            return Ok(());
        } else {
            on_freeze();
            limit = None;
        }
    }
}

/// The agent lives on. Nothing may be there to start it again, and its run waits for it.
fn restore_for_frozen_agent(tools: u32, journals: &[Journal]) {
    tracing::warn!("the agent is frozen and its lease has lapsed; restoring the node");
    tool_group::end(tools);
    let outcomes = journals.iter().map(undo::restore_and_keep).chain([datapath::remove_tun()]);
    for error in outcomes.filter_map(Result::err) {
        tracing::error!("cannot restore this node: {error:#}");
    }
}
