//! Sockets that do not block.

use std::io::{self, ErrorKind};

/// Turns "nothing to read now" into `None`.
pub fn unless_empty<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}
