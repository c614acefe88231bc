//! OSPF through BIRD: version 2 for IPv4, and version 3 for IPv6.
//!
//! Each interface is point-to-multipoint, the one type that lets a node's neighbours not hear each
//! other. BIRD then greets only addresses that it is given, so it is given one that all nodes hear.

use std::net::Ipv4Addr;

use anyhow::Result;

use super::tool::Tool;
use super::{DaemonHost, DaemonKind, RoutingDaemon};
use crate::host::checks::{check, filter, program};
use crate::host::{self, Family};
use crate::wire::{Ability, DaemonSettings};

const NAME: &str = "ospf";
const ALL_IPV4_NODES: Ipv4Addr = Ipv4Addr::new(198, 18, 255, 254);
const ALL_IPV6_NODES: &str = "ff02::1";

pub(super) const KIND: DaemonKind = DaemonKind {
    name: NAME,
    starts_muted: true,
    check: |_| check(Ability(NAME), filter().and_then(|_| program("bird", "bird2"))),
    start,
};

fn start(host: &DaemonHost, settings: &DaemonSettings) -> Result<Box<dyn RoutingDaemon>> {
    let network = &host.plan.network;
    if !network.ipv6 {
        host::add_subnet(host.interfaces, network.address)?;
        host::keep_only_subnet(host.interfaces, network.address)?;
        host::add_group_address(host.interfaces, ALL_IPV4_NODES, network.address)?;
    }
    let path = |name| host.journal.folder().join(name).to_string_lossy().into_owned();
    std::fs::write(path("bird.conf"), configuration(host, settings.hello_ms / 1000))?;
    // The folder's own path may be too long for a socket.
    let folder = host.journal.folder().to_string_lossy();
    Tool::start(
        host,
        NAME,
        "env",
        &["-C", &folder, "bird", "-f", "-c", "bird.conf", "-s", "bird.ctl"],
    )
}

fn configuration(host: &DaemonHost, hello: u32) -> String {
    let (family, id) = (Family::of(&host.plan.network), host.plan.network.address);
    let (address, nodes, bits) =
        (family.address(id), family.link_addresses(), family.address_bits());
    let (channel, version) = family.choose(("ipv4", "v2"), ("ipv6", "v3"));
    let everyone = family.choose(ALL_IPV4_NODES.to_string(), ALL_IPV6_NODES.to_owned());
    let (only, dead) = (family.choose(nodes, ""), 4 * hello);
    let interface = |name| {
        format!(
            "interface \"{name}\" {only} {{ type ptmp; hello {hello}; poll {hello}; dead {dead}; \
             check link no; neighbors {{ {everyone}; }}; }};\n"
        )
    };
    let interfaces: String = host.interfaces.names().map(interface).collect();
    let stub = |node| format!("stubnet {}/{bits};\n", family.address(node));
    let stubs: String = host.plan.network.announced().map(stub).collect();
    format!(
        "log stderr all;\nrouter id {id};\nprotocol device {{ }}\n\
         protocol kernel {{ {channel} {{ export filter {{\n\
         if net !~ [{nodes}{{{bits},{bits}}}] || gw = {none} then reject;\n\
         krt_prefsrc = {address};\naccept;\n}}; }}; }}\n\
         protocol ospf {version} {{\necmp no;\n{channel} {{ import all; export none; }};\n\
         area 0 {{\n{stubs}{interfaces}}};\n}}\n",
        none = family.choose("0.0.0.0", "::")
    )
}
