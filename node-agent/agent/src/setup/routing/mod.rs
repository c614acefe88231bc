//! A trial's routing daemon: babeld, or the user's own.

mod babeld;

use std::process::ChildStdout;

use anyhow::{Context, Result, bail};

use crate::host::{self, Interfaces, Journal};
use crate::sandbox::{Running, Sandbox};
use crate::wire::Plan;
use babeld::Babeld;

/// Ended when dropped.
pub enum Daemon {
    Babeld(Babeld),
    Own(Running),
}

impl Daemon {
    /// `None` with static routes. It ends with the calling thread.
    pub fn start(
        plan: &Plan,
        journal: &Journal,
        interfaces: &Interfaces,
        sandbox: Option<&Sandbox>,
    ) -> Result<Option<Self>> {
        let network = &plan.network;
        let Some(settings) = &network.babel else { return Ok(None) };
        host::prepare_routing(journal, interfaces, network.address)?;
        Ok(Some(match plan.programs.as_ref().and_then(|own| own.routing.as_ref()) {
            Some(program) => Self::Own(
                sandbox.context("the plan has no place for programs")?.start_routing(program)?,
            ),
            None => Self::Babeld(Babeld::start(journal, interfaces, network.address, settings)?),
        }))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Babeld(_) => "babeld",
            Self::Own(running) => &running.name,
        }
    }

    /// Readable once it has ended.
    pub fn end(&mut self) -> &ChildStdout {
        match self {
            Self::Babeld(babeld) => &babeld.0.stdout,
            Self::Own(running) => running.output(),
        }
    }

    /// Always fails.
    pub fn explain_end(&mut self) -> Result<()> {
        match self {
            Self::Babeld(babeld) => babeld.explain_end(),
            Self::Own(running) => {
                running.finish()?;
                bail!("{} ended. A daemon must stay in the foreground", running.name)
            }
        }
    }
}
