//! babeld, kept to the experiment's interfaces and addresses.

use anyhow::Result;

use super::tool::{Tool, ensure_free};
use super::{DaemonHost, DaemonKind, RoutingDaemon};
use crate::host::Family;
use crate::host::checks::{check, filter, program};
use crate::wire::{Ability, DaemonSettings};

pub(super) const KIND: DaemonKind = DaemonKind {
    name: "babeld",
    // It announces itself in a burst at its start. Whether a neighbour hears that decides
    // whether routes take 0.1 s a hop or a hello interval.
    starts_muted: true,
    check: |_| check(Ability("babeld"), filter().and_then(|_| program("babeld", "babeld"))),
    start,
};

fn start(host: &DaemonHost, settings: &DaemonSettings) -> Result<Box<dyn RoutingDaemon>> {
    let family = Family::of(&host.plan.network);
    let (address, nodes) = (family.address(host.plan.network.address), family.link_addresses());
    let hello = f64::from(settings.hello_ms) / 1e3;
    let mut statements = vec![
        format!("protocol-port {}", settings.port),
        "skip-kernel-setup true".to_owned(),
        "random-id true".to_owned(),
        format!("redistribute local ip {address}/{} allow", family.address_bits()),
        "redistribute local deny".to_owned(),
        format!("in ip {nodes} allow"),
        "in deny".to_owned(),
        format!("install ip {nodes} pref-src {address}"),
    ];
    for &wired in &host.plan.network.hosts {
        let (wired, bits) = (family.address(wired), family.address_bits());
        statements.push(format!("redistribute ip {wired}/{bits} allow"));
    }
    for interface in host.interfaces.names() {
        statements.push(format!("interface {interface} type wireless hello-interval {hello}"));
    }
    // It deletes its state file when it has read it.
    let state = host.journal.folder().join("babel-state").to_string_lossy().into_owned();
    let mut arguments = vec!["-c", "/dev/null", "-I", "", "-S", &state];
    arguments.extend(statements.iter().flat_map(|statement| ["-C", statement]));
    ensure_free(settings.port)?;
    Tool::start(host, "babeld", "babeld", &arguments)
}
