//! Small files that a node cannot do without. Each has a copy, which mends it if it is damaged.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::atomic_file;

fn copy_of(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".copy");
    name.into()
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    atomic_file::write(path, bytes)?;
    atomic_file::write(&copy_of(path), bytes)
}

/// `None` if the file is missing: its owner has then removed it, so the copy does not count.
pub fn read<T>(path: &Path, parse: impl Fn(&[u8]) -> Option<T>) -> Result<Option<T>> {
    let first = atomic_file::read_if_present(path);
    if matches!(first, Ok(None)) {
        return Ok(None);
    }
    let copy = copy_of(path);
    let (second, why) = (std::fs::read(&copy).ok(), first.as_ref().err().map(|e| format!("{e:#}")));
    let found = [first.ok().flatten(), second];
    let mut good = found.iter().flatten().filter_map(|bytes| Some((parse(bytes)?, bytes)));
    let (value, bytes) =
        good.next().with_context(|| why.unwrap_or(format!("{} is damaged", path.display())))?;
    if found[0].as_ref() != Some(bytes) {
        tracing::warn!("{} is damaged; using its copy", path.display());
    }
    for (path, _) in [path, &copy].iter().zip(&found).filter(|(_, f)| f.as_ref() != Some(bytes)) {
        // The agent still starts on a disk that is full or read-only, and then reports that.
        if let Err(error) = atomic_file::write(path, bytes) {
            tracing::warn!("{error:#}");
        }
    }
    Ok(Some(value))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn either_file_mends_the_other_and_a_removed_one_stays_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("number");
        let number = || read(&path, |bytes| std::str::from_utf8(bytes).ok()?.parse::<u8>().ok());
        // As an earlier release left it.
        fs::write(&path, "7").unwrap();
        for damaged in [copy_of(&path), path.clone(), copy_of(&path), path.clone()] {
            assert_eq!(number().unwrap(), Some(7));
            fs::write(damaged, "").unwrap();
        }
        fs::write(copy_of(&path), "junk").unwrap();
        assert!(number().unwrap_err().to_string().ends_with("number is damaged"));

        write(&path, b"8").unwrap();
        fs::remove_file(&path).unwrap();
        assert_eq!(number().unwrap(), None);
    }
}
