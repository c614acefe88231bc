//! The agent in Termux, which has no systemd. The script `hoplab-node` starts it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::changes::Changes;
use super::service::Service;
use super::settings::Settings;
use crate::host::watchdog::lock;

const QUOTE: &str = r"'\''";

pub struct Termux {
    prefix: PathBuf,
    home: PathBuf,
    started: Option<Child>,
}

fn quoted(text: impl std::fmt::Display) -> String {
    format!("'{}'", text.to_string().replace('\'', QUOTE))
}

fn process_id(settings: &Settings) -> String {
    fs::read_to_string(settings.state_dir().join("agent.pid")).unwrap_or_default()
}

impl Termux {
    pub fn find() -> Result<Self> {
        let folder = |name| std::env::var_os(name).map(PathBuf::from).context("this is not Termux");
        Ok(Self { prefix: folder("PREFIX")?, home: folder("HOME")?, started: None })
    }

    fn script(&self) -> PathBuf {
        self.prefix.join("bin/hoplab-node")
    }
}

impl Service for Termux {
    fn program(&self) -> PathBuf {
        self.prefix.join("bin/hoplab-agent")
    }

    fn settings(&self) -> Settings {
        let setting = |line: &str| {
            let pair = line.strip_prefix("export '")?.strip_suffix('\'')?.replace(QUOTE, "'");
            pair.split_once('=').map(|(variable, value)| (variable.to_owned(), value.to_owned()))
        };
        let script = fs::read_to_string(self.script()).unwrap_or_default();
        Settings(script.lines().filter_map(setting).collect())
    }

    fn write(&self, changes: &mut Changes, settings: &Settings) -> Result<()> {
        let start = format!("#!{}/bin/sh\n", self.prefix.display());
        let mut script = format!("{start}termux-wake-lock\n");
        script +=
            &format!("export TMPDIR=${{TMPDIR:-{}}}\n", quoted(self.prefix.join("tmp").display()));
        for (variable, value) in &settings.0 {
            script += &format!("export {}\n", quoted(format!("{variable}={value}")));
        }
        script += &format!(
            "echo $$ >\"$HOPLAB_STATE_DIR/agent.pid\"\nexec {} run \"$@\"\n",
            quoted(self.program().display())
        );
        changes.write(&self.script(), script.as_bytes(), 0o700)?;
        // The app Termux:Boot runs what is in this folder.
        let at_boot = format!("{start}exec {}\n", quoted(self.script().display()));
        changes
            .write(&self.home.join(".termux/boot/hoplab-node"), at_boot.as_bytes(), 0o700)
            .map(drop)
    }

    fn is_current(&self, settings: &Settings) -> bool {
        self.is_run_by(&process_id(settings))
    }

    fn restart(&mut self, settings: &Settings) -> Result<()> {
        self.stop(settings)?;
        let log = File::create(settings.state_dir().join("agent.log"))?;
        let mut command = Command::new(self.script());
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        self.started = Some(command.spawn()?);
        Ok(())
    }

    fn has_ended(&mut self) -> bool {
        self.started.as_mut().is_some_and(|agent| !matches!(agent.try_wait(), Ok(None)))
    }

    fn stop(&mut self, settings: &Settings) -> Result<()> {
        let (id, folder) = (process_id(settings), settings.state_dir());
        // The id may be another program's by now.
        let program = fs::read_link(format!("/proc/{}/exe", id.trim())).unwrap_or_default();
        if program.to_string_lossy().contains("/hoplab-agent") {
            kill(Pid::from_raw(id.trim().parse()?), Signal::SIGTERM)?;
            let deadline = Instant::now() + Duration::from_secs(30);
            while lock(&folder).is_err() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        lock(&folder).map(drop)
    }

    fn log(&self, settings: &Settings) -> String {
        fs::read_to_string(settings.state_dir().join("agent.log")).unwrap_or_default()
    }
}
