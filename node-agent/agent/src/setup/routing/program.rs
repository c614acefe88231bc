//! A user's own daemon, which runs in the sandbox and may set routes.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result, bail};

use super::{DaemonHost, DaemonKind, RoutingDaemon};
use crate::host;
use crate::host::checks::check;
use crate::sandbox::Running;
use crate::wire::{Ability, DaemonSettings};

pub const ABILITY: Ability = Ability("routing");

pub(super) const KIND: DaemonKind = DaemonKind {
    name: "program",
    starts_muted: false,
    check: |allowed| check(ABILITY, allowed.clone()),
    start,
};

fn start(host: &DaemonHost, _: &DaemonSettings) -> Result<Box<dyn RoutingDaemon>> {
    let program = host.plan.programs.as_ref().and_then(|programs| programs.routing.as_ref());
    let (sandbox, program) = host.sandbox.zip(program).context("the plan names no program")?;
    host::allow_any_tables(host.journal, &host.plan.network)?;
    Ok(Box::new(sandbox.start_routing(program)?))
}

impl RoutingDaemon for Running {
    fn name(&self) -> &str {
        &self.name
    }

    fn end(&mut self) -> BorrowedFd<'_> {
        (*self.output()).as_fd()
    }

    fn explain_end(&mut self) -> Result<()> {
        self.finish()?;
        bail!("{} ended. A daemon must stay in the foreground", self.name)
    }
}
