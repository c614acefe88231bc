//! Signed batches on disk, kept until the controller has stored them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::sys::atomic_file;
use crate::wire::Signed;

const WAITING: &str = "batch";
const REFUSED: &str = "refused";

pub struct Spool {
    folder: PathBuf,
}

pub struct Spooled {
    path: PathBuf,
    pub batch: Signed,
}

impl Spool {
    pub fn open(folder: &Path) -> Result<Self> {
        atomic_file::create_folder(folder)?;
        Ok(Self { folder: folder.to_owned() })
    }

    pub fn push(&self, batch: &Signed) -> Result<()> {
        let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse::<u64>().ok();
        let next = self.files()?.iter().filter_map(number).max().map_or(0, |last| last + 1);
        let path = self.folder.join(format!("{next:020}.{WAITING}"));
        atomic_file::write(&path, &serde_json::to_vec(batch)?)
    }

    pub fn oldest(&self) -> Result<Option<Spooled>> {
        for path in self.files()? {
            if path.extension().is_none_or(|extension| extension != WAITING) {
                continue;
            }
            match serde_json::from_slice(&fs::read(&path)?) {
                Ok(batch) => return Ok(Some(Spooled { path, batch })),
                Err(error) => set_aside(&path, &error.to_string())?,
            }
        }
        Ok(None)
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }
}

impl Spooled {
    /// Takes the batch out of the queue. A refused one stays on disk for a person to look at.
    pub fn settle(self, refusal: Option<&str>) -> Result<()> {
        match refusal {
            Some(reason) => set_aside(&self.path, reason),
            None => Ok(fs::remove_file(self.path)?),
        }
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
            spooled.settle(None).unwrap();
        }
        assert!(spool.files().unwrap().is_empty());
    }

    #[test]
    fn refused_and_damaged_batches_are_kept_and_block_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::open(folder.path()).unwrap();
        spool.push(&batch("refused")).unwrap();
        spool.oldest().unwrap().unwrap().settle(Some("no such run")).unwrap();
        spool.push(&batch("damaged")).unwrap();
        fs::write(spool.oldest().unwrap().unwrap().path, "{").unwrap();
        spool.push(&batch("good")).unwrap();

        assert_eq!(spool.oldest().unwrap().unwrap().batch.payload, "good");
        assert_eq!(spool.files().unwrap().len(), 3);
    }
}
