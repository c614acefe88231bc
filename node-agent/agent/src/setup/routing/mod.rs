//! A trial's routing daemon: babeld, or the user's own.

use std::process::ChildStdout;

use anyhow::{Result, bail};

use crate::host::{self, Babeld};
use crate::sandbox::Running;
use crate::tasks::TaskContext;

/// Ended when dropped.
pub enum Daemon {
    Babeld(Babeld),
    Own(Running),
}

impl Daemon {
    /// `None` with static routes. It ends with the calling thread.
    pub fn start(context: &TaskContext) -> Result<Option<Self>> {
        let (network, journal) = (&context.plan.network, &context.node.journal);
        let (Some(settings), interfaces) = (&network.babel, &context.environment.interfaces) else {
            return Ok(None);
        };
        host::prepare_routing(journal, interfaces, network.address)?;
        Ok(Some(match context.plan.programs.as_ref().and_then(|own| own.routing.as_ref()) {
            Some(program) => Self::Own(context.sandbox()?.start_routing(program)?),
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
