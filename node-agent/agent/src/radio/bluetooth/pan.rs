//! IP over Bluetooth. Each link is one BNEP interface, and all are ports of one bridge that passes
//! nothing between them, so the rest of the agent sees one more shared medium.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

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

/// Where BlueZ puts the interfaces of an adapter's callers.
struct PanBridge {
    bridge: InterfaceName,
    awaited: usize,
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

    fn admit(&mut self, pan_bridge: &mut PanBridge) -> Result<()> {
        #[derive(Deserialize)]
        struct Port {
            ifname: Option<InterfaceName>,
        }
        let listed = ip(self.namespace, &format!("link show master {} up", pan_bridge.bridge))?;
        for port in serde_json::from_str::<Vec<Port>>(&listed)?.into_iter().filter_map(|p| p.ifname)
        {
            self.adopt(port)?;
            pan_bridge.awaited = pan_bridge.awaited.saturating_sub(1);
        }
        Ok(())
    }
}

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
        let (path, awaited) = (bluez.path_of(adapter)?, own.clone().filter(|l| !l.calls).count());
        let name = format!("hoplab-{}", path.rsplit('/').next().unwrap_or_default());
        let pan_bridge =
            (awaited > 0).then(|| add_bridge(node, &name, namespace, "")).transpose()?;
        record(node.journal, Saved::Adapter(found))?;
        bluez.switch_on(&path, pan_bridge.as_ref().map(InterfaceName::as_str))?;
        pan_bridges.extend(pan_bridge.map(|bridge| PanBridge { bridge, awaited }));
        for link in own {
            if link.calls { &mut outgoing } else { &mut incoming }.push((path.clone(), link.peer));
        }
    }

    let (mut ports, mut obstacle) = (Ports { namespace, count: 0 }, None);
    let complete = poll(Some(cancel), PATIENCE, || {
        incoming.iter().for_each(|(adapter, peer)| bluez.trust(adapter, *peer));
        pan_bridges
            .iter_mut()
            .filter(|pan_bridge| pan_bridge.awaited > 0)
            .try_for_each(|p| ports.admit(p))?;
        obstacle = None;
        if let Some((adapter, peer)) = outgoing.last() {
            match bluez.dial(adapter, *peer).with_context(|| format!("no link to {peer}")) {
                Ok(interface) => ports.adopt(interface.parse()?).map(|()| drop(outgoing.pop()))?,
                Err(error) => obstacle = Some(error),
            }
        }
        Ok(outgoing.is_empty() && pan_bridges.iter().all(|pan_bridge| pan_bridge.awaited == 0))
    })?;
    if complete {
        return Ok(());
    }
    Err(obstacle.unwrap_or_else(|| anyhow!("a neighbour did not connect")).context("Bluetooth"))
}
