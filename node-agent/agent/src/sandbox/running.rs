//! A user's program under its reaper.

use std::process::{ChildStdin, ChildStdout};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;

use crate::host::process::{self, Child};
use crate::results::log::{Listener, Log};
use crate::sys::cancel::{poll_until, readable};

/// Dropping it ends the program, and all that it started.
pub struct Running {
    pub name: String,
    pub input: Option<ChildStdin>,
    reaper: Child,
    /// Of its complaints.
    listener: Listener,
}

impl Running {
    pub(super) fn start(name: &str, arguments: &[String], log: &Log) -> Result<Self> {
        let mut reaper = Child::tethered(process::AGENT, arguments, Signal::SIGTERM)?;
        let (input, complaints) = reaper.take_pipes().context("the reaper has no pipes")?;
        let listener = log.listen(name, complaints)?;
        Ok(Self { name: name.to_owned(), input: Some(input), reaper, listener })
    }

    /// Of a program whose output goes to the log, it is readable only at the end.
    pub fn output(&mut self) -> &mut ChildStdout {
        &mut self.reaper.stdout
    }

    /// Call once its output has ended. Fails unless its status is 0.
    pub fn finish(&mut self) -> Result<()> {
        let last = self.listener.last_line().trim_start_matches("hoplab-agent: ");
        let status = self.reaper.finish()?.0;
        let words: String = [": ", last].concat().chars().take(300).collect();
        let (code, words) = (status.code().unwrap_or(-1), words.trim_end_matches(": "));
        ensure!(status.success(), "{} ended with status {code}{words}", self.name);
        Ok(())
    }

    /// Fails if it has failed by itself.
    pub fn stop(mut self) -> Result<()> {
        match poll_until(&mut [readable(self.output())], Some(Instant::now()))? {
            true => self.finish(),
            false => Ok(()),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.reaper.ask_to_end();
        let _ = self.finish();
    }
}
