//! AODV, in a thread of the agent. The kernel forwards, along routes that the thread sets.

mod daemon;
mod traffic;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use hoplab_aodv::Settings;

use super::{DaemonHost, DaemonKind, RoutingDaemon};
use crate::host::checks::{check, filter, low_ports, tun};
use crate::sys::cancel::{CancelToken, Mailbox, Service, mailbox};
use crate::wire::{Ability, DaemonSettings};
pub use daemon::{Daemon, Site};

const NAME: &str = "aodv";

pub(super) const KIND: DaemonKind = DaemonKind {
    name: NAME,
    starts_muted: false,
    check: |_| {
        let found = filter().and(tun()).and(low_ports());
        check(Ability(NAME), found.map(|_| "routes by AODV".to_owned()))
    },
    start,
};

struct Aodv {
    thread: Option<Service<()>>,
    ended: CancelToken,
    /// `None` if it keeps the proof's routes.
    forgetting: Option<Mailbox<mpsc::Sender<()>>>,
}

fn start(host: &DaemonHost, settings: &DaemonSettings) -> Result<Box<dyn RoutingDaemon>> {
    let (network, own) =
        (&host.plan.network, settings.aodv.context("the plan lacks its settings")?);
    let settings = Settings {
        hello_interval: settings.hello_ms.into(),
        allowed_hello_loss: own.hello_loss.into(),
        active_route_timeout: own.route_timeout_ms.into(),
        node_traversal_time: own.node_traversal_ms.into(),
        net_diameter: own.net_diameter,
        seed: u64::from(host.plan.tag) << 32 | u64::from(network.address.to_bits()),
        hosts: network.hosts.clone(),
        ..Settings::new(network.address)
    };
    let log = host.log.clone();
    let site = Site {
        interfaces: host.interfaces.names().cloned().collect(),
        mtu: network.mtu,
        broadcast: std::net::Ipv4Addr::BROADCAST,
        restarted_at: host.restarted_at,
        report: Box::new(move |news| log.quote(NAME, news)),
    };
    let (daemon, ended) = (Daemon::open(settings, site)?, CancelToken::new()?);
    let ((forgetting, orders), uses, theirs) =
        (mailbox()?, host.route_uses.cloned(), ended.clone());
    // Not in the thread, which may start only after the first packet has asked for a route.
    uses.iter().for_each(|stale| drop(stale.lock().take()));
    let thread = Service::spawn(NAME, move |stop| {
        let outcome = daemon.run(stop, Some(&orders), uses.as_ref());
        theirs.raise();
        outcome
    })?;
    Ok(Box::new(Aodv {
        thread: Some(thread),
        ended,
        forgetting: (!own.warm).then_some(forgetting),
    }))
}

impl RoutingDaemon for Aodv {
    fn name(&self) -> &str {
        NAME
    }

    fn end(&mut self) -> BorrowedFd<'_> {
        self.ended.as_fd()
    }

    fn explain_end(&mut self) -> Result<()> {
        self.thread.take().map(Service::stop).transpose().context("AODV failed")?;
        bail!("AODV ended")
    }

    fn proof_has_ended(&mut self) {
        // If it forgot later, it would also forget the measurement's first search.
        let (forgotten, wait) = mpsc::channel();
        if let Some(orders) = &self.forgetting {
            orders.send(forgotten);
            let _ = wait.recv();
        }
    }
}
