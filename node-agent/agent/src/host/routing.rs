//! Prepares the kernel for a routing daemon, and removes that daemon's routes.

use std::net::Ipv4Addr;

use anyhow::Result;

use super::family::link_local;
use super::network::ROUTE_PROTOCOL;
use super::{Family, InterfaceName, Interfaces, Journal, NetworkChange, policy, process};
use crate::wire::Network;

/// A daemon that starts again finds none of its old routes.
pub fn prepare_routing(
    journal: &Journal,
    interfaces: &Interfaces,
    network: &Network,
) -> Result<()> {
    let (address, family) = (network.address, Family::of(network));
    let nodes = family.link_addresses();
    // Packets for which the daemon has no route must not take the default one.
    let commands = format!(
        "route flush root {nodes}\n\
         route add unreachable {nodes} proto {ROUTE_PROTOCOL} metric {}\n",
        u32::MAX
    );
    for interface in interfaces.names() {
        journal.record([NetworkChange::Routing { interface: interface.clone(), address }])?;
    }
    process::run("ip", &[family.flag(), "-batch", "-"], &commands)?;
    // Babel speaks over IPv6, whatever it routes.
    let add = |name| format!("address replace {}/64 dev {name} nodad\n", link_local(address));
    process::run("ip", &["-batch", "-"], &interfaces.names().map(add).collect::<String>()).map(drop)
}

/// For a daemon that may make tables, rules and an interface of its own.
pub fn allow_any_tables(journal: &Journal, network: &Network) -> Result<()> {
    let before = policy::rules(Family::of(network))?;
    journal.record([NetworkChange::Policy { ipv6: network.ipv6, before }])
}

pub(super) fn remove(interface: &InterfaceName, address: Ipv4Addr) -> Result<()> {
    let mut commands = format!("route flush root {}\n", Family::V4.link_addresses());
    if interface.exists() {
        commands += &format!("address flush dev {interface} to {}/128\n", link_local(address));
    }
    process::run("ip", &["-batch", "-"], &commands).map(drop)
}
