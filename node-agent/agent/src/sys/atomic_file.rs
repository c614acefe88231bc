//! Files that are whole or absent, whenever the power fails.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};

use crate::sys::fault;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static IS_VIRTUAL: AtomicBool = AtomicBool::new(false);

/// Whether any write has failed since the last call.
pub fn take_failure() -> bool {
    HAS_FAILED.swap(false, Relaxed)
}

pub fn create_folder(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// Replaces `path` with a file that only its owner can read.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes, File::sync_all)
}

/// For a journal or a batch. A power cut ends a virtual node's namespace, its controller and so
/// its trial, and these files are then of no use. So a virtual node does not wait for the disk.
pub fn write_for_trial(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes, if IS_VIRTUAL.load(Relaxed) { |_| Ok(()) } else { File::sync_all })
}

pub fn set_virtual(is_virtual: bool) {
    IS_VIRTUAL.store(is_virtual, Relaxed);
}

fn replace(path: &Path, bytes: &[u8], sync: fn(&File) -> std::io::Result<()>) -> Result<()> {
    let partial = path.with_extension("partial");
    let attempt = || {
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&partial)?;
        file.write_all(bytes)?;
        sync(&file)?;
        fs::rename(&partial, path)?;
        sync(&File::open(path.with_file_name("."))?)
    };
    attempt()
        .inspect_err(|_| {
            HAS_FAILED.store(true, Relaxed);
            let _ = fs::remove_file(&partial);
        })
        .with_context(|| format!("cannot write {}", path.display()))
        .map_err(fault::of_disk)
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}
