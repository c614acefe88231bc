//! Sockets that are read late, and say by how much.

use std::os::fd::AsFd;
use std::time::{Duration, SystemTime};

use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::time::TimeSpec;

const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Has the kernel stamp arrivals, and keep up to `room` bytes of them.
pub fn keep_stamped(socket: &impl AsFd, room: usize) -> nix::Result<()> {
    // Only root may go beyond the system's limit.
    setsockopt(socket, sockopt::RcvBufForce, &room)
        .or_else(|_| setsockopt(socket, sockopt::RcvBuf, &room))?;
    setsockopt(socket, sockopt::ReceiveTimestampns, &true)
}

/// Zero if the clock has plainly been set since.
pub fn age(stamp: TimeSpec) -> Duration {
    let age = (SystemTime::UNIX_EPOCH + stamp.into()).elapsed();
    age.ok().filter(|age| *age < LONGEST_WAIT).unwrap_or_default()
}
