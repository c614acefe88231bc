//! IP over Bluetooth. Each link is one BNEP interface, and all are ports of one bridge that passes
//! nothing between them, so the rest of the agent sees one more shared medium.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use super::bluez::Bluez;
use super::{PanLink, Saved};
use crate::host::{InterfaceName, namespace, process};
use crate::radio::driver::{RadioHost, RadioOptions, poll, record};
use crate::sys::cancel::CancelToken;
use crate::wire::Mac;

pub const BRIDGE: &str = "hoplab-bt";
const PATIENCE: Duration = Duration::from_secs(75);
/// A peer's kernel can take a new connection for idle, and end it within this time.
const SETTLING: Duration = Duration::from_secs(4);

fn ip(namespace: Option<&Path>, commands: &str) -> Result<String> {
    namespace::within(namespace, || process::run("ip", &["-json", "-batch", "-"], commands))
}

/// Those that the node's owner lets experiments use.
pub fn adapters(options: &RadioOptions) -> Result<Vec<(String, Mac)>> {
    let (mut all, allowed) = (Bluez::connect()?.adapters()?, &options.bluetooth);
    all.retain(|(name, _)| allowed.is_empty() || allowed.contains(name));
    Ok(all)
}

fn add_bridge(
    node: &RadioHost,
    name: &str,
    namespace: Option<&Path>,
    more: &str,
) -> Result<InterfaceName> {
    let name: InterfaceName = name.parse()?;
    record(node.journal, Saved::NoBridge(name.clone(), namespace.map(Path::to_owned)))?;
    let commands = format!(
        "link add {name} {more} type bridge forward_delay 0 mcast_snooping 0\nlink set {name} up\n"
    );
    ip(namespace, &commands).map(|_| name)
}

pub fn remove_bridge(name: &InterfaceName, namespace: Option<&Path>) -> Result<()> {
    if namespace::within(namespace, || Ok(name.exists()))? {
        ip(namespace, &format!("link delete {name}"))?;
    }
    Ok(())
}

struct Ports<'a> {
    namespace: Option<&'a Path>,
    count: usize,
}

impl Ports<'_> {
    fn adopt(&mut self, mut port: InterfaceName) -> Result<()> {
        if self.namespace.is_some() {
            // BlueZ gives its next interface the same name.
            let (name, agent) = (format!("{BRIDGE}{}", self.count), std::process::id());
            ip(
                self.namespace,
                &format!("link set {port} down\nlink set {port} netns {agent} name {name}"),
            )?;
            port = name.parse()?;
        }
        self.count += 1;
        let commands = format!(
            "link set {port} master {BRIDGE}\n\
             link set {port} type bridge_slave isolated on\nlink set {port} up\n"
        );
        ip(None, &commands).map(drop)
    }

    /// BlueZ puts the interfaces of an adapter's callers in a bridge of that adapter.
    fn admit(&mut self, pan_bridge: &InterfaceName) -> Result<()> {
        ports_of(self.namespace, pan_bridge.as_str())?.into_iter().try_for_each(|p| self.adopt(p))
    }
}

fn ports_of(namespace: Option<&Path>, bridge: &str) -> Result<Vec<InterfaceName>> {
    #[derive(Deserialize)]
    struct Port {
        ifname: Option<InterfaceName>,
    }
    let listed = ip(namespace, &format!("link show master {bridge} up"))?;
    Ok(serde_json::from_str::<Vec<Port>>(&listed)?.into_iter().filter_map(|p| p.ifname).collect())
}

/// Returns when all links have held for a while. One that drops before that is dialled again.
pub fn link_up(
    node: &RadioHost,
    bluez: &Bluez,
    links: &[PanLink],
    mac: Mac,
    cancel: &CancelToken,
) -> Result<()> {
    let namespace = node.options.bluetooth_netns.as_deref();
    // With the node's usual MAC address, filters and neighbour entries are alike on both radios.
    add_bridge(node, BRIDGE, None, &format!("address {mac}"))?;
    let ends = links.iter().map(|link| Ok((bluez.path_of(link.adapter)?, link.peer)));
    let _pairing = bluez.expect(&ends.collect::<Result<Vec<_>>>()?)?;
    let (mut pan_bridges, mut outgoing, mut incoming) = (Vec::new(), Vec::new(), Vec::new());
    for adapter in links.iter().map(|link| link.adapter).collect::<BTreeSet<_>>() {
        let own = links.iter().filter(|link| link.adapter == adapter);
        let found = bluez.find(adapter, own.clone().map(|link| link.peer))?;
        let (path, listens) = (bluez.path_of(adapter)?, own.clone().any(|link| !link.calls));
        let name = format!("hoplab-{}", path.rsplit('/').next().unwrap_or_default());
        let pan_bridge = listens.then(|| add_bridge(node, &name, namespace, "")).transpose()?;
        record(node.journal, Saved::Adapter(found))?;
        bluez.switch_on(&path, pan_bridge.as_ref().map(InterfaceName::as_str))?;
        pan_bridges.extend(pan_bridge);
        for link in own {
            if link.calls { &mut outgoing } else { &mut incoming }.push((path.clone(), link.peer));
        }
    }

    let (mut ports, mut obstacle, mut whole_since) = (Ports { namespace, count: 0 }, None, None);
    let mut mend = || {
        incoming.iter().for_each(|(adapter, peer)| bluez.trust(adapter, *peer));
        pan_bridges.iter().try_for_each(|pan_bridge| ports.admit(pan_bridge))?;
        if let Some((adapter, peer)) = outgoing.iter().rfind(|(own, to)| !bluez.is_linked(own, *to))
        {
            let port = bluez.dial(adapter, *peer).with_context(|| format!("no link to {peer}"))?;
            ports.adopt(port.parse()?)?;
            whole_since = None;
        }
        let is_whole = ports_of(None, BRIDGE)?.len() == links.len();
        whole_since = is_whole.then(|| whole_since.unwrap_or_else(Instant::now));
        anyhow::Ok(whole_since.is_some_and(|since| since.elapsed() >= SETTLING))
    };
    let complete = poll(Some(cancel), PATIENCE, || {
        let mended = mend();
        let is_complete = matches!(mended, Ok(true));
        obstacle = mended.err();
        Ok(is_complete)
    })?;
    if complete {
        return Ok(());
    }
    Err(obstacle.unwrap_or_else(|| anyhow!("a neighbour did not connect")).context("Bluetooth"))
}
