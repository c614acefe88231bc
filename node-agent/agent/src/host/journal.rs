//! The undo journal. A change is written here before it is made, so that it can be undone at the
//! end of a trial, when the lease lapses, or at the next start after a crash.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};
use serde::{Deserialize, Serialize};

use super::{InterfaceName, babel, filter, network};
use crate::radio;
use crate::sandbox;
use crate::sys::atomic_file;

/// Undoing is harmless if the change was never made, or was undone already.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "undo", rename_all = "snake_case")]
pub enum Undo {
    Sysctl { path: PathBuf, value: String },
    Filter,
    Addressing { interface: InterfaceName, address: Ipv4Addr },
    Babel { interface: InterfaceName, address: Ipv4Addr },
    Radio(radio::Change),
    Programs { folder: PathBuf },
}

impl Undo {
    fn perform(&self) -> Result<()> {
        match self {
            Self::Sysctl { path, .. } if !path.exists() => Ok(()),
            Self::Sysctl { path, value } => network::write_sysctl(path, value),
            Self::Filter => filter::remove(),
            Self::Addressing { interface, address } => network::remove(interface, *address),
            Self::Babel { interface, address } => babel::remove(interface, *address),
            Self::Radio(change) => change.undo(),
            Self::Programs { folder } => {
                sandbox::remove_folder(folder);
                Ok(())
            }
        }
    }
}

#[derive(Clone)]
pub struct Journal {
    path: PathBuf,
}

impl Journal {
    pub fn of_trial(folder: &Path) -> Self {
        Self { path: folder.join("journal.json") }
    }

    /// Radios are slow to set up, so they may be kept from one trial to the next.
    pub fn of_radios(folder: &Path) -> Self {
        Self { path: folder.join("radio-journal.json") }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    pub fn record(&self, more: impl IntoIterator<Item = Undo>) -> Result<()> {
        // Made now: on a disk that has filled up since, restoring could not make it.
        let _turn = self.lock()?;
        let mut entries = self.entries()?;
        entries.extend(more);
        atomic_file::write(&self.path, &serde_json::to_vec(&entries)?)
    }

    /// Undoes all it can, newest first. What fails stays in the journal for the next attempt.
    pub fn restore(&self) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let _turn = self.lock()?;
        let mut entries = self.entries()?;
        let mut outcome = Ok(());
        for index in (0..entries.len()).rev() {
            match entries[index].perform() {
                Ok(()) => drop(entries.remove(index)),
                Err(error) => outcome = Err(error.context("cannot restore this node")),
            }
        }
        if !entries.is_empty() {
            atomic_file::write(&self.path, &serde_json::to_vec(&entries)?)?;
        } else if self.path.exists() {
            fs::remove_file(&self.path)?;
        }
        outcome
    }

    /// The watchdog and a restarted agent may both be at it.
    fn lock(&self) -> Result<Flock<fs::File>> {
        let path = self.path.with_extension("lock");
        let file =
            fs::File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Flock::lock(file, FlockArg::LockExclusive).map_err(|(_, error)| error)?)
    }

    fn entries(&self) -> Result<Vec<Undo>> {
        let Some(bytes) = atomic_file::read_if_present(&self.path)? else { return Ok(Vec::new()) };
        serde_json::from_slice(&bytes)
            .with_context(|| format!("{} is damaged", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_value_wins_and_a_failure_stays_for_later() {
        let folder = tempfile::tempdir().unwrap();
        let setting = folder.path().join("setting");
        fs::write(&setting, "changed twice").unwrap();
        let undo =
            |path: &Path, value: &str| Undo::Sysctl { path: path.into(), value: value.into() };
        let journal = Journal::of_trial(folder.path());
        journal.record([undo(&setting, "original")]).unwrap();
        // A folder cannot be written to.
        journal.record([undo(folder.path(), "x"), undo(&setting, "changed once")]).unwrap();

        assert!(journal.restore().is_err());
        assert_eq!(fs::read_to_string(&setting).unwrap(), "original");
        assert_eq!(journal.entries().unwrap().len(), 1);
    }
}
