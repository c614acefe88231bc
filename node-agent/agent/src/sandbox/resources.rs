//! What a program may take, so that a mistake in it fails its trial and spares the node.

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use nix::sys::sysinfo::sysinfo;

const LARGEST_FILE: u64 = 256 << 20;
/// The kernel also counts what is never touched, such as most of each thread's stack.
const LEAST_MEMORY: u64 = 1 << 30;
const MORE_PROCESSES: u64 = 2048;

pub fn limit() -> Result<()> {
    let machine = sysinfo()?;
    for (resource, most) in [
        (Resource::RLIMIT_CORE, 0),
        (Resource::RLIMIT_FSIZE, LARGEST_FILE),
        (Resource::RLIMIT_DATA, LEAST_MEMORY.max(machine.ram_total() / 2)),
        // It counts all threads of the program's user, also those of other virtual nodes.
        (Resource::RLIMIT_NPROC, u64::from(machine.process_count()) + MORE_PROCESSES),
    ] {
        let most = rlim_t::try_from(most).unwrap_or(rlim_t::MAX).min(getrlimit(resource)?.1);
        setrlimit(resource, most, most)?;
    }
    Ok(())
}

/// When memory runs out, the kernel then ends the program, and not the agent. Call it before the
/// change of user, which closes this file.
pub fn offer_to_oom_killer() {
    // A container may hide the file.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}
