//! BlueZ, over D-Bus. It ends what a caller has set up when that caller goes away.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dbus::arg::{PropMap, RefArg, Variant, prop_cast};
use dbus::blocking::stdintf::org_freedesktop_dbus::{ObjectManager, Properties};
use dbus::blocking::{Connection, Proxy};
use serde::{Deserialize, Serialize};

use super::pairing;
use crate::sys::cancel::Service;
use crate::wire::Mac;

const ADAPTER: &str = "org.bluez.Adapter1";
const DEVICE: &str = "org.bluez.Device1";
const NETWORK: &str = "org.bluez.Network1";
/// In the order to turn them on.
const SWITCHES: [&str; 3] = ["Powered", "Pairable", "Discoverable"];
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Bluez(Connection);

/// An adapter, and its dealings with the run's other nodes.
#[derive(Debug, Serialize, Deserialize)]
pub struct AdapterState {
    adapter: Mac,
    switches: Vec<(String, bool)>,
    peers: Vec<Peer>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Peer {
    address: Mac,
    paired: bool,
    trusted: bool,
    connected: bool,
}

fn device(adapter: &str, peer: Mac) -> String {
    format!("{adapter}/dev_{}", peer.to_string().to_uppercase().replace(':', "_"))
}

impl Bluez {
    pub fn connect() -> Result<Self> {
        Connection::new_system().map(Self).context("cannot reach BlueZ")
    }

    fn at<'a>(&'a self, path: &'a str) -> Proxy<'a, &'a Connection> {
        self.0.with_proxy("org.bluez", path, PATIENCE)
    }

    fn is(&self, path: &str, interface: &str, property: &str) -> Option<bool> {
        self.at(path).get(interface, property).ok()
    }

    fn call(&self, path: &str, interface: &str, method: &str) -> Result<()> {
        Ok(self.at(path).method_call(interface, method, ())?)
    }

    /// By name, as in hci0.
    pub fn adapters(&self) -> Result<Vec<(String, Mac)>> {
        let objects = self.at("/").get_managed_objects().context("cannot reach BlueZ")?;
        let adapter = |(path, interfaces): (dbus::Path, HashMap<String, PropMap>)| {
            let address = prop_cast::<String>(interfaces.get(ADAPTER)?, "Address")?;
            Some((path.rsplit('/').next()?.to_owned(), address.clone().try_into().ok()?))
        };
        let mut adapters: Vec<_> = objects.into_iter().filter_map(adapter).collect();
        adapters.sort();
        Ok(adapters)
    }

    /// An adapter's switches, and how many devices it is paired with.
    pub fn describe(&self, name: &str) -> String {
        let adapter = format!("/org/bluez/{name}");
        let on = SWITCHES.iter().filter(|switch| self.is(&adapter, ADAPTER, switch) == Some(true));
        let objects = self.at("/").get_managed_objects().unwrap_or_default();
        let own = objects.keys().filter(|path| path.starts_with(&format!("{adapter}/")));
        let paired = own.filter(|path| self.is(path, DEVICE, "Paired") == Some(true)).count();
        format!("{name}: {:?}, {paired} paired", Vec::from_iter(on))
    }

    pub fn path_of(&self, adapter: Mac) -> Result<String> {
        let found = self.adapters()?.into_iter().find(|&(_, address)| address == adapter);
        Ok(format!("/org/bluez/{}", found.with_context(|| format!("no adapter {adapter}"))?.0))
    }

    pub fn find(&self, adapter: Mac, peers: impl Iterator<Item = Mac>) -> Result<AdapterState> {
        let path = self.path_of(adapter)?;
        let switch = |name: &str| (name.to_owned(), self.is(&path, ADAPTER, name) == Some(true));
        let peer = |address| {
            let [paired, trusted, connected] = ["Paired", "Trusted", "Connected"]
                .map(|property| self.is(&device(&path, address), DEVICE, property) == Some(true));
            Peer { address, paired, trusted, connected }
        };
        Ok(AdapterState {
            adapter,
            switches: SWITCHES.map(switch).into(),
            peers: peers.map(peer).collect(),
        })
    }

    /// With a bridge, it also listens, and BlueZ puts each caller's interface in that bridge.
    pub fn switch_on(&self, adapter: &str, bridge: Option<&str>) -> Result<()> {
        let turn_on = |name| {
            let set = self.at(adapter).set(ADAPTER, name, true);
            set.with_context(|| {
                format!("{adapter} cannot be made {name}; is it blocked by rfkill?")
            })
        };
        SWITCHES[..2].iter().copied().try_for_each(turn_on)?;
        let Some(bridge) = bridge else { return Ok(()) };
        let server = "org.bluez.NetworkServer1";
        self.at(adapter).method_call::<(), _, _, _>(server, "Register", ("nap", bridge))?;
        turn_on(SWITCHES[2])
    }

    /// Until the result is dropped, these peers may pair with their adapters.
    pub fn expect(&self, peers: &[(String, Mac)]) -> Result<Service<()>> {
        pairing::accept_only(peers.iter().map(|(adapter, peer)| device(adapter, *peer)).collect())
    }

    /// Has an effect once the peer has first called.
    pub fn trust(&self, adapter: &str, peer: Mac) {
        let _ = self.at(&device(adapter, peer)).set(DEVICE, "Trusted", true);
    }

    /// Of a peer that this adapter calls.
    pub fn is_linked(&self, adapter: &str, peer: Mac) -> bool {
        self.is(&device(adapter, peer), NETWORK, "Connected") == Some(true)
    }

    /// Takes the next steps towards a link, and returns its interface once it is up.
    pub fn dial(&self, adapter: &str, peer: Mac) -> Result<String> {
        let device = device(adapter, peer);
        let Some(paired) = self.is(&device, DEVICE, "Paired") else {
            let classic: Box<dyn RefArg> = Box::new("bredr".to_owned());
            let filter = PropMap::from([("Transport".to_owned(), Variant(classic))]);
            self.at(adapter).method_call::<(), _, _, _>(
                ADAPTER,
                "SetDiscoveryFilter",
                (filter,),
            )?;
            // It refuses while the search is on.
            let _ = self.call(adapter, ADAPTER, "StartDiscovery");
            anyhow::bail!("it is not in sight");
        };
        // A search takes most of the radio's time.
        let _ = self.call(adapter, ADAPTER, "StopDiscovery");
        if !paired {
            self.call(&device, DEVICE, "Pair").context("cannot pair")?;
            // The peer's kernel can take the connection that it was paired on for idle, and end it.
            let _ = self.call(&device, DEVICE, "Disconnect");
        }
        let offers_pan = || self.is(&device, NETWORK, "Connected").is_some();
        if !offers_pan() {
            // This has BlueZ ask again which services the peer has.
            let _ = self.call(&device, DEVICE, "Connect");
            ensure!(offers_pan(), "it offers no PAN");
        }
        let (interface,) = self.at(&device).method_call(NETWORK, "Connect", ("nap",))?;
        Ok(interface)
    }
}

impl AdapterState {
    pub(super) fn restore(&self) -> Result<()> {
        // Without BlueZ or the adapter there is nothing to set, and no reason to stop the node.
        let reached = Bluez::connect().and_then(|bluez| Ok((bluez.path_of(self.adapter)?, bluez)));
        let Ok((adapter, bluez)) = reached else { return Ok(()) };
        for peer in &self.peers {
            let device = device(&adapter, peer.address);
            if bluez.is(&device, DEVICE, "Paired").is_none() {
                continue;
            }
            if !peer.paired && !peer.trusted {
                let path = dbus::Path::new(device).map_err(anyhow::Error::msg)?;
                bluez.at(&adapter).method_call::<(), _, _, _>(ADAPTER, "RemoveDevice", (path,))?;
                continue;
            }
            bluez.at(&device).set(DEVICE, "Trusted", peer.trusted)?;
            if !peer.connected {
                let _ = bluez.call(&device, DEVICE, "Disconnect");
            }
        }
        for (name, was) in self.switches.iter().rev() {
            // BlueZ makes adapters pairable while any pairing agent is there, also ours.
            let is_for_bluez = name == "Pairable" && *was;
            if !is_for_bluez && bluez.is(&adapter, ADAPTER, name) != Some(*was) {
                bluez.at(&adapter).set(ADAPTER, name, *was)?;
            }
        }
        Ok(())
    }
}
