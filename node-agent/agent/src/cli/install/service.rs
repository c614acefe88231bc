//! What keeps the agent running: systemd, or a script in Termux.

use std::path::PathBuf;

use anyhow::Result;

use super::changes::Changes;
use super::settings::Settings;

pub trait Service {
    fn program(&self) -> PathBuf;
    /// Those that it was last installed with.
    fn settings(&self) -> Settings;
    fn write(&self, changes: &mut Changes, settings: &Settings) -> Result<()>;
    /// Whether it is running the program that is installed now.
    fn is_current(&self, settings: &Settings) -> bool;
    fn restart(&mut self, settings: &Settings) -> Result<()>;
    /// Since `restart`.
    fn has_ended(&mut self) -> bool;
    fn stop(&mut self, settings: &Settings) -> Result<()>;
    fn log(&self, settings: &Settings) -> String;

    /// The link of a program whose file has been replaced ends in "(deleted)".
    fn is_run_by(&self, process: &str) -> bool {
        let running = std::fs::read_link(format!("/proc/{}/exe", process.trim()));
        running.is_ok_and(|path| Some(path) == self.program().canonicalize().ok())
    }
}
