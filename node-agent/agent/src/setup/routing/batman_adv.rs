//! batman-adv, the kernel's B.A.T.M.A.N. at layer 2. It sets no routes, so it is asked for its own.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::{DaemonHost, DaemonKind, NextHopNotes, RoutingDaemon};
use crate::host::checks::{Finding, check, filter, lack, program};
use crate::host::{self, LINK_ADDRESSES, MESH_INTERFACE, process};
use crate::sys::cancel::{CancelToken, Service, poll_until, readable};
use crate::wire::{Ability, DaemonSettings, Mac};

const NAME: &str = "batman-adv";
const ASKING_GAP: Duration = Duration::from_millis(200);

pub(super) const KIND: DaemonKind =
    DaemonKind { name: NAME, starts_muted: true, check: |_| check(Ability(NAME), usable()), start };

fn usable() -> Finding {
    let found = filter().and_then(|_| program("batctl", "batctl"))?;
    match Path::new("/sys/module/batman_adv").exists() {
        true => Ok(found),
        false => lack("the kernel's batman-adv is not loaded", "sudo modprobe batman-adv"),
    }
}

struct Mesh {
    thread: Option<Service<()>>,
    ended: CancelToken,
}

#[derive(Deserialize)]
struct Originator {
    orig_address: Mac,
    neigh_address: Mac,
    #[serde(default)]
    best: bool,
}

fn start(host: &DaemonHost, settings: &DaemonSettings) -> Result<Box<dyn RoutingDaemon>> {
    let [interface] = host.interfaces.names().collect::<Vec<_>>()[..] else {
        bail!("{NAME} is run on one radio only")
    };
    let network = &host.plan.network;
    host::allow_any_tables(host.journal, network)?;
    process::run("ip", &["link", "add", MESH_INTERFACE, "type", "batadv"], "")?;
    let hello = settings.hello_ms.to_string();
    process::run("batctl", &["meshif", MESH_INTERFACE, "orig_interval", &hello], "")?;
    // With the node's own MAC address there, its neighbours need no ARP, as under other daemons.
    let commands = format!(
        "link set {interface} master {MESH_INTERFACE}\n\
         link set {MESH_INTERFACE} address {} up\n\
         route add {LINK_ADDRESSES} dev {MESH_INTERFACE} src {}\n",
        network.mac, network.address
    );
    let mesh = MESH_INTERFACE.parse()?;
    process::run("ip", &["-batch", "-"], &commands)?;
    host::add_neighbours(&mesh, network, &settings.nodes)?;
    std::fs::write(format!("/proc/sys/net/ipv4/conf/{mesh}/rp_filter"), "0")?;

    let nodes = settings.nodes.iter().map(|&(address, mac)| (mac, address)).collect();
    let (notes, ended) = (host.notes.clone().context("no observer")?, CancelToken::new()?);
    let theirs = ended.clone();
    let thread = Service::spawn(NAME, move |stop| {
        let outcome = report_routes(&nodes, &notes, stop);
        nodes.values().for_each(|&to| notes.note(None, to, None));
        theirs.raise();
        outcome
    })?;
    Ok(Box::new(Mesh { thread: Some(thread), ended }))
}

fn report_routes(
    nodes: &BTreeMap<Mac, Ipv4Addr>,
    notes: &NextHopNotes,
    stop: &CancelToken,
) -> Result<()> {
    while !poll_until(&mut [readable(stop)], Some(Instant::now() + ASKING_GAP))? {
        let listed = process::run("batctl", &["meshif", MESH_INTERFACE, "originators_json"], "")?;
        let listed: Vec<Originator> = serde_json::from_str(&listed)?;
        let best = listed.iter().filter(|each| each.best);
        let next_hops: BTreeMap<_, _> = best.map(|o| (o.orig_address, o.neigh_address)).collect();
        for (mac, &to) in nodes {
            notes.note(None, to, next_hops.get(mac).and_then(|via| nodes.get(via)).copied());
        }
    }
    Ok(())
}

impl RoutingDaemon for Mesh {
    fn name(&self) -> &str {
        NAME
    }

    fn end(&mut self) -> BorrowedFd<'_> {
        self.ended.as_fd()
    }

    fn explain_end(&mut self) -> Result<()> {
        self.thread.take().map(Service::stop).transpose().context("batman-adv failed")?;
        bail!("batman-adv ended")
    }
}

impl Drop for Mesh {
    /// A time line may stop a node. If this fails, the journal tries again.
    fn drop(&mut self) {
        self.thread = None;
        let _ = process::run("ip", &["link", "delete", MESH_INTERFACE], "");
    }
}
