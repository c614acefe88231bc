//! Sockets that are read late, and say by how much, and what they had no room for.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::time::TimeSpec;

const SOL_PACKET: libc::c_int = 263;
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

#[allow(unsafe_code)]
pub fn packet_option<T>(
    socket: &OwnedFd,
    name: libc::c_int,
    value: &mut T,
    set: bool,
) -> Result<()> {
    let (fd, mut length) = (socket.as_raw_fd(), size_of::<T>() as libc::socklen_t);
    let value = std::ptr::from_mut(value).cast();
    // SAFETY: the pointer is valid for `length` bytes, and callers pass plain integers.
    let status = unsafe {
        if set {
            libc::setsockopt(fd, SOL_PACKET, name, value, length)
        } else {
            libc::getsockopt(fd, SOL_PACKET, name, value, &mut length)
        }
    };
    Ok(Errno::result(status).map(drop)?)
}

/// By a packet socket, since the last call.
pub fn frames_dropped(socket: &OwnedFd) -> Result<u64> {
    const PACKET_STATISTICS: libc::c_int = 6;
    let mut received_and_dropped = [0u32; 2];
    packet_option(socket, PACKET_STATISTICS, &mut received_and_dropped, false)?;
    Ok(received_and_dropped[1].into())
}
