//! A trial's address, routes and sysctls. Only typed values reach `ip`.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::journal::{Journal, Undo};
use super::{Filter, InterfaceName, process};
use crate::wire::Network;

/// Marks our routes, so that undoing leaves everyone else's alone.
const ROUTE_PROTOCOL: u8 = 177;

pub fn configure(
    journal: &Journal,
    interface: &InterfaceName,
    network: &Network,
    kernel_forwards: bool,
) -> Result<Filter> {
    let mut changes = Vec::new();
    let mut undo = Vec::new();
    for (path, wanted) in sysctls(interface, kernel_forwards) {
        let value = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        if value.trim() != wanted {
            undo.push(Undo::Sysctl { path: path.clone(), value });
            changes.push((path, wanted));
        }
    }
    undo.push(Undo::Filter);
    undo.push(Undo::Addressing { interface: interface.clone(), address: network.address });
    journal.record(undo)?;

    for (path, value) in changes {
        write_sysctl(&path, value)?;
    }
    let filter = Filter::apply(interface, network)?;
    process::run("ip", &["-batch", "-"], &addressing(interface, network))?;
    Ok(filter)
}

fn sysctls(interface: &InterfaceName, kernel_forwards: bool) -> Vec<(PathBuf, &'static str)> {
    let ipv4 = Path::new("/proc/sys/net/ipv4");
    let conf = |scope: &str, key: &str| ipv4.join("conf").join(scope).join(key);
    // Without this, TCP would start each trial from what it learned in the one before.
    let mut wanted = vec![(ipv4.join("tcp_no_metrics_save"), "1")];
    // The kernel combines `all` with the interface's value. A redirect would collapse the chain.
    for scope in ["all", interface.as_str()] {
        for key in ["send_redirects", "accept_redirects", "rp_filter"] {
            wanted.push((conf(scope, key), "0"));
        }
    }
    if kernel_forwards {
        wanted.push((conf(interface.as_str(), "forwarding"), "1"));
    }
    wanted
}

pub(super) fn write_sysctl(path: &Path, value: &str) -> Result<()> {
    fs::write(path, value)
        .with_context(|| format!("cannot write {} (the agent needs root)", path.display()))
}

fn addressing(interface: &InterfaceName, network: &Network) -> String {
    let Network { address, mtu, .. } = network;
    // The default TTL of 64 would end a long chain early.
    let options =
        format!("dev {interface} src {address} proto {ROUTE_PROTOCOL} mtu {mtu} hoplimit 255");
    let mut commands = vec![format!("address add {address}/32 dev {interface}")];
    for neighbour in &network.neighbours {
        let (address, mac) = (neighbour.address, neighbour.mac);
        // Fixed entries keep ARP out of the first probe's round trip.
        commands
            .push(format!("neigh replace {address} lladdr {mac} dev {interface} nud permanent"));
        commands.push(format!("route add {address}/32 scope link {options}"));
    }
    for route in &network.routes {
        commands.push(format!("route add {}/32 via {} {options}", route.to, route.via));
    }
    commands.join("\n") + "\n"
}

pub(super) fn remove(interface: &InterfaceName, address: Ipv4Addr) -> Result<()> {
    if !interface.exists() {
        return Ok(());
    }
    let commands = format!(
        "route flush dev {interface} proto {ROUTE_PROTOCOL}\n\
         neigh flush dev {interface} to {address}/16 nud permanent\n\
         address flush dev {interface} to {address}/32\n"
    );
    process::run("ip", &["-4", "-batch", "-"], &commands).map(drop)
}
