//! What a trial over IPv6 sets up beside its routes.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::inventory::content;
use super::{Family, InterfaceName, Interfaces, network, process};

const REMOVE: &str = "table ip6 hoplab\ndelete table ip6 hoplab\n";

/// In order. Only `all` turns forwarding on, and that would end every route that a router has
/// advertised to the node, unless `accept_ra` is 2.
pub(super) fn sysctls(interfaces: &Interfaces, forwards: bool) -> Vec<(PathBuf, &'static str)> {
    let conf = Path::new("/proc/sys/net/ipv6/conf");
    let mut wanted = Vec::new();
    for name in interfaces.names().map(InterfaceName::as_str) {
        let own = [("accept_redirects", "0"), ("hop_limit", "255")];
        wanted.extend(own.map(|(key, value)| (conf.join(name).join(key), value)));
    }
    // For the packet path's TUN device, which is not there yet.
    wanted.push((conf.join("default/hop_limit"), "255"));
    if forwards {
        let all = std::fs::read_dir(conf).into_iter().flatten().flatten();
        let paths = all.map(|scope| scope.path().join("accept_ra"));
        wanted.extend(paths.filter(|path| content(path).as_deref() == Some("1")).map(|p| (p, "2")));
        wanted.push((conf.join("all/forwarding"), "1"));
    }
    wanted
}

/// The kernel reports a new or removed address to the link twice, each time within three ticks of
/// up to 10 ms. Neither report may take airtime from a measurement.
pub(super) fn await_reports() {
    std::thread::sleep(Duration::from_millis(60));
}

/// A relay sends packets out where they came in, so the kernel would tell each sender to go direct.
/// IPv6 has no setting against that.
pub(super) fn suppress_redirects(interfaces: &Interfaces) -> Result<()> {
    let rule = |name| format!("oifname \"{name}\" icmpv6 type nd-redirect drop\n");
    let rules: String = interfaces.names().map(rule).collect();
    let chain = format!("chain output {{\ntype filter hook output priority 0;\n{rules}}}\n");
    process::run("nft", &["--file", "-"], &format!("{REMOVE}table ip6 hoplab {{\n{chain}}}\n"))
        .map(drop)
}

pub(super) fn remove(interface: &InterfaceName, node: Ipv4Addr) -> Result<()> {
    network::remove(interface, Family::V6, node)?;
    await_reports();
    process::run("nft", &["--file", "-"], REMOVE).map(drop)
}
