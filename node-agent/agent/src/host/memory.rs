//! glibc would keep what a trial's queues took for as long as the agent lives.
#![allow(unsafe_code)]

/// Left to itself, glibc raises this threshold whenever a large buffer is freed.
pub fn keep_little() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks what it changes.
    unsafe {
        nix::libc::mallopt(nix::libc::M_TRIM_THRESHOLD, 128 << 10);
    }
}

pub fn give_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: likewise.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
