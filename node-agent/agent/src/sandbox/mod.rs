//! Users' own programs. Each trial gives them a fresh folder, and ends all that they started.

#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod folder;
#[cfg(target_os = "linux")]
mod private_folders;
#[cfg(target_os = "linux")]
pub mod reaper;
#[cfg(target_os = "linux")]
mod resources;
#[cfg(target_os = "linux")]
mod role_names;
mod running;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use crate::host::process::{self, Child};
use crate::host::{Journal, Undo, checks};
use crate::results::log::{Log, printable};
use crate::sys::cancel::{CancelToken, Wake, readable};
use crate::sys::fault;
use crate::wire::{Files, Program, ProgramSpec, Programs};
#[cfg(target_os = "linux")]
pub use confinement::group_of_programs;
pub use running::Running;

#[cfg(target_os = "linux")]
const OUTPUT: &str = "out";
const PATIENCE: Duration = Duration::from_secs(60);
const PORT_GAP: Duration = Duration::from_millis(5);

#[derive(Serialize, Deserialize)]
struct Order {
    folder: PathBuf,
    hidden: Vec<PathBuf>,
    job: Job,
}

#[derive(Serialize, Deserialize)]
enum Job {
    Try,
    Unpack,
    Watch(Start),
    Become(Start),
    Collect,
    Remove,
}

#[derive(Serialize, Deserialize)]
struct Start {
    program: Program,
    /// The agent reads its output. If not, that goes to the log.
    is_heard: bool,
    rights: NetworkRights,
    /// A user has started it by hand, so roles resolve by name.
    by_hand: bool,
    /// In place of its pipes.
    terminal: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum NetworkRights {
    Usual,
    /// It may open packet sockets.
    Overhears,
    /// It may also change the network.
    Routes,
}

impl Order {
    fn arguments(&self) -> Result<[String; 2]> {
        Ok(["reaper".to_owned(), serde_json::to_string(self)?])
    }

    fn carry_out(&self, input: &[u8]) -> Result<Vec<u8>> {
        let [verb, order] = self.arguments()?;
        process::exchange(process::AGENT, &[&verb, &order], input, PATIENCE).map_err(|error| {
            let text = error.to_string();
            anyhow!(printable(text.rsplit("hoplab-agent: ").next().unwrap_or_default().as_bytes()))
        })
    }
}

/// Says how this machine confines a program, and fails if it cannot.
pub fn try_confinement() -> Result<String> {
    ensure!(cfg!(target_os = "linux"), "Android cannot keep a program from the node's key");
    ensure!(Path::new("/proc/thread-self/children").exists(), "the kernel lists no children");
    let order = Order { folder: "/dev/null".into(), hidden: Vec::new(), job: Job::Try };
    Ok(serde_json::from_slice(&order.carry_out(&[])?)?)
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "undo", rename_all = "snake_case")]
pub enum SandboxChange {
    Programs { folder: PathBuf },
}

impl Undo for SandboxChange {
    /// What is left stays in the temporary folder, and does not make the node unfit.
    fn undo(&self) -> Result<()> {
        let Self::Programs { folder } = self;
        let order = Order { folder: folder.to_owned(), hidden: Vec::new(), job: Job::Remove };
        if let Err(error) = order.carry_out(&[]) {
            tracing::warn!("cannot remove {}: {error}", folder.display());
        }
        Ok(())
    }
}

/// What the node's owner keeps from programs.
#[derive(Clone)]
pub struct Limits {
    /// What they may not read.
    pub hidden: Vec<PathBuf>,
    pub may_route: bool,
}

/// Where one trial's programs run.
#[derive(Clone)]
pub struct Sandbox {
    folder: PathBuf,
    limits: Limits,
    /// Of all programs but a routing daemon.
    rights: NetworkRights,
    environment: BTreeMap<String, String>,
    log: Log,
}

impl Sandbox {
    pub fn open(
        limits: Limits,
        journal: &Journal,
        programs: &Programs,
        files: &Files,
        log: &Log,
    ) -> Result<Self> {
        let mut name = [0; 8];
        aws_lc_rs::rand::fill(&mut name)?;
        // The owner's leave for routing daemons is what covers packet sockets.
        let overhears = programs.overhear && limits.may_route;
        let sandbox = Self {
            rights: if overhears { NetworkRights::Overhears } else { NetworkRights::Usual },
            folder: std::env::temp_dir().join(format!("hoplab-{}", hex::encode(name))),
            limits,
            environment: programs.environment.clone(),
            log: log.clone(),
        };
        journal.record([SandboxChange::Programs { folder: sandbox.folder.clone() }])?;
        sandbox.order(Job::Unpack).carry_out(&serde_json::to_vec(files)?).map_err(|error| {
            // Only the text of an error comes back from the confined process.
            match error.to_string().ends_with(&format!("(os error {})", nix::libc::ENOSPC)) {
                true => fault::mark(error, fault::FULL_DISK),
                false => error,
            }
        })?;
        Ok(sandbox)
    }

    /// For the next trial of a standing network. The folder stays as the user has left it.
    pub fn reopen(&self, programs: &Programs, log: &Log) -> Self {
        Self { environment: programs.environment.clone(), log: log.clone(), ..self.clone() }
    }

    /// Gives its reaper, whose pipes are the caller's. It ends with the calling thread.
    pub fn start_by_hand(&self, program: &Program, terminal: Option<PathBuf>) -> Result<Child> {
        // Without that right, a program has packet sockets or names for roles, and not both.
        let may_capture = self.limits.may_route && checks::may_mount();
        let rights = if may_capture { NetworkRights::Overhears } else { self.rights };
        let start = Start { by_hand: true, terminal, ..self.start_of(program, true, rights) };
        Child::tethered(
            process::AGENT,
            &self.order(Job::Watch(start)).arguments()?,
            Signal::SIGTERM,
        )
    }

    /// The caller reads its output.
    pub fn start(&self, program: &Program) -> Result<Running> {
        self.launch(program, true, false)
    }

    pub fn start_routing(&self, program: &Program) -> Result<Running> {
        ensure!(self.limits.may_route, "this node's owner has not allowed routing daemons");
        self.launch(program, false, true)
    }

    /// Runs a set-up step to its end.
    pub fn complete(&self, spec: &ProgramSpec, cancel: &CancelToken) -> Result<()> {
        let mut running = self.launch(&spec.program, false, false)?;
        let wake = cancel.wait(Some(readable(running.output())), Some(deadline(spec)))?;
        ensure!(wake == Wake::Ready, "{} did not end in {}", spec.program.name, seconds(spec));
        running.finish()
    }

    /// Returns once the service has opened its port, if it has one.
    pub fn serve(&self, spec: &ProgramSpec, cancel: &CancelToken) -> Result<Running> {
        let (mut running, deadline) = (self.launch(&spec.program, false, false)?, deadline(spec));
        while let Some(port) = spec.port.filter(|&port| !is_open(port)) {
            let wake =
                cancel.wait(Some(readable(running.output())), Some(Instant::now() + PORT_GAP))?;
            if wake == Wake::Ready {
                running.finish()?;
            }
            let (name, waits) = (&spec.program.name, wake == Wake::TimedOut);
            let in_time = waits && Instant::now() < deadline;
            ensure!(in_time, "{name} did not open port {port} in {}", seconds(spec));
        }
        Ok(running)
    }

    /// Call once all programs have ended.
    pub fn output_files(&self) -> Result<Files> {
        let listed = self.order(Job::Collect).carry_out(&[]).context("cannot keep the output")?;
        Ok(serde_json::from_slice(&listed)?)
    }

    fn launch(&self, program: &Program, is_heard: bool, routes: bool) -> Result<Running> {
        let rights = if routes { NetworkRights::Routes } else { self.rights };
        let start = self.start_of(program, is_heard, rights);
        Running::start(&program.name, &self.order(Job::Watch(start)).arguments()?, &self.log)
    }

    fn start_of(&self, program: &Program, is_heard: bool, rights: NetworkRights) -> Start {
        let mut environment = self.environment.clone();
        environment.extend(program.environment.clone());
        let program = Program { environment, ..program.clone() };
        Start { program, is_heard, rights, by_hand: false, terminal: None }
    }

    fn order(&self, job: Job) -> Order {
        Order { folder: self.folder.clone(), hidden: self.limits.hidden.clone(), job }
    }
}

fn deadline(spec: &ProgramSpec) -> Instant {
    Instant::now() + Duration::from_millis(spec.timeout_ms.into())
}

fn seconds(spec: &ProgramSpec) -> String {
    format!("{} s", f64::from(spec.timeout_ms) / 1e3)
}

fn is_open(port: u16) -> bool {
    const LISTENS: &str = "0A";
    const UNCONNECTED: &str = "07";
    let ending = format!(":{port:04X}");
    [("tcp", LISTENS), ("tcp6", LISTENS), ("udp", UNCONNECTED), ("udp6", UNCONNECTED)].iter().any(
        |(table, wanted)| {
            let rows =
                std::fs::read_to_string(format!("/proc/self/net/{table}")).unwrap_or_default();
            rows.lines().any(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
                [_, local, _, state, ..] => local.ends_with(&ending) && state == *wanted,
                _ => false,
            })
        },
    )
}
