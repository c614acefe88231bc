//! Every node sends a set number of full-size probes, and counts those of each other node.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::prove_links::Probes;
use super::{PreparedTask, TaskContext, TaskOutput};
use crate::sys::cancel::readable;

/// For the probes of nodes that began a little later.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    port: u16,
    count: u32,
    interval_ms: u32,
    /// Nodes take turns, so that what is lost is not lost to each other.
    offset_ms: u32,
    /// How long a probe may be under way.
    #[serde(default)]
    delay_ms: u32,
}

pub struct Survey(Task, Probes);

#[derive(Serialize)]
struct Facts {
    heard: BTreeMap<Ipv4Addr, u64>,
}

impl Task {
    pub fn prepare(&self, context: &TaskContext) -> Result<Survey> {
        Ok(Survey(self.clone(), Probes::open(context, self.port)?))
    }
}

impl Survey {
    fn listen(&mut self, context: &TaskContext, until: Instant) -> Result<()> {
        while Instant::now() < until {
            context.wait(Some(readable(&self.1.broadcaster)), Some(until))?;
            self.1.drain()?;
        }
        Ok(())
    }
}

impl PreparedTask for Survey {
    fn run(&mut self, context: &TaskContext) -> Result<()> {
        let start = Instant::now() + Duration::from_millis(self.0.offset_ms.into());
        for number in 0..self.0.count {
            self.listen(
                context,
                start + Duration::from_millis(self.0.interval_ms.into()) * number,
            )?;
            self.1.send();
        }
        // The other nodes have their last turns within one interval.
        let others = self.0.interval_ms.saturating_sub(self.0.offset_ms);
        let rest = Duration::from_millis(u64::from(others) + u64::from(self.0.delay_ms));
        self.listen(context, Instant::now() + rest + LINGER)
    }

    fn finish(mut self: Box<Self>, _: &TaskContext, output: &mut TaskOutput) -> Result<()> {
        self.1.drain()?;
        output.report(Facts { heard: self.1.heard })
    }
}
