//! Child processes. They die with the agent, and their CPU time counts as the node's.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::libc::{PR_SET_PDEATHSIG, SIGKILL, prctl};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;

use crate::signal::{poll_until, readable};

const PATIENCE: Duration = Duration::from_secs(60);

/// Children are reaped under this lock, so that each is counted as running or reaped, never both.
static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

fn running() -> MutexGuard<'static, Vec<u32>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn cpu_time_of_children() -> Result<Duration> {
    let running = running();
    let reaped = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let micros = (reaped.user_time() + reaped.system_time()).num_microseconds();
    let mut total = Duration::from_micros(micros.try_into()?);
    for &id in running.iter() {
        total += clock_gettime(clock_getcpuclockid(Pid::from_raw(id.try_into()?))?)?.into();
    }
    Ok(total)
}

/// Killed when dropped.
pub struct Child {
    process: process::Child,
    pub stdout: ChildStdout,
}

impl Child {
    pub fn spawn(program: &str, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).env("LC_ALL", "C");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[allow(unsafe_code)]
        // SAFETY: prctl is async-signal-safe, and the closure allocates nothing.
        unsafe {
            command.pre_exec(|| Ok(Errno::result(prctl(PR_SET_PDEATHSIG, SIGKILL)).map(drop)?));
        }
        let mut process =
            command.spawn().with_context(|| format!("cannot start {program}; is it installed?"))?;
        running().push(process.id());
        let stdout = process.stdout.take().context("the child has no output")?;
        Ok(Self { process, stdout })
    }

    /// Call once `stdout` has ended. Returns the status and what was written to stderr.
    pub fn finish(&mut self) -> Result<(ExitStatus, String)> {
        let mut complaints = Vec::new();
        if let Some(mut stderr) = self.process.stderr.take() {
            stderr.read_to_end(&mut complaints)?;
        }
        Ok((self.reap()?, String::from_utf8_lossy(&complaints).trim().to_owned()))
    }

    fn reap(&mut self) -> std::io::Result<ExitStatus> {
        let mut running = running();
        running.retain(|&id| id != self.process.id());
        self.process.wait()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.reap();
    }
}

pub fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Runs a short command to its end and returns its output.
pub fn run(program: &str, arguments: &[&str], input: &str) -> Result<String> {
    let output = exchange(program, arguments, input.as_bytes(), PATIENCE)?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

pub fn exchange(
    program: &str,
    arguments: &[&str],
    input: &[u8],
    limit: Duration,
) -> Result<Vec<u8>> {
    let deadline = Instant::now() + limit;
    let mut child = Child::spawn(program, arguments)?;
    let mut stdin = child.process.stdin.take().context("the child has no input")?;
    // If the program stops reading, its own complaint says more than a broken pipe would.
    let _ = stdin.write_all(input);
    drop(stdin);
    let (mut output, mut chunk) = (Vec::new(), [0; 8192]);
    loop {
        let ready = poll_until(&mut [readable(&child.stdout)], Some(deadline))?;
        ensure!(ready, "{program} gave no answer in {} s", limit.as_secs());
        match child.stdout.read(&mut chunk)? {
            0 => break,
            length => output.extend(&chunk[..length]),
        }
    }
    let (status, complaints) = child.finish()?;
    ensure!(status.success(), "{program} failed: {}", complaints.lines().next().unwrap_or(""));
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_childs_cpu_time_counts_while_it_runs_and_after() {
        let before = cpu_time_of_children().unwrap();
        let mut child = Child::spawn("yes", &["y"]).unwrap();
        std::io::copy(&mut child.stdout.by_ref().take(50_000_000), &mut std::io::sink()).unwrap();
        let during = cpu_time_of_children().unwrap();
        drop(child);
        assert!(during > before + Duration::from_millis(1));
        assert!(cpu_time_of_children().unwrap() + Duration::from_micros(10) >= during);
    }
}
