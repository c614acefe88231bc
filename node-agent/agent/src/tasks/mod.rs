//! What a node can be told to do in one step of a trial.

mod command;
mod crypto;
mod echo;
mod flow;
mod http;
mod iperf;
mod messages;
mod multiparty;
mod prove_links;
mod prove_paths;
mod rtt;
mod survey;
mod tcp;
mod timeline;
mod udp_transport;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::poll::PollFd;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use socket2::{SockAddr, Socket};

use crate::datapath::Loopback;
use crate::host::Family;
use crate::results::recorder::Recorder;
use crate::sandbox::Sandbox;
use crate::setup::environment::TrialEnvironment;
use crate::setup::keyring::Keyring;
use crate::setup::node::Node;
use crate::setup::routing::{self, DaemonHost, RoutingDaemon};
use crate::sys::cancel::{CancelToken, poll_until, readable, writable};
use crate::wire::{Plan, Sample};

/// What a task leaves itself to end in good order before its deadline.
const WRAPPING_UP: Duration = Duration::from_secs(1);

macro_rules! registry {
    ($($name:literal => $variant:ident($task:ty),)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "type")]
        pub enum AnyTask {
            $(#[serde(rename = $name)] $variant($task),)*
        }

        impl AnyTask {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }

            /// Opens whatever must be listening before any node begins.
            pub fn prepare(&self, context: &TaskContext) -> Result<Box<dyn PreparedTask>> {
                match self {
                    $(Self::$variant(task) => Ok(Box::new(task.prepare(context)?)),)*
                }
            }
        }
    };
}

registry! {
    "prove_links" => ProveLinks(prove_links::Task),
    "prove_paths" => ProvePaths(prove_paths::Task),
    "rtt" => Rtt(rtt::Task),
    "flow" => Flow(flow::Task),
    "iperf" => Iperf(iperf::Task),
    "http" => Http(http::Task),
    "crypto" => Crypto(crypto::Task),
    "dialogue" => Multiparty(multiparty::Task),
    "messages" => Messages(messages::Task),
    "survey" => Survey(survey::Task),
    "command" => Command(command::Task),
    "timeline" => Timeline(timeline::Task),
}

/// Fails if the plan has a task that this agent cannot read.
pub fn check(plan: &Plan) -> serde_json::Result<()> {
    let mut tasks = plan.steps.iter().filter_map(|step| step.task.as_ref());
    tasks.try_for_each(|task| AnyTask::deserialize(task).map(drop))
}

/// A prepared task. Dropping it ends whatever it started.
pub trait PreparedTask: Send {
    /// Called once all nodes are prepared.
    fn run(&mut self, context: &TaskContext) -> Result<()>;
    /// Called once all nodes have run, also after an error.
    fn finish(self: Box<Self>, context: &TaskContext, output: &mut TaskOutput) -> Result<()>;

    /// If so, it runs on the thread that lasts as long as the trial.
    fn starts_lasting_programs(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct TaskOutput {
    pub facts: Map<String, Value>,
    pub samples: Vec<Sample>,
}

impl TaskOutput {
    /// `facts` is a struct, in a form that the protocol's schema gives for this task.
    pub fn report(&mut self, facts: impl Serialize) -> Result<()> {
        self.facts.append(&mut serde_json::from_value(serde_json::to_value(facts)?)?);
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
#[derive(Clone)]
pub struct TaskContext<'a> {
    pub plan: &'a Plan,
    pub step: u16,
    pub node: &'a Node,
    pub environment: &'a TrialEnvironment,
    pub keyring: &'a Keyring,
    pub recorder: &'a Recorder<'a>,
    pub cancel: &'a CancelToken,
    pub deadline: Instant,
}

impl TaskContext<'_> {
    pub fn family(&self) -> Family {
        Family::of(&self.plan.network)
    }

    /// This node's address for the trial's traffic.
    pub fn address(&self) -> IpAddr {
        let address =
            self.plan.path.as_ref().map_or(self.plan.network.address, |path| path.address);
        self.family().address(self.loopback().map_or(address, |_| Loopback::stand_in(address)))
    }

    /// Where to send datagrams for a port of another node.
    pub fn way_to(&self, address: Ipv4Addr, port: u16) -> Result<SocketAddr> {
        match self.loopback() {
            Some(loopback) => Ok(loopback.open(SocketAddrV4::new(address, port))?.into()),
            None => Ok(SocketAddr::new(self.family().address(address), port)),
        }
    }

    /// The most bytes in one datagram that is not fragmented.
    pub fn largest_datagram(&self) -> u16 {
        self.environment.mtu.saturating_sub(self.family().ip_and_udp_headers())
    }

    pub fn sandbox(&self) -> Result<&Sandbox> {
        self.environment.sandbox.as_ref().context("the plan has no place for programs")
    }

    /// `None` with static routes. It ends with the calling thread.
    pub fn start_daemon(&self) -> Result<Option<Box<dyn RoutingDaemon>>> {
        let TrialEnvironment { interfaces, sandbox, .. } = self.environment;
        let (plan, journal) = (self.plan, &self.node.journal);
        let (sandbox, log) = (sandbox.as_ref(), &self.recorder.log);
        let route_uses = self.environment.path.as_ref().and_then(|path| path.route_uses.as_ref());
        let restarted_at = self.environment.note_daemon_start();
        routing::start(DaemonHost {
            plan,
            journal,
            interfaces,
            sandbox,
            log,
            notes: self.environment.observer.as_ref().map(routing::Observer::notes),
            route_uses,
            restarted_at,
        })
    }

    fn loopback(&self) -> Option<&Loopback> {
        self.environment.path.as_ref()?.loopback.as_ref()
    }

    /// A sample of this step, taken now.
    pub fn sample(
        &self,
        metric: &str,
        sequence: u32,
        began: Instant,
        value: Option<f64>,
    ) -> Sample {
        let (metric, time_s) = (metric.to_owned(), began.elapsed().as_secs_f64());
        Sample { step: self.step, metric, sequence, time_s, value, detail: Default::default() }
    }

    /// Tells this step's probes from stragglers.
    pub fn tag(&self) -> u32 {
        self.plan.tag.wrapping_add(self.step.into())
    }

    /// Says whether `watched` became ready before `until`. Fails at the step's deadline, and when
    /// the lease ends.
    pub fn wait(&self, watched: Option<PollFd>, until: Option<Instant>) -> Result<bool> {
        Ok(self.wait_for_any(watched.into_iter().collect(), until)?.contains(&true))
    }

    /// As `wait`, and says of each whether it is ready.
    pub fn wait_for_any(&self, watched: Vec<PollFd>, until: Option<Instant>) -> Result<Vec<bool>> {
        let mut watched = [vec![readable(self.cancel)], watched].concat();
        poll_until(&mut watched, Some(until.map_or(self.deadline, |at| at.min(self.deadline))))?;
        let mut ready = watched.iter().map(|each| each.any() != Some(false));
        ensure!(ready.next() == Some(false), "stopped before the end");
        ensure!(Instant::now() < self.deadline, "it did not finish in time");
        Ok(ready.collect())
    }

    /// A task that waits for stragglers gives up then, and says so in its facts.
    pub fn last_moment(&self) -> Instant {
        self.deadline - WRAPPING_UP
    }
}

/// For a socket that does not block.
fn connect(socket: &Socket, server: &SockAddr, context: &TaskContext) -> Result<()> {
    let error = match socket.connect(server) {
        Err(error) if error.raw_os_error() != Some(nix::libc::EINPROGRESS) => Some(error),
        _ => {
            context.wait(Some(writable(socket)), None).context("cannot connect")?;
            socket.take_error()?
        }
    };
    error.map_or(Ok(()), |error| Err(error).context("cannot connect"))
}
