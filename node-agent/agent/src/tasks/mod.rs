//! What a node can be told to do in one step of a trial.

mod echo;
mod http;
mod iperf;
mod prove_links;
mod prove_paths;
mod rtt;

use std::time::Instant;

use anyhow::{Result, bail};
use nix::poll::PollFd;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::host::{Filter, InterfaceName};
use crate::live::Gauges;
use crate::signal::{Signal, Wake};
use crate::wire::{Plan, Sample};

macro_rules! registry {
    ($($name:literal => $variant:ident($task:ty),)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "type")]
        pub enum AnyTask {
            $(#[serde(rename = $name)] $variant($task),)*
        }

        impl AnyTask {
            /// Opens whatever must be listening before any node begins.
            pub fn prepare(&self, scene: &Scene) -> Result<Box<dyn Activity>> {
                match self {
                    $(Self::$variant(task) => Ok(Box::new(task.prepare(scene)?)),)*
                }
            }
        }
    };
}

registry! {
    "prove_links" => ProveLinks(prove_links::Task),
    "prove_paths" => ProvePaths(prove_paths::Task),
    "rtt" => Rtt(rtt::Task),
    "iperf" => Iperf(iperf::Task),
    "http" => Http(http::Task),
}

/// A prepared task. Dropping it ends whatever it started.
pub trait Activity {
    /// Called once all nodes are prepared.
    fn run(&mut self, scene: &Scene) -> Result<()>;
    /// Called once all nodes have run, also after an error.
    fn finish(self: Box<Self>, scene: &Scene, findings: &mut Findings) -> Result<()>;
}

#[derive(Default)]
pub struct Findings {
    pub facts: Map<String, Value>,
    pub samples: Vec<Sample>,
}

impl Findings {
    pub fn note(&mut self, name: &str, fact: impl Serialize) -> Result<()> {
        self.facts.insert(name.to_owned(), serde_json::to_value(fact)?);
        Ok(())
    }
}

/// Which end of a flow a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Client,
    Server,
}

/// What a task may know and use.
pub struct Scene<'a> {
    pub plan: &'a Plan,
    pub step: u16,
    pub interface: &'a InterfaceName,
    pub filter: &'a Filter,
    /// The MTU that applications have, after the protocol took its share.
    pub mtu: u16,
    pub gauges: &'a Gauges,
    pub halt: &'a Signal,
    pub deadline: Instant,
}

impl Scene<'_> {
    /// This node's address for the trial's traffic.
    pub fn address(&self) -> std::net::Ipv4Addr {
        self.plan.path.as_ref().map_or(self.plan.network.address, |path| path.address)
    }

    /// Tells this step's probes from stragglers.
    pub fn tag(&self) -> u32 {
        self.plan.tag.wrapping_add(self.step.into())
    }

    /// Says whether `watched` became ready before `until`. Fails at the step's deadline, and when
    /// the lease ends.
    pub fn wait(&self, watched: Option<PollFd>, until: Option<Instant>) -> Result<bool> {
        let until = until.map_or(self.deadline, |until| until.min(self.deadline));
        match self.halt.wait(watched, Some(until))? {
            Wake::Raised => bail!("stopped before the end"),
            _ if Instant::now() >= self.deadline => bail!("it did not finish in time"),
            wake => Ok(wake == Wake::Ready),
        }
    }
}
