//! Files of sysfs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use crate::host::inventory::content as text;

/// In the order of their names. Empty if the folder is missing or closed.
pub fn entries(folder: PathBuf) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn number(folder: &Path, name: &str) -> Result<f64> {
    let path = folder.join(name);
    let read = || anyhow::Ok(std::fs::read_to_string(&path)?.trim().parse::<i64>()? as f64);
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn says(folder: &Path, name: &str, value: &str) -> bool {
    text(folder.join(name)).is_some_and(|found| found == value)
}
