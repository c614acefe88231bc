//! Routing daemons. With static routes there is none, and `host` sets the plan's routes.

#[cfg(target_os = "linux")]
pub mod aodv;
mod babeld;
mod batman_adv;
mod batmand;
mod observer;
mod ospf;
pub mod program;
mod tool;

use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::datapath::RouteUses;
use crate::host::checks::Finding;
use crate::host::{self, Interfaces, Journal};
use crate::results::log::Log;
use crate::sandbox::Sandbox;
use crate::wire::{Check, DaemonSettings, Plan};
pub use observer::{NextHopNotes, Observer};

const REGISTRY: &[DaemonKind] = &[
    program::KIND,
    babeld::KIND,
    ospf::KIND,
    batmand::KIND,
    batman_adv::KIND,
    #[cfg(target_os = "linux")]
    aodv::KIND,
];

struct DaemonKind {
    /// As `routing.type` has it.
    name: &'static str,
    /// It starts while the filter still drops its packets, so that its time to converge does not
    /// depend on which node came up first.
    starts_muted: bool,
    /// It is told whether this node may run users' daemons.
    check: fn(&Finding) -> Check,
    start: fn(&DaemonHost, &DaemonSettings) -> Result<Box<dyn RoutingDaemon>>,
}

/// A running daemon. Dropping it ends it, and the journal removes its routes.
pub trait RoutingDaemon: Send {
    fn name(&self) -> &str;
    /// Readable once the daemon has ended.
    fn end(&mut self) -> BorrowedFd<'_>;
    /// Call once it has ended. It always fails, and says why.
    fn explain_end(&mut self) -> Result<()>;
    /// The measurements come next. What the proof's probes have caused must not spare them work.
    fn proof_has_ended(&mut self) {}
}

/// What a daemon needs of the trial.
pub struct DaemonHost<'a> {
    pub plan: &'a Plan,
    pub journal: &'a Journal,
    pub interfaces: &'a Interfaces,
    pub sandbox: Option<&'a Sandbox>,
    pub log: &'a Log,
    pub notes: Option<NextHopNotes>,
    /// Set if the packet path asks for routes.
    pub route_uses: Option<&'a RouteUses>,
    /// Set if it has run before in this trial: the time since its first start.
    pub restarted_at: Option<Duration>,
}

fn kind_of(plan: &Plan) -> Option<&'static DaemonKind> {
    REGISTRY.iter().find(|kind| Some(kind.name) == plan.daemon_name())
}

pub fn checks(users_daemons: &Finding) -> impl Iterator<Item = Check> {
    REGISTRY.iter().map(|kind| (kind.check)(users_daemons))
}

pub fn starts_muted(plan: &Plan) -> bool {
    kind_of(plan).is_some_and(|kind| kind.starts_muted)
}

/// `None` with static routes. The daemon ends with the calling thread.
pub fn start(host: DaemonHost) -> Result<Option<Box<dyn RoutingDaemon>>> {
    let Some(settings) = &host.plan.network.daemon else { return Ok(None) };
    let kind = kind_of(host.plan).context("this agent does not know the plan's routing daemon")?;
    host::prepare_routing(host.journal, host.interfaces, &host.plan.network)?;
    let interfaces = &host.interfaces.without_wire();
    (kind.start)(&DaemonHost { interfaces, ..host }, settings).map(Some)
}
