//! The undo journal. A change is written here before it is made, so that it can be undone at the
//! end of a trial, when the lease lapses, or at the next start after a crash.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::sys::atomic_file;

/// An entry of a journal. Each module that changes the node has its own type of entry.
pub trait Undo: Serialize + DeserializeOwned {
    /// It is harmless if the change was never made, or was undone already.
    fn undo(&self) -> Result<()>;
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

    pub fn record(&self, more: impl IntoIterator<Item = impl Undo>) -> Result<()> {
        // Made now: on a disk that has filled up since, restoring could not make it.
        let _turn = self.lock()?;
        let mut entries: Vec<Value> = self.entries()?;
        for entry in more {
            entries.push(serde_json::to_value(entry)?);
        }
        atomic_file::write(&self.path, &serde_json::to_vec(&entries)?)
    }

    /// Undoes all it can, newest first. What fails stays in the journal for the next attempt.
    /// `Entry` must cover every type of entry that was recorded.
    pub fn restore<Entry: Undo>(&self) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let _turn = self.lock()?;
        let mut entries: Vec<Entry> = self.entries()?;
        let mut outcome = Ok(());
        for index in (0..entries.len()).rev() {
            match entries[index].undo() {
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

    fn entries<Entry: DeserializeOwned>(&self) -> Result<Vec<Entry>> {
        let Some(bytes) = atomic_file::read_if_present(&self.path)? else { return Ok(Vec::new()) };
        serde_json::from_slice(&bytes)
            .with_context(|| format!("{} is damaged", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::NetworkChange;

    #[test]
    fn the_oldest_value_wins_and_a_failure_stays_for_later() {
        let folder = tempfile::tempdir().unwrap();
        let setting = folder.path().join("setting");
        fs::write(&setting, "changed twice").unwrap();
        let undo = |path: &Path, value: &str| NetworkChange::Sysctl {
            path: path.into(),
            value: value.into(),
        };
        let journal = Journal::of_trial(folder.path());
        journal.record([undo(&setting, "original")]).unwrap();
        // A folder cannot be written to.
        journal.record([undo(folder.path(), "x"), undo(&setting, "changed once")]).unwrap();

        assert!(journal.restore::<NetworkChange>().is_err());
        assert_eq!(fs::read_to_string(&setting).unwrap(), "original");
        assert_eq!(journal.entries::<NetworkChange>().unwrap().len(), 1);
    }
}
