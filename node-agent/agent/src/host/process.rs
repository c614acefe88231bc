//! Child processes. They die with the agent, and their CPU time counts as the node's.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use nix::errno::Errno;
use nix::libc::{PR_SET_PDEATHSIG, prctl};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::time::{ClockId, clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;

use crate::host::tool_group;
use crate::sys::cancel::{poll_until, readable};
use crate::sys::fault;

const PATIENCE: Duration = Duration::from_secs(60);
const MILLISECONDS_PER_TICK: u64 = 10;
/// This still leads to the program after an upgrade has replaced its file.
pub const AGENT: &str = "/proc/self/exe";

/// Children are reaped under this lock, so that each is counted as running or reaped, never both.
static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// The running programs that a trial depends on, and that are not a user's.
static TOOLS: Mutex<Vec<(u32, String)>> = Mutex::new(Vec::new());

static INSTRUMENT_NS: AtomicU64 = AtomicU64::new(0);

/// The part of the agent's and its children's CPU time that served hoplab itself, and not the experiment.
pub fn instrument_cpu_time() -> Duration {
    Duration::from_nanos(INSTRUMENT_NS.load(Relaxed))
}

pub fn charge_to_instrument(cpu_time: Duration) {
    INSTRUMENT_NS.fetch_add(cpu_time.as_nanos() as u64, Relaxed);
}

/// All that the calling thread has used beyond `charged`, which it keeps for the next call.
pub fn charge_thread_to_instrument(charged: &mut Duration) -> nix::Result<()> {
    let spent = Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?);
    charge_to_instrument(spent - std::mem::replace(charged, spent));
    Ok(())
}

fn cpu_time_of_reaped() -> nix::Result<Duration> {
    let reaped = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let micros = (reaped.user_time() + reaped.system_time()).num_microseconds();
    Ok(Duration::from_micros(micros.unsigned_abs()))
}

fn running() -> MutexGuard<'static, Vec<u32>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tools() -> MutexGuard<'static, Vec<(u32, String)>> {
    TOOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The name of one that a signal has stopped. It never blocks, as reading `/proc` does for as long
/// as a process that is just starting waits for a core.
pub fn stopped_tool() -> Option<String> {
    let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    let is_stopped = |id: u32| {
        matches!(waitid(Id::Pid(Pid::from_raw(id as i32)), flags), Ok(WaitStatus::Stopped(..)))
    };
    tools().iter().find(|(id, _)| is_stopped(*id)).map(|(_, name)| name.clone())
}

/// As `ps` shows it.
pub fn state(id: u32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

/// Marks `error` as the node's fault if a signal ended the tool.
pub fn blame_signal(tool: &str, status: ExitStatus, error: anyhow::Error) -> anyhow::Error {
    match status.signal() {
        Some(signal) => fault::mark(error, format!("had its {tool} killed by signal {signal}")),
        None => error,
    }
}

pub fn cpu_time_of_children() -> Result<Duration> {
    let running = running();
    let mut total = cpu_time_of_reaped()?;
    for &id in running.iter() {
        // One may end while it is read. Its time is then its parent's.
        total += family(id).into_iter().filter_map(cpu_time_of).sum();
    }
    Ok(total)
}

/// With that of the children that it has reaped.
fn cpu_time_of(id: u32) -> Option<Duration> {
    let own = clock_gettime(clock_getcpuclockid(Pid::from_raw(id.try_into().ok()?)).ok()?).ok()?;
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
    let fields = stat.rsplit_once(')').unwrap_or_default().1.split_whitespace();
    let ticks: u64 = fields.skip(13).take(2).filter_map(|field| field.parse::<u64>().ok()).sum();
    Some(Duration::from(own) + Duration::from_millis(ticks * MILLISECONDS_PER_TICK))
}

/// A process, and then all its descendants.
pub fn family(id: u32) -> Vec<u32> {
    let (mut found, mut next) = (vec![id], 0);
    while let Some(parent) = found.get(next) {
        for thread in fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            found.extend(children.split_whitespace().filter_map(|id| id.parse::<u32>().ok()));
        }
        next += 1;
    }
    found
}

/// Killed when dropped.
pub struct Child {
    process: process::Child,
    pub stdout: ChildStdout,
    /// Known once it has ended.
    pub cpu_time: Duration,
}

impl Child {
    /// Starts one of hoplab's own tools.
    pub fn spawn(program: &str, arguments: &[impl AsRef<OsStr>]) -> Result<Self> {
        let child = Self::tethered(program, arguments, Signal::SIGKILL)?;
        tools().push((child.process.id(), program.to_owned()));
        Ok(child)
    }

    /// It gets the signal `death` when the thread that started it ends.
    pub fn tethered(program: &str, arguments: &[impl AsRef<OsStr>], death: Signal) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).env("LC_ALL", "C");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[allow(unsafe_code)]
        // SAFETY: prctl is async-signal-safe, and the closure allocates nothing.
        unsafe {
            command.pre_exec(move || {
                Ok(Errno::result(prctl(PR_SET_PDEATHSIG, death as i32)).map(drop)?)
            });
        }
        let mut process = tool_group::spawn(&mut command)
            .with_context(|| format!("cannot start {program}; is it installed?"))?;
        running().push(process.id());
        let stdout = process.stdout.take().context("the child has no output")?;
        Ok(Self { process, stdout, cpu_time: Duration::ZERO })
    }

    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStderr)> {
        self.process.stdin.take().zip(self.process.stderr.take())
    }

    pub fn ask_to_end(&self) {
        let id = self.process.id();
        // Once it is reaped, the id may be another's.
        if running().contains(&id) {
            let _ = kill(Pid::from_raw(id as i32), Signal::SIGTERM);
        }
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
        tools().retain(|(id, _)| *id != self.process.id());
        let mut running = running();
        running.retain(|&id| id != self.process.id());
        let (before, status) = (cpu_time_of_reaped()?, self.process.wait());
        self.cpu_time += cpu_time_of_reaped()?.saturating_sub(before);
        status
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
    let mut child = Child::tethered(program, arguments, Signal::SIGKILL)?;
    let mut stdin = child.process.stdin.take().context("the child has no input")?;
    // If the program stops reading, its own complaint says more than a broken pipe would.
    let _ = stdin.write_all(input);
    drop(stdin);
    let (mut output, mut chunk) = (Vec::new(), [0; 8192]);
    loop {
        if !poll_until(&mut [readable(&child.stdout)], Some(deadline))? {
            let error = anyhow!("{program} gave no answer in {} s", limit.as_secs());
            return Err(match state(child.process.id()) {
                Some('T') => fault::mark(error, format!("had its {program} frozen")),
                _ => error,
            });
        }
        match child.stdout.read(&mut chunk)? {
            0 => break,
            length => output.extend(&chunk[..length]),
        }
    }
    let (status, complaints) = child.finish()?;
    charge_to_instrument(child.cpu_time);
    if !status.success() {
        let why = complaints.lines().next().map_or(status.to_string(), str::to_owned);
        return Err(blame_signal(program, status, anyhow!("{program} failed: {why}")));
    }
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_tool_is_named_until_it_goes_on() {
        let child = Child::spawn("sleep", &["30"]).unwrap();
        let id = Pid::from_raw(child.process.id() as i32);
        assert_eq!(stopped_tool(), None);
        kill(id, Signal::SIGSTOP).unwrap();
        waitid(Id::Pid(id), WaitPidFlag::WSTOPPED | WaitPidFlag::WNOWAIT).unwrap();
        assert_eq!([stopped_tool(), stopped_tool()], [Some("sleep".into()), Some("sleep".into())]);
        kill(id, Signal::SIGCONT).unwrap();
        assert_eq!(stopped_tool(), None);
    }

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
