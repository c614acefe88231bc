//! The programs' folder. Only a confined process touches it, since a program may leave links there.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};

use super::OUTPUT;
use crate::wire::{Bytes, Files};

const MOST_FILES: usize = 100;
const MOST_BYTES: u64 = 16 << 20;
const DEEPEST: usize = 8;

/// Fails if it is there: it may be another user's.
pub fn create(folder: &Path) -> Result<()> {
    DirBuilder::new().mode(0o700).create(folder).with_context(|| folder.display().to_string())
}

pub fn unpack(folder: &Path, files: &Files) -> Result<()> {
    fs::create_dir(folder.join(OUTPUT))?;
    for (name, content) in files {
        let stays_inside = Path::new(name).components().all(|c| matches!(c, Component::Normal(_)));
        ensure!(stays_inside, "{name} leads out of the folder");
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(&path, &content.0).with_context(|| format!("cannot write {name}"))?;
        fs::set_permissions(&path, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

pub fn collect(folder: &Path) -> Result<Files> {
    let (mut files, mut room, mut pending) =
        (Files::new(), MOST_BYTES, vec![(OUTPUT.to_owned(), folder.join(OUTPUT))]);
    while let Some((parent, path)) = pending.pop() {
        ensure!(parent.matches('/').count() < DEEPEST, "{OUTPUT} is over {DEEPEST} folders deep");
        for entry in fs::read_dir(path).with_context(|| parent.clone())? {
            let entry = entry?;
            let name = format!("{parent}/{}", text_of(entry.file_name().as_encoded_bytes()));
            if entry.file_type()?.is_dir() {
                pending.push((name, entry.path()));
                continue;
            }
            ensure!(entry.file_type()?.is_file(), "{name} is not a plain file");
            ensure!(files.len() < MOST_FILES, "{OUTPUT} has more than {MOST_FILES} files");
            let mut content = Vec::new();
            let file = File::open(entry.path()).with_context(|| name.clone())?;
            let left = room.checked_sub(file.take(room + 1).read_to_end(&mut content)? as u64);
            room = left.with_context(|| format!("{OUTPUT} holds over {} MiB", MOST_BYTES >> 20))?;
            let is_new = files.insert(name.clone(), Bytes(content)).is_none();
            ensure!(is_new, "two files would both be kept as {name}. Rename one");
        }
    }
    Ok(files)
}

/// Bytes that are not UTF-8 become %XX, so that two such names stay apart.
fn text_of(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

pub fn remove(folder: &Path) -> Result<()> {
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::set_permissions(&path, Permissions::from_mode(0o700))?;
            pending.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        }
    }
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
