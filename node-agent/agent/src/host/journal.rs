//! The undo journal. A change is written here before it is made, so that it can be undone at the
//! end of a trial, when the lease lapses, or at the next start after a crash.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use nix::fcntl::{Flock, FlockArg};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::host::changes;
use crate::host::inventory::this_boot;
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
    /// Undoes what can be found without the entries, if anything can.
    sweep: Option<fn() -> Result<()>>,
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
        Self {
            path: folder.join("journal.json"),
            sweep: Some(changes::sweep),
            left: Arc::default(),
        }
    }

    /// Radios are slow to set up, so they may be kept from one trial to the next.
    pub fn of_radios(folder: &Path) -> Self {
        Self { path: folder.join("radio-journal.json"), sweep: None, left: Arc::default() }
    }

    /// For what a standing network keeps from one trial to the next.
    pub fn of_lease(folder: &Path) -> Self {
        Self { path: folder.join("lease-journal.json"), sweep: None, left: Arc::default() }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    pub fn record(&self, more: impl IntoIterator<Item = impl Undo>) -> Result<()> {
        // Made now: on a disk that has filled up since, restoring could not make it.
        let turn = self.lock()?;
        let damaged = || fault::mark(anyhow!(self.damage()), "had a damaged journal");
        let mut entries: Vec<Value> = self.entries()?.ok_or_else(damaged)?;
        // Without it, a damaged journal only counts as one from before a reboot.
        let _ = turn.write_all_at(this_boot().unwrap_or_default().as_bytes(), 0);
        for entry in more {
            entries.push(serde_json::to_value(entry)?);
        }
        atomic_file::write_for_trial(&self.path, &serde_json::to_vec(&entries)?)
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

    /// For a frozen agent, which may hold the lock, and may yet make a change that is listed.
    pub fn restore_and_keep<Entry: Undo>(&self) -> Result<()> {
        let file = File::open(self.lock_path()).ok();
        let _turn = file.map(|file| Flock::lock(file, FlockArg::LockExclusiveNonblock));
        let entries: Vec<Entry> = self.entries()?.with_context(|| self.damage())?;
        entries.iter().rev().map(Undo::undo).reduce(Result::and).unwrap_or(Ok(()))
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
        let turn = self.lock()?;
        let Some(mut entries) = self.entries::<Entry>()? else {
            *incomplete = self.set_aside(&turn)?;
            return Ok(turn.set_len(0)?);
        };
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
            atomic_file::write_for_trial(&self.path, &serde_json::to_vec(&entries)?)?;
        } else if self.path.exists() {
            fs::remove_file(&self.path)?;
            turn.set_len(0)?;
        }
        outcome
    }

    /// Of a damaged journal. A reboot has undone its changes. Without one, it says what is left.
    fn set_aside(&self, mut lock: &File) -> Result<Option<anyhow::Error>> {
        let (mut boot, kept) = (Vec::new(), self.path.with_extension("damaged"));
        lock.read_to_end(&mut boot)?;
        let is_in_force = this_boot().is_some_and(|now| now.as_bytes() == boot);
        match self.sweep.map(|sweep| sweep()) {
            None if is_in_force => bail!("{}, so its radios cannot be given back", self.damage()),
            Some(swept) if is_in_force => swept.with_context(|| self.damage())?,
            _ => {}
        }
        fs::rename(&self.path, &kept)?;
        tracing::warn!("{}; it is kept as {}", self.damage(), kept.display());
        let left = format!("{}, so its sysctls stay changed until a reboot", self.damage());
        Ok(is_in_force.then(|| anyhow!(Incomplete(left))))
    }

    fn damage(&self) -> String {
        format!("{} is damaged", self.path.display())
    }

    /// While the journal has entries, this file holds the id of the boot that they belong to.
    fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }

    /// The watchdog and a restarted agent may both be at it.
    fn lock(&self) -> Result<Flock<File>> {
        let path = self.lock_path();
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .with_context(|| format!("cannot write {}", path.display()))
            .map_err(fault::of_disk)?;
        Ok(Flock::lock(file, FlockArg::LockExclusive).map_err(|(_, error)| error)?)
    }

    /// `None` if the file is damaged.
    fn entries<Entry: DeserializeOwned>(&self) -> Result<Option<Vec<Entry>>> {
        let bytes = atomic_file::read_if_present(&self.path)?;
        Ok(bytes.map_or(Some(Vec::new()), |bytes| serde_json::from_slice(&bytes).ok()))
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
        assert_eq!(journal.entries::<NetworkChange>().unwrap().unwrap().len(), 1);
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
        assert!(journal.entries::<Lost>().unwrap().unwrap().is_empty());
    }

    #[test]
    fn a_damaged_radio_journal_blocks_the_node_only_until_it_has_rebooted() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::of_radios(folder.path());
        journal.record([NetworkChange::Filter]).unwrap();
        fs::write(&journal.path, "[{").unwrap();
        let error = journal.record([NetworkChange::Filter]).unwrap_err();
        assert_eq!(fault::behind(&error).unwrap(), "had a damaged journal");
        assert!(journal.restore::<NetworkChange>().is_err());
        assert!(
            journal.pending().unwrap().contains("radio-journal.json is damaged, so its radios")
        );

        fs::write(journal.lock_path(), "an earlier boot").unwrap();
        journal.restore::<NetworkChange>().unwrap();
        assert_eq!((journal.pending(), journal.unrestored()), (None, None));
        assert_eq!(fs::read(folder.path().join("radio-journal.damaged")).unwrap(), b"[{");
    }
}
