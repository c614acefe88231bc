//! Errors that the node caused, and neither the network nor a user's program.

use std::fmt;
use std::io::{self, ErrorKind};

use nix::libc::EIO;

pub const FULL_DISK: &str = "had a full disk";

/// It reads as the error that it stands for.
#[derive(Debug)]
pub struct Fault {
    /// Goes on from the node's name.
    what: String,
    error: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.error)
    }
}

impl std::error::Error for Fault {}

pub fn mark(error: anyhow::Error, what: impl Into<String>) -> anyhow::Error {
    Fault { what: what.into(), error: format!("{error:#}") }.into()
}

/// What happened to the node, if that is the cause of `error`.
pub fn behind(error: &anyhow::Error) -> Option<String> {
    error.chain().find_map(|cause| cause.downcast_ref::<Fault>()).map(|fault| fault.what.clone())
}

/// For an error of the state folder's disk.
pub fn of_disk(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<io::Error>() else { return error };
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => mark(error, FULL_DISK),
        kind if kind == ErrorKind::ReadOnlyFilesystem || cause.raw_os_error() == Some(EIO) => {
            mark(error, "could not write to its disk")
        }
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use anyhow::{Context, anyhow};

    use super::*;

    #[test]
    fn a_fault_survives_more_context_and_never_comes_from_the_text() {
        let full = std::fs::write("/dev/full", "x").context("cannot write").unwrap_err();
        let text = format!("{full:#}");
        let error = of_disk(full).context("cannot set up");
        assert_eq!(behind(&error).unwrap(), FULL_DISK);
        assert_eq!(format!("{error:#}"), format!("cannot set up: {text}"));
        assert_eq!(behind(&of_disk(anyhow!(text))), None);
    }
}
