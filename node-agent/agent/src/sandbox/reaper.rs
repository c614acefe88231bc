//! `hoplab-agent reaper`: stands between the agent and a user's program, and outlives all that the
//! program starts.

use std::fs::File;
use std::io::{Read, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, exit};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::stat::{Mode, fchmod};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, setsid};

use super::{
    Job, NetworkRights, OUTPUT, Order, Start, confinement, folder, private_folders, resources,
    role_names,
};
use crate::host::process;

/// For a program to write its files after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// As a shell gives it.
const NOT_FOUND: i32 = 127;
const SHARED: &str = "; they get no mount namespace, and so no /tmp or /dev/shm of their own";

pub fn run(order: &str) -> Result<()> {
    let order: Order = serde_json::from_str(order)?;
    if let Job::Watch(start) = order.job {
        exit(watch(&Order { job: Job::Become(start), ..order })?);
    }
    let start = if let Job::Become(start) = &order.job { Some(start) } else { None };
    let rights = start.map_or(NetworkRights::Usual, |start| start.rights);
    let terminal = start.map(start_session).transpose()?.flatten();
    resources::offer_to_oom_killer();
    let is_other_user = confinement::change_user()?;
    let is_private =
        matches!(order.job, Job::Become(_) | Job::Try) && private_folders::separate(rights);
    let mut writable = vec![order.folder.as_path()];
    if let Some(start) = start.filter(|start| start.by_hand) {
        let named = if is_private {
            role_names::provide(&start.program)
        } else {
            Err(anyhow!("no mount namespace"))
        };
        if let Err(error) = named {
            eprintln!(
                "hoplab: roles do not resolve by name here ({error:#}). See HOPLAB_ADDRESSES"
            );
        }
        writable.extend(start.terminal.iter().flat_map(|own| [own, Path::new("/dev/tty")]));
    }
    if let Some(start) = start.filter(|_| is_private) {
        private_folders::enter(&order.folder, &order.hidden, &start.program)?;
        writable.push(Path::new(private_folders::TMP));
    }
    if rights == super::NetworkRights::Routes {
        // A daemon that forwards by itself needs a TUN or TAP device.
        writable.push(Path::new("/dev/net/tun"));
    }
    confinement::drop_capabilities(rights)?;
    let [tmp, shm] = private_folders::of(&order.folder);
    match order.job {
        Job::Remove => {
            return folder::remove(&order.folder)
                .and(folder::remove(&tmp))
                .and(folder::remove(&shm));
        }
        Job::Unpack => {
            folder::create(&order.folder).and(folder::create(&tmp))?;
            // Where this fails, programs cannot write there either.
            let _ = folder::create(&shm);
        }
        _ => {}
    }
    let confined = confinement::restrict_files(&writable, &order.hidden, is_other_user)?;
    match &order.job {
        Job::Unpack => {
            let mut files = Vec::new();
            stdin().read_to_end(&mut files)?;
            folder::unpack(&order.folder, &serde_json::from_slice(&files)?)
        }
        Job::Collect => Ok(serde_json::to_writer(stdout(), &folder::collect(&order.folder)?)?),
        Job::Try => {
            let shared = if is_private { "" } else { SHARED };
            Ok(serde_json::to_writer(stdout(), &[confined, shared].concat())?)
        }
        Job::Become(start) => become_program(&order, start, terminal),
        _ => Ok(()),
    }
}

/// The first terminal that a new session opens becomes its own, which Ctrl-C needs.
fn start_session(start: &Start) -> Result<Option<File>> {
    setsid()?;
    let Some(path) = &start.terminal else { return Ok(None) };
    let terminal = File::options().read(true).write(true).open(path)?;
    // Where the agent may not do this, the program only cannot open it again as /dev/stdout.
    let _ = confinement::give_to_programs(&terminal);
    Ok(Some(terminal))
}

fn become_program(order: &Order, start: &Start, terminal: Option<File>) -> Result<()> {
    let (name, arguments) = start.program.arguments.split_first().context("no program")?;
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    SigSet::all().thread_unblock()?;
    resources::limit()?;

    let shipped = order.folder.join(name);
    let mut command = Command::new(if shipped.is_file() { shipped } else { name.into() });
    command.args(arguments).current_dir(&order.folder).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.envs([("HOME", &order.folder), ("TMPDIR", &order.folder)]);
    command.env("HOPLAB_OUTPUT", order.folder.join(OUTPUT));
    command.envs([("LANG", "C.UTF-8"), ("PYTHONUNBUFFERED", "1")]).envs(&start.program.environment);
    if !start.is_heard {
        command.stdout(stderr());
    }
    if let Some(terminal) = terminal {
        command.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?).stderr(terminal);
    }
    let error = anyhow!(command.exec())
        .context(format!("cannot start {name}; is it installed, or in files?"));
    if start.by_hand {
        eprintln!("hoplab: {error}");
        exit(NOT_FOUND);
    }
    Err(error)
}

/// Returns the program's status, as a shell would give it.
fn watch(order: &Order) -> Result<i32> {
    let signals: SigSet = [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT].into_iter().collect();
    signals.thread_block()?;
    prctl::set_child_subreaper(true)?;
    // So that another user can open them as /dev/stdout.
    for pipe in [stdin().as_fd(), stdout().as_fd(), stderr().as_fd()] {
        fchmod(pipe, Mode::from_bits_truncate(0o666))?;
    }
    let program = Command::new(process::AGENT).args(order.arguments()?).spawn()?.id();
    let mut status = None;
    while status.is_none() && signals.wait()? == Signal::SIGCHLD {
        reap(program, &mut status);
    }
    signal_all(Signal::SIGTERM);
    let deadline = Instant::now() + GRACE;
    while reap(program, &mut status) {
        if Instant::now() > deadline {
            signal_all(Signal::SIGKILL);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    status.context("the program vanished")
}

fn signal_all(signal: Signal) {
    for &id in &process::family(std::process::id())[1..] {
        let _ = kill(Pid::from_raw(id as i32), signal);
    }
}

/// Says whether any child is left.
fn reap(program: u32, status: &mut Option<i32>) -> bool {
    loop {
        let (id, code) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(id, code)) => (id, code),
            Ok(WaitStatus::Signaled(id, signal, _)) => (id, 128 + signal as i32),
            other => return other.is_ok(),
        };
        if id.as_raw() as u32 == program {
            *status = Some(code);
        }
    }
}
