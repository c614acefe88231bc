//! Signed batches on disk, kept until the controller has stored them.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use crate::sys::atomic_file;
use crate::wire::Signed;

const WAITING: &str = "batch";
const REFUSED: &str = "refused";

pub struct Spool {
    folder: PathBuf,
    /// Those that the disk did not take, and all that came after them.
    in_memory: Mutex<VecDeque<Signed>>,
}

pub struct Spooled {
    /// `None` if it is in memory.
    path: Option<PathBuf>,
    pub batch: Signed,
}

impl Spool {
    pub fn open(folder: &Path) -> Result<Self> {
        atomic_file::create_folder(folder)?;
        Ok(Self { folder: folder.to_owned(), in_memory: Mutex::default() })
    }

    /// After an error, the batch waits in memory, so that the controller still hears of it.
    pub fn push(&self, batch: &Signed) -> Result<()> {
        if let Some(mut waiting) = Some(self.in_memory()).filter(|waiting| !waiting.is_empty()) {
            waiting.push_back(batch.clone());
            return Ok(());
        }
        self.write(batch).inspect_err(|_| self.in_memory().push_back(batch.clone()))
    }

    /// Takes the batch out of the queue. A refused one stays on disk for a person to look at.
    pub fn settle(&self, spooled: Spooled, refusal: Option<&str>) -> Result<()> {
        match (spooled.path, refusal) {
            (Some(path), Some(reason)) => set_aside(&path, reason),
            (Some(path), None) => Ok(fs::remove_file(path)?),
            (None, _) => {
                refusal.inspect(|reason| tracing::warn!("a batch was refused: {reason}"));
                self.in_memory().pop_front();
                Ok(())
            }
        }
    }

    fn in_memory(&self) -> MutexGuard<'_, VecDeque<Signed>> {
        self.in_memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, batch: &Signed) -> Result<()> {
        let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse::<u64>().ok();
        let next = self.files()?.iter().filter_map(number).max().map_or(0, |last| last + 1);
        let path = self.folder.join(format!("{next:020}.{WAITING}"));
        atomic_file::write_for_trial(&path, &serde_json::to_vec(batch)?)
    }

    pub fn oldest(&self) -> Result<Option<Spooled>> {
        for path in self.files()? {
            if path.extension().is_none_or(|extension| extension != WAITING) {
                continue;
            }
            match fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
                Ok(batch) => return Ok(Some(Spooled { path: Some(path), batch })),
                Err(error) => set_aside(&path, &error.to_string())?,
            }
        }
        Ok(self.in_memory().front().map(|batch| Spooled { path: None, batch: batch.clone() }))
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }
}

fn set_aside(path: &Path, reason: &str) -> Result<()> {
    let kept = path.with_extension(REFUSED);
    tracing::warn!("keeping {}, which cannot be uploaded: {reason}", kept.display());
    Ok(fs::rename(path, kept)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Bytes;

    fn batch(payload: &str) -> Signed {
        Signed { payload: payload.to_owned(), signature: Bytes(vec![1]) }
    }

    #[test]
    fn batches_come_back_in_order_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        for number in 0..12 {
            Spool::open(folder.path()).unwrap().push(&batch(&number.to_string())).unwrap();
        }
        let spool = Spool::open(folder.path()).unwrap();
        for number in 0..12 {
            let spooled = spool.oldest().unwrap().unwrap();
            assert_eq!(spooled.batch.payload, number.to_string());
            spool.settle(spooled, None).unwrap();
        }
        assert!(spool.files().unwrap().is_empty());
    }

    #[test]
    fn refused_and_damaged_batches_are_kept_and_block_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::open(folder.path()).unwrap();
        spool.push(&batch("refused")).unwrap();
        spool.settle(spool.oldest().unwrap().unwrap(), Some("no such run")).unwrap();
        spool.push(&batch("damaged")).unwrap();
        fs::write(spool.oldest().unwrap().unwrap().path.unwrap(), "{").unwrap();
        spool.push(&batch("good")).unwrap();

        assert_eq!(spool.oldest().unwrap().unwrap().batch.payload, "good");
        assert_eq!(spool.files().unwrap().len(), 3);
    }
}
