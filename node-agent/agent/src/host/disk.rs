//! Whether the disk of the state folder can take a trial's journal and results.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};

use crate::sys::{atomic_file, fault};

const LEAST_BYTES: f64 = (1 << 20) as f64;
const LEAST_FILES: f64 = 8.0;
const PROBE_BYTES: usize = 32 << 10;

pub struct StateDisk {
    folder: PathBuf,
    is_failing: bool,
}

impl StateDisk {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), is_failing: false }
    }

    /// With its remedy.
    pub fn problem(&mut self) -> Option<String> {
        let folder = self.folder.display();
        let full = || format!("the disk of {folder} is full. Free some space there");
        let broken = |why: &str| {
            format!("it cannot write in {folder}: {why}. Check that folder and its disk")
        };
        let disk = match statvfs(&self.folder) {
            Ok(disk) => disk,
            Err(error) => return Some(broken(error.desc())),
        };
        // The width of these counts differs between systems. A disk that has none says 0.
        let bytes = |blocks| blocks as f64 * disk.fragment_size() as f64;
        let lacks_bytes =
            bytes(disk.blocks_available()) < LEAST_BYTES.min(bytes(disk.blocks()) / 8.0);
        let lacks_files = (disk.files_available() as f64) < LEAST_FILES.min(disk.files() as f64);
        if disk.flags().contains(FsFlags::ST_RDONLY) {
            return Some(broken("the disk is read-only"));
        }
        if lacks_bytes || lacks_files {
            return Some(full());
        }
        // A quota shows only in a write. Writes wear an SD card, so they wait for a failure.
        if !(atomic_file::take_failure() || self.is_failing) {
            return None;
        }
        let probe = self.folder.join("probe");
        let error = atomic_file::write(&probe, &[0; PROBE_BYTES]).err();
        let _ = fs::remove_file(probe);
        self.is_failing = error.is_some();
        error.map(|error| match fault::behind(&error).as_deref() {
            Some(fault::FULL_DISK) => full(),
            _ => broken(&format!("{error:#}")),
        })
    }
}
