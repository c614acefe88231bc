//! Makes each change of an installation only if it is needed, and says so.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::host::process;
use crate::sys::atomic_file;

pub struct Changes {
    pub dry_run: bool,
    /// If so, a running agent must start again.
    pub any: bool,
}

impl Changes {
    /// Ansible's role looks for the start of this line.
    pub fn make(&mut self, what: &str, change: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.dry_run {
            change().with_context(|| format!("cannot {what}"))?;
        }
        self.any = true;
        println!("{}: {what}", if self.dry_run { "to do" } else { "done" });
        Ok(())
    }

    pub fn run(&mut self, program: &str, words: &[&str]) -> Result<()> {
        let what = format!("run {program} {}", words.join(" "));
        self.make(&what, || process::run(program, words, "").map(drop))
    }

    /// Says whether the file was different.
    pub fn write(&mut self, path: &Path, content: &[u8], mode: u32) -> Result<bool> {
        let differs = !fs::read(path).is_ok_and(|present| present == content);
        if differs {
            self.make(&format!("write {}", path.display()), || {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                atomic_file::write(path, content)?;
                Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
            })?;
        }
        Ok(differs)
    }
}
