//! The undo journal. A change is written here before it is made, so that it can be undone at the
//! end of a trial, when the lease lapses, or at the next start after a crash.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::sys::{atomic_file, fault};

/// An entry of a journal. Each module that changes the node has its own type of entry.
pub trait Undo: Serialize + DeserializeOwned {
    /// It is harmless if the change was never made, or was undone already.
    fn undo(&self) -> Result<()>;
}

/// The error of an undo that has done all it can. It is reported, but not tried again.
#[derive(Debug)]
pub struct Incomplete(pub String);

impl std::fmt::Display for Incomplete {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Clone)]
pub struct Journal {
    path: PathBuf,
    left: Arc<Mutex<Left>>,
}

/// By the last attempt to restore.
#[derive(Default)]
struct Left {
    problem: Option<String>,
    /// It is still in the journal.
    is_pending: bool,
}

impl Journal {
    pub fn of_trial(folder: &Path) -> Self {
        Self { path: folder.join("journal.json"), left: Arc::default() }
    }

    /// Radios are slow to set up, so they may be kept from one trial to the next.
    pub fn of_radios(folder: &Path) -> Self {
        Self { path: folder.join("radio-journal.json"), left: Arc::default() }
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
        if !self.path.exists() && self.pending().is_none() {
            return Ok(());
        }
        let mut incomplete = None;
        let outcome = self.undo_all::<Entry>(&mut incomplete);
        let left = outcome.as_ref().err().or(incomplete.as_ref()).map(|error| format!("{error:#}"));
        let mut known = self.left();
        if let Some(left) = left.as_ref().filter(|_| left != known.problem) {
            tracing::error!("{left}");
        }
        *known = Left { problem: left, is_pending: outcome.is_err() };
        outcome
    }

    /// What the last attempt to restore left changed.
    pub fn unrestored(&self) -> Option<String> {
        self.left().problem.clone()
    }

    /// Why the journal is not empty after the last attempt to restore, with the remedy.
    pub fn pending(&self) -> Option<String> {
        let left = self.left();
        let (problem, path) = (left.problem.as_ref().filter(|_| left.is_pending)?, &self.path);
        Some(format!(
            "{problem}. The agent keeps trying. Reboot the node, or put it right by hand and \
             remove {}",
            path.display()
        ))
    }

    fn left(&self) -> MutexGuard<'_, Left> {
        self.left.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn undo_all<Entry: Undo>(&self, incomplete: &mut Option<anyhow::Error>) -> Result<()> {
        let _turn = self.lock()?;
        let mut entries: Vec<Entry> = self.entries()?;
        let mut outcome = Ok(());
        for index in (0..entries.len()).rev() {
            match entries[index].undo() {
                Ok(()) => drop(entries.remove(index)),
                Err(error) if error.is::<Incomplete>() => {
                    entries.remove(index);
                    *incomplete = Some(error);
                }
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
        let file = fs::File::create(&path)
            .with_context(|| format!("cannot write {}", path.display()))
            .map_err(fault::of_disk)?;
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
        assert!(
            journal.unrestored().unwrap().starts_with("cannot restore this node: cannot write")
        );
    }

    #[test]
    fn what_cannot_be_mended_is_reported_once_and_blocks_nothing() {
        #[derive(Serialize, serde::Deserialize)]
        struct Lost;
        impl Undo for Lost {
            fn undo(&self) -> Result<()> {
                anyhow::bail!(Incomplete("a route is lost".into()))
            }
        }
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::of_radios(folder.path());
        journal.record([Lost]).unwrap();
        journal.restore::<Lost>().unwrap();
        assert_eq!(journal.unrestored().unwrap(), "a route is lost");
        assert!(journal.entries::<Lost>().unwrap().is_empty());
    }
}
