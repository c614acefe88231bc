//! A trial's address, routes and sysctls.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::backbone::WIRE;
use super::inventory::content;
use super::{Addressing, Family, Filter, InterfaceName, Journal, NetworkChange, ipv6};
use crate::wire::{Mac, Network, Plan};

pub const LINK_ADDRESSES: &str = "198.18.0.0/16";
/// Datagrams that lost a fragment fill the kernel's usual 4 MiB within seconds, and it then drops
/// the fragments of all others.
const REASSEMBLY_BYTES: u32 = 128 << 20;

const REDIRECTION: [&str; 3] = ["send_redirects", "accept_redirects", "rp_filter"];

/// Those that carry a trial's links.
#[derive(Clone)]
pub struct Interfaces {
    /// `None` if all of the node's links are on other radios.
    pub own: Option<InterfaceName>,
    /// It has left the network that it was in, for the experiment's.
    pub own_has_left: bool,
    /// Those that radios brought up, each with its driver's name.
    pub others: Vec<(&'static str, InterfaceName)>,
}

impl Interfaces {
    /// Each with what `Neighbour::radio` says of the links on it.
    pub fn each(&self) -> impl Iterator<Item = (&InterfaceName, Option<&'static str>)> {
        let own = self.own.iter().map(|interface| (interface, None));
        own.chain(self.others.iter().map(|(radio, interface)| (interface, Some(*radio))))
    }

    /// A routing daemon has nobody to talk to on a backbone's cable.
    pub fn without_wire(&self) -> Self {
        let others = self.others.iter().filter(|(radio, _)| *radio != WIRE).cloned().collect();
        Self { others, ..self.clone() }
    }

    pub fn names(&self) -> impl Iterator<Item = &InterfaceName> {
        self.each().map(|(interface, _)| interface)
    }
}

/// Also gives warnings, which go on from the node's name.
pub fn configure(
    journal: &Journal,
    interfaces: &Interfaces,
    plan: &Plan,
    mutes_routing: bool,
) -> Result<(Filter, Vec<String>)> {
    let network = &plan.network;
    let mut changes = Vec::new();
    let mut undo = Vec::new();
    let mut warnings = Vec::new();
    for (path, wanted, effect) in sysctls(interfaces, plan) {
        if let Some(effect) = effect.filter(|_| !path.exists()) {
            warnings.push(format!("{effect}: it has no {}", path.display()));
            continue;
        }
        let value = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        if value.trim() == wanted {
            continue;
        }
        // As in a container. If a setting then spoils the chain, the proof shows it.
        if access(&path, AccessFlags::W_OK) == Err(Errno::EROFS) {
            let stays = format!("{} is read-only, and stays {}", path.display(), value.trim());
            tracing::warn!("{stays}");
            warnings.extend(effect.map(|effect| format!("{effect}: {stays}")));
        } else {
            undo.push(NetworkChange::Sysctl { path: path.clone(), value });
            changes.push((path, wanted));
        }
    }
    undo.push(NetworkChange::Filter);
    for interface in interfaces.names().cloned() {
        let address = network.address;
        undo.push(NetworkChange::Addressing { interface: interface.clone(), address });
        undo.extend(network.ipv6.then_some(NetworkChange::Ipv6 { interface, address }));
    }
    journal.record(undo)?;

    let shared =
        !interfaces.own_has_left && interfaces.own.iter().any(|own| !own.addresses().is_empty());
    for (path, value) in changes {
        write_sysctl(&path, &value)?;
    }
    let filter = Filter::apply(interfaces, plan, shared, mutes_routing)?;
    if network.ipv6 {
        ipv6::suppress_redirects(interfaces)?;
    }
    let addressing = Addressing::of(network)?;
    interfaces.names().try_for_each(|name| addressing.add_addresses(name.index()?))?;
    add_routes(&addressing, interfaces, network)?;
    if network.ipv6 {
        ipv6::await_reports();
    }
    Ok((filter, warnings))
}

/// Replaces neighbours and static routes. Without a route, packets would take the default one.
pub fn reroute(interfaces: &Interfaces, before: &Network, now: &Network) -> Result<()> {
    let addressing = Addressing::of(now)?;
    add_routes(&addressing, interfaces, now)?;
    let (earlier, reached) = (before.destinations(), now.destinations());
    let lost = earlier.difference(&reached).filter(|_| now.daemon.is_none());
    addressing.replace_routes(0, &Vec::from_iter(lost.map(|&to| (to, None))))
}

/// For nodes that will become neighbours.
pub fn add_neighbours(
    interface: &InterfaceName,
    network: &Network,
    nodes: &[(Ipv4Addr, Mac)],
) -> Result<()> {
    let (addressing, interface) = (Addressing::of(network)?, interface.index()?);
    nodes.iter().try_for_each(|&(node, mac)| addressing.add_neighbour(interface, node, mac))
}

/// With the neighbours that they lead through.
pub(super) fn add_routes(
    addressing: &Addressing,
    interfaces: &Interfaces,
    network: &Network,
) -> Result<()> {
    for (interface, radio) in interfaces.each() {
        let interface = interface.index()?;
        for neighbour in network.neighbours.iter().filter(|n| n.radio() == radio) {
            let node = neighbour.address;
            addressing.add_neighbour(interface, node, neighbour.mac)?;
            if network.daemon.is_none() || network.hosts.contains(&node) {
                let beyond = network.routes.iter().filter(|route| route.via == node);
                let routes = [node].into_iter().chain(beyond.map(|route| route.to));
                let routes = Vec::from_iter(routes.map(|to| (to, Some(node))));
                addressing.replace_routes(interface, &routes)?;
            }
        }
    }
    Ok(())
}

/// A setting, its value, and what may go wrong unseen by the proof if it cannot be set.
type Sysctl = (PathBuf, String, Option<&'static str>);

fn sysctls(interfaces: &Interfaces, plan: &Plan) -> Vec<Sysctl> {
    let net = Path::new("/proc/sys/net");
    let conf = |scope: &str, key: &str| net.join("ipv4/conf").join(scope).join(key);
    // Without the first, TCP would start each trial from what it learned in the one before. The
    // usual TTL of 64 would end a long path early.
    let mut wanted =
        vec![(net.join("ipv4/tcp_no_metrics_save"), "1"), (net.join("ipv4/ip_default_ttl"), "255")];
    // The kernel combines `all` with the interface's value. A redirect would collapse the chain.
    for scope in interfaces.names().map(InterfaceName::as_str).chain(["all"]) {
        for key in REDIRECTION {
            wanted.push((conf(scope, key), "0"));
        }
    }
    let forwards = plan.path.is_none() || !plan.network.hosts.is_empty();
    for name in interfaces.names().map(InterfaceName::as_str) {
        if forwards {
            wanted.push((conf(name, "forwarding"), "1"));
        }
        if plan.network.daemon.is_some() || plan.network.ipv6 {
            let own = net.join("ipv6/conf").join(name);
            wanted.push((own.join("disable_ipv6"), "0"));
            // The kernel reports each new or removed address twice. The second report would come
            // up to a second later, and take airtime from a measurement, also the next trial's.
            wanted.push((own.join("mldv2_unsolicited_report_interval"), "1"));
        }
    }
    if plan.network.ipv6 {
        wanted.extend(ipv6::sysctls(interfaces, forwards));
    }
    let prefix = Family::of(&plan.network).choose("ipv4/ipfrag", "ipv6/ip6frag");
    let reassembly = plan.reassembly_s.into_iter().flat_map(|seconds| {
        let effect = Some("may drop fragments that the path did not lose");
        [("high_thresh", REASSEMBLY_BYTES), ("time", seconds)]
            .map(|(key, value)| (net.join(format!("{prefix}_{key}")), value.to_string(), effect))
    });
    wanted
        .into_iter()
        .map(|(path, value)| (path, value.to_owned(), None))
        .chain(reassembly)
        .collect()
}

/// Those that most trials change.
pub fn describe_sysctls(interface: &InterfaceName) -> String {
    let own =
        REDIRECTION.iter().chain(&["forwarding"]).map(|key| format!("conf/{interface}/{key}"));
    let all = REDIRECTION.iter().map(|key| format!("conf/all/{key}"));
    let keys = own.chain(all).chain(["tcp_no_metrics_save", "ip_default_ttl"].map(String::from));
    let value = |key: &str| content(Path::new("/proc/sys/net/ipv4").join(key)).unwrap_or_default();
    keys.map(|key| format!("{key}={}", value(&key))).collect::<Vec<_>>().join(" ")
}

pub(super) fn write_sysctl(path: &Path, value: &str) -> Result<()> {
    fs::write(path, value)
        .with_context(|| format!("cannot write {} (the agent needs root)", path.display()))
}

pub(super) fn remove(interface: &InterfaceName, family: Family, address: Ipv4Addr) -> Result<()> {
    Addressing::open(family, address, 0)?.remove_all(interface)
}
