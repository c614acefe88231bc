//! Work in another network namespace.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use nix::sched::{CloneFlags, setns};

/// Sockets and processes that `work` makes belong to `namespace`, or to the agent's own if `None`.
pub fn within<T: Send>(
    namespace: Option<&Path>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let Some(path) = namespace else { return work() };
    let visit = || {
        let enter = || anyhow::Ok(setns(File::open(path)?, CloneFlags::CLONE_NEWNET)?);
        enter().with_context(|| format!("cannot enter the namespace {}", path.display()))?;
        work()
    };
    let ended = std::thread::scope(|scope| scope.spawn(visit).join());
    ended.unwrap_or_else(|_| Err(anyhow!("a thread of the agent panicked")))
}
