//! Sockets that are read late, and say by how much.

use std::os::fd::AsFd;
use std::time::{Duration, SystemTime};

use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::time::TimeSpec;

/// Has the kernel stamp arrivals, and keep up to `room` bytes of them.
pub fn keep_stamped(socket: &impl AsFd, room: usize) -> nix::Result<()> {
    // Only root may go beyond the system's limit.
    setsockopt(socket, sockopt::RcvBufForce, &room)
        .or_else(|_| setsockopt(socket, sockopt::RcvBuf, &room))?;
    setsockopt(socket, sockopt::ReceiveTimestampns, &true)
}

pub fn age(stamp: TimeSpec) -> Duration {
    (SystemTime::UNIX_EPOCH + stamp.into()).elapsed().unwrap_or_default()
}
