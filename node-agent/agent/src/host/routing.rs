//! Prepares the kernel for a routing daemon, and removes that daemon's routes.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Result;

use super::addressing::ROUTE_PROTOCOL;
use super::family::link_local;
use super::network::add_routes;
use super::{
    Family, InterfaceName, Interfaces, Journal, LINK_ADDRESSES, NetworkChange, filter, ipv6,
    policy, process,
};
use crate::wire::Network;

/// After the interface's name, in the label of the address that `add_subnet` gives.
pub const SUBNET_LABEL: &str = ":h";
const REMOVE_GROUP: &str = "table netdev hoplab_group\ndelete table netdev hoplab_group\n";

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
        u32::MAX - 1
    );
    for interface in interfaces.names() {
        journal.record([NetworkChange::Routing { interface: interface.clone(), address }])?;
    }
    process::run("ip", &[family.flag(), "-batch", "-"], &commands)?;
    if !network.hosts.is_empty() {
        add_routes(&super::Addressing::of(network)?, interfaces, network)?;
    }
    // Babel speaks over IPv6, whatever it routes.
    let add = |name| format!("address replace {}/64 dev {name} nodad\n", link_local(address));
    process::run("ip", &["-batch", "-"], &interfaces.names().map(add).collect::<String>()).map(drop)
}

/// For a daemon that may make tables, rules and an interface of its own.
pub fn allow_any_tables(journal: &Journal, network: &Network) -> Result<()> {
    let before = policy::rules(Family::of(network))?;
    journal.record([NetworkChange::Policy { ipv6: network.ipv6, before }])
}

/// For a daemon that turns on forwarding for the whole node, which changes every interface.
pub fn allow_forwarding_changes(journal: &Journal) -> Result<()> {
    let net = Path::new("/proc/sys/net/ipv4");
    let scopes = std::fs::read_dir(net.join("conf"))?.flatten().map(|scope| scope.path());
    let keys = ["forwarding", "rp_filter", "send_redirects", "accept_redirects"];
    // The last is undone first, and resets the others.
    let paths = scopes.flat_map(|scope| keys.map(|key| scope.join(key)));
    let paths = paths.filter(|path| !path.ends_with("all/forwarding"));
    journal.record(paths.chain([net.join("ip_forward")]).filter_map(|path| {
        Some(NetworkChange::Sysctl { value: std::fs::read_to_string(&path).ok()?, path })
    }))
}

/// For a daemon that takes as neighbours only those in its own subnet. Packets without a route of
/// the daemon's still find none.
pub fn add_subnet(interfaces: &Interfaces, address: Ipv4Addr) -> Result<()> {
    let mut commands = String::new();
    for name in interfaces.names() {
        // A label has at most 15 bytes.
        let label = Some(format!("label {name}{SUBNET_LABEL}")).filter(|text| text.len() <= 21);
        commands += &format!(
            "address replace {address}/16 brd + dev {name} {} noprefixroute\n\
             route append {LINK_ADDRESSES} dev {name} proto {ROUTE_PROTOCOL} metric {}\n",
            label.unwrap_or_default(),
            u32::MAX
        );
    }
    process::run("ip", &["-batch", "-"], &commands).map(drop)
}

/// After `add_subnet`, for a daemon that would take each of the two addresses as an interface.
pub fn keep_only_subnet(interfaces: &Interfaces, address: Ipv4Addr) -> Result<()> {
    // It is gone already if the daemon starts again.
    let remove = |name| {
        format!("address replace {address}/32 dev {name}\naddress delete {address}/32 dev {name}\n")
    };
    process::run("ip", &["-batch", "-"], &interfaces.names().map(remove).collect::<String>())
        .map(drop)
}

/// Packets for `group` are broadcast, and each node takes them as its own. It needs `add_subnet`.
pub fn add_group_address(interfaces: &Interfaces, group: Ipv4Addr, own: Ipv4Addr) -> Result<()> {
    let entry =
        |name| format!("neigh replace {group} lladdr ff:ff:ff:ff:ff:ff dev {name} nud permanent\n");
    process::run("ip", &["-batch", "-"], &interfaces.names().map(entry).collect::<String>())?;
    let rule = format!("ip daddr {group} ip daddr set {own}");
    let table = filter::side_table("hoplab_group", interfaces, &rule);
    process::run("nft", &["--file", "-"], &format!("{REMOVE_GROUP}{table}")).map(drop)
}

pub(super) fn remove(interface: &InterfaceName, address: Ipv4Addr) -> Result<()> {
    let mut commands = format!("route flush root {}\n", Family::V4.link_addresses());
    if interface.exists() {
        commands += &format!("address flush dev {interface} to {}/128\n", link_local(address));
    }
    process::run("ip", &["-batch", "-"], &commands)?;
    ipv6::await_reports();
    process::run("nft", &["--file", "-"], REMOVE_GROUP).map(drop)
}
