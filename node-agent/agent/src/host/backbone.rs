//! The cable between a gateway and a wired host, and their routes under a protocol of the path.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, bail};
use nix::net::if_::InterfaceFlags;

use super::addressing::ROUTE_PROTOCOL;
use super::network::write_sysctl;
use super::{Family, InterfaceName, Interfaces, Journal, NetworkChange, process};
use crate::wire::{Cable, Network};

/// As `Neighbour::radio` has it.
pub const WIRE: &str = "wire";
pub const WIRE_INTERFACE: &str = "hoplab-wire";

/// The trial gets an interface of its own on the port, which keeps its other uses.
pub fn plug_in(journal: &Journal, wire: &Cable, interfaces: &mut Interfaces) -> Result<()> {
    let port: InterfaceName = wire.interface.clone().map_or_else(only_port, Ok)?.parse()?;
    journal.record([NetworkChange::Wire])?;
    let add =
        format!("link add {WIRE_INTERFACE} link {port} address {} up type macvlan\n", wire.mac);
    process::run("ip", &["-batch", "-"], &add).with_context(|| format!("cannot use {port}"))?;
    interfaces.others.push((WIRE, WIRE_INTERFACE.parse()?));
    Ok(())
}

/// Linux's names for Ethernet ports begin with `eth` or `en`.
fn only_port() -> Result<String> {
    let running =
        nix::ifaddrs::getifaddrs()?.filter(|i| i.flags.contains(InterfaceFlags::IFF_RUNNING));
    let names = running.map(|found| found.interface_name);
    let ports = names.filter(|name| name.starts_with("eth") || name.starts_with("en"));
    let ports: std::collections::BTreeSet<_> = ports.collect();
    match Vec::from_iter(ports).as_slice() {
        [port] => Ok(port.clone()),
        [] => bail!("the backbone needs a cable, and no Ethernet port has one"),
        ports => {
            bail!("choose the backbone's port with backbone.interface: {}", ports.join(" or "))
        }
    }
}

pub(super) fn unplug() -> Result<()> {
    if WIRE_INTERFACE.parse::<InterfaceName>()?.exists() {
        process::run("ip", &["link", "delete", WIRE_INTERFACE], "")?;
    }
    Ok(())
}

fn toward(interfaces: &Interfaces) -> Result<&InterfaceName> {
    let wire = interfaces.each().find(|&(_, radio)| radio == Some(WIRE)).map(|(name, _)| name);
    wire.or(interfaces.own.as_ref()).context("the backbone has no interface")
}

/// At a host. `address` is its own among the packet path's, and `mtu` is the path's.
pub fn route_through_gateway(
    journal: &Journal,
    interfaces: &Interfaces,
    network: &Network,
    [address, gateway]: [Ipv4Addr; 2],
    mtu: u16,
) -> Result<()> {
    let (interface, family) = (toward(interfaces)?, Family::of(network));
    journal.record([NetworkChange::Addressing { interface: interface.clone(), address }])?;
    let (own, via) = (family.address(address), family.gateway(gateway));
    let (members, flags) = family.choose(("198.19.0.0/16", ""), ("2001:2::c613:0/112", "nodad"));
    let commands = format!(
        "address add {own} dev {interface} {flags}\n\
         route add {members} via {via} dev {interface} src {own} proto {ROUTE_PROTOCOL} mtu {mtu}\n"
    );
    process::run("ip", &["-batch", "-"], &commands).map(drop)
}

/// At a gateway, whose kernel passes packets between the path's device and the cable. `address` is
/// the host's among the packet path's, and `host` that on its link.
pub fn route_to_host(
    interfaces: &Interfaces,
    network: &Network,
    [address, host]: [Ipv4Addr; 2],
    device: &str,
) -> Result<()> {
    let (interface, family) = (toward(interfaces)?, Family::of(network));
    if family == Family::V4 {
        write_sysctl(format!("/proc/sys/net/ipv4/conf/{device}/forwarding").as_ref(), "1")?;
    }
    let (to, via) = (family.address(address), family.gateway(host));
    let route = format!("route add {to} via {via} dev {interface} proto {ROUTE_PROTOCOL}\n");
    process::run("ip", &["-batch", "-"], &route).map(drop)
}
