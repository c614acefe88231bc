//! All that one node must do for one trial.

use std::collections::BTreeSet;
use std::fmt;
use std::net::Ipv4Addr;

use hoplab_protocols::{Device, Flow, Misbehaviour};
use serde::{Deserialize, Serialize};

use super::{Bytes, DaemonSettings, Hold, Programs, Schedule, Signed};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub run: String,
    pub trial: u32,
    /// Marks this trial's probes and frames.
    pub tag: u32,
    pub role: String,
    /// The controller's clock, in seconds since 1970. A node's own may be anywhere.
    pub issued_at: u64,
    pub network: Network,
    pub path: Option<PacketPath>,
    pub steps: Vec<Step>,
    pub radios: Option<Radios>,
    /// Set if nodes keep step without the controller.
    pub peers: Option<Peers>,
    /// How long a node with a meter rests before the first measurement.
    #[serde(default)]
    pub idle_ms: u32,
    pub clock: Option<ClockOffset>,
    pub programs: Option<Programs>,
    /// If set, the node keeps this many bytes of each frame.
    pub capture: Option<u16>,
    /// Set if the trial may fragment datagrams: how long the kernel is to wait for all fragments.
    pub reassembly_s: Option<u32>,
    pub schedule: Option<Schedule>,
    /// If set, the node reports its next hops to these link addresses.
    pub observed: Option<Vec<Ipv4Addr>>,
    pub hold: Option<Hold>,
}

/// The node's clock less the controller's. It is kept with the trial, and the agent has no use for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClockOffset {
    pub offset_ms: f64,
    pub within_ms: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Radios {
    /// By driver, as the agent's registry of radios reads them.
    #[serde(flatten)]
    pub drivers: serde_json::Value,
    /// The next trial wants the same of every node.
    pub keep: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peers {
    pub port: u16,
    pub key: Bytes,
    pub roles: Vec<String>,
    /// By then the node is back, whatever happens.
    pub seconds: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    pub address: Ipv4Addr,
    pub mac: Mac,
    pub mtu: u16,
    pub neighbours: Vec<Neighbour>,
    pub routes: Vec<Route>,
    pub blocked: Vec<Mac>,
    /// How many nodes `blocked` leaves out. If any, the filter drops all that it is not to hear.
    #[serde(default)]
    pub unlisted: u16,
    /// The filter counts what it drops on these UDP ports, by sender.
    pub probe_ports: Vec<u16>,
    /// In user space: the link addresses of the nodes that are not neighbours.
    #[serde(default)]
    pub strangers: Vec<Ipv4Addr>,
    /// Nodes keep their own addresses, and the agent filters and routes.
    #[serde(default)]
    pub user_space: bool,
    /// If set, `routes` only says where routes are to lead.
    #[serde(rename = "babel")]
    pub daemon: Option<DaemonSettings>,
    /// Nodes that it hears, and that do not hear it. No route leads through them.
    #[serde(default)]
    pub one_way: Vec<Neighbour>,
    /// Decides which frames a loss takes.
    pub loss_seed: Option<u32>,
    /// Traffic and routes use the IPv6 address that each of the plan's addresses stands for.
    #[serde(default)]
    pub ipv6: bool,
    /// Wired hosts that it is the gateway for.
    #[serde(default)]
    pub hosts: Vec<Ipv4Addr>,
    /// Set at both ends of a real cable.
    pub wire: Option<Cable>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cable {
    /// The node's address there. Its own may be in use on the same network.
    pub mac: Mac,
    /// `None`: its one Ethernet port.
    pub interface: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Neighbour {
    pub address: Ipv4Addr,
    pub mac: Mac,
    /// Read this and the next through `Neighbour::radio`.
    radio: Option<String>,
    #[serde(default)]
    bluetooth: bool,
    /// The share of its frames that the filter drops.
    #[serde(default)]
    pub loss: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub to: Ipv4Addr,
    pub via: Ipv4Addr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PacketPath {
    pub address: Ipv4Addr,
    pub port: u16,
    pub members: Vec<Member>,
    pub protocol: hoplab_protocols::Settings,
    pub scheme: Option<Scheme>,
    pub certificates: Vec<Signed>,
    /// Known only to this node and the provider.
    pub secret: Bytes,
    pub relays: u8,
    pub queue: u32,
    /// `None`: all, or a virtual node's share of them.
    pub cores: Option<u16>,
    pub first_flow_port: u16,
    pub last_flow_port: u16,
    pub misbehaviour: Option<Misbehaviour>,
    pub device: Option<Device>,
    /// Only the agent's own probes and flows enter the path here.
    #[serde(default)]
    pub without_tun: bool,
    /// Of a full packet on the slowest path, if the experiment's medium tells.
    #[serde(default)]
    pub round_trip_ms: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// Set for a wired host: the link address of the node that runs the protocol for it.
    pub gateway: Option<Ipv4Addr>,
    pub address: Ipv4Addr,
    pub link_address: Ipv4Addr,
    /// The interface's own address, by which a routing daemon may name it.
    pub alias: Option<Ipv4Addr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scheme {
    pub signature: String,
    pub hash: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Certificate {
    pub run: String,
    pub role: String,
    pub address: Ipv4Addr,
    pub scheme: Scheme,
    pub public_key: Bytes,
    pub not_before: u64,
    pub not_after: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// As the agent's registry of tasks reads it. `None` at a node that only relays.
    pub task: Option<serde_json::Value>,
    /// The step is left out if one of the first `needs` steps failed on any node.
    pub needs: u16,
    pub timeout_ms: u32,
    /// `None` for a proof.
    pub flow: Option<Flow>,
    /// Its task runs during the step before, and only reports in this one.
    #[serde(default)]
    pub alongside: bool,
    #[serde(default)]
    pub delay_ms: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Mac(pub [u8; 6]);

impl TryFrom<String> for Mac {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut bytes = [0; 6];
        let grouped = text.split(':').all(|group| group.len() == 2);
        match hex::decode_to_slice(text.replace(':', ""), &mut bytes) {
            Ok(()) if grouped => Ok(Self(bytes)),
            _ => Err(format!("{text:?} is not a MAC address")),
        }
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [a, b, c, d, e, f] = self.0;
        write!(formatter, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}")
    }
}

impl From<Mac> for String {
    fn from(mac: Mac) -> Self {
        mac.to_string()
    }
}

impl Neighbour {
    /// The driver of its link, unless that is on the node's own interface. Earlier controllers
    /// send only the flag.
    pub fn radio(&self) -> Option<&str> {
        self.radio.as_deref().or(self.bluetooth.then_some("bluetooth"))
    }
}

impl Network {
    /// All whose frames the filter lets through.
    pub fn audible(&self) -> impl Iterator<Item = &Neighbour> {
        self.neighbours.iter().chain(&self.one_way)
    }

    /// The run's other nodes.
    pub fn others(&self) -> impl Iterator<Item = Mac> {
        self.audible().map(|neighbour| neighbour.mac).chain(self.blocked.iter().copied())
    }

    pub fn destinations(&self) -> BTreeSet<Ipv4Addr> {
        let neighbours = self.neighbours.iter().map(|neighbour| neighbour.address);
        neighbours.chain(self.routes.iter().map(|route| route.to)).collect()
    }

    /// What its routing daemon offers routes to: itself first, then its hosts.
    pub fn announced(&self) -> impl Iterator<Item = Ipv4Addr> {
        [self.address].into_iter().chain(self.hosts.iter().copied())
    }
}

impl Plan {
    /// `None` with static routes. Earlier controllers name no daemon, and know only these two.
    pub fn daemon_name(&self) -> Option<&str> {
        let is_own = self.programs.as_ref().is_some_and(|programs| programs.routing.is_some());
        let named = self.network.daemon.as_ref()?.name.as_deref();
        named.or(Some(if is_own { "program" } else { "babeld" }))
    }

    pub fn finds_routes_on_demand(&self) -> bool {
        self.network.daemon.as_ref().is_some_and(|daemon| daemon.aodv.is_some())
    }

    /// A step, and those that run alongside it.
    pub fn group(&self, first: u16) -> impl Iterator<Item = (u16, &Step)> {
        let rest = (first..).zip(&self.steps[first.into()..]);
        rest.take_while(move |&(index, step)| step.alongside != (index == first))
    }
}
