//! Prepares the kernel for a routing daemon, and removes that daemon's routes.

use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::Result;

use super::network::{LINK_ADDRESSES, ROUTE_PROTOCOL};
use super::{InterfaceName, Interfaces, Journal, NetworkChange, process};

/// Babel speaks over IPv6. An address of our own needs no wait for duplicate detection.
fn link_local(address: Ipv4Addr) -> Ipv6Addr {
    Ipv6Addr::from(0xfe80 << 112 | u128::from(address.to_bits()))
}

/// A daemon that starts again finds none of its old routes.
pub fn prepare_routing(
    journal: &Journal,
    interfaces: &Interfaces,
    address: Ipv4Addr,
) -> Result<()> {
    // Packets for which the daemon has no route must not take the default one.
    let mut commands = format!(
        "route flush root {LINK_ADDRESSES}\n\
         route add unreachable {LINK_ADDRESSES} proto {ROUTE_PROTOCOL} metric {}\n",
        u32::MAX
    );
    for interface in interfaces.names() {
        journal.record([NetworkChange::Routing { interface: interface.clone(), address }])?;
        commands += &format!("address replace {}/64 dev {interface} nodad\n", link_local(address));
    }
    process::run("ip", &["-batch", "-"], &commands).map(drop)
}

pub(super) fn remove(interface: &InterfaceName, address: Ipv4Addr) -> Result<()> {
    let mut commands = format!("route flush root {LINK_ADDRESSES}\n");
    if interface.exists() {
        commands += &format!("address flush dev {interface} to {}/128\n", link_local(address));
    }
    process::run("ip", &["-batch", "-"], &commands).map(drop)
}
