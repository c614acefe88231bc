//! A routing daemon's settings, and what a node saw of its routes.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use super::Mac;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DaemonSettings {
    /// 0 if it has none.
    pub port: u16,
    pub hello_ms: u32,
    /// Read it through `Plan::daemon_name`.
    pub(crate) name: Option<String>,
    /// How else to know its frames.
    pub ip_protocol: Option<u8>,
    pub ether_type: Option<u16>,
    pub aodv: Option<AodvSettings>,
    /// All nodes, for a daemon that knows them only by MAC address.
    #[serde(default)]
    pub nodes: Vec<(Ipv4Addr, Mac)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AodvSettings {
    pub hello_loss: u8,
    pub route_timeout_ms: u32,
    pub node_traversal_ms: u32,
    pub net_diameter: u8,
    /// The measurements may use the routes that the proof has found.
    pub warm: bool,
    /// How long the packet path keeps a packet that has no route yet.
    pub discovery_ms: u32,
}

/// From then on, packets for `to` go to `via`. Nodes are named by link address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NextHop {
    /// Since the step began.
    pub at_ms: u32,
    /// Set if the protocol chose it for that node's packets. Without `via`, the route applies again.
    pub source: Option<Ipv4Addr>,
    pub to: Ipv4Addr,
    pub via: Option<Ipv4Addr>,
}

/// During one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoutingUse {
    pub seconds: f64,
    /// What the daemon sent.
    pub control_packets: u64,
    pub control_bytes: u64,
    /// Frames that could not be looked at in time.
    pub missed: u64,
    /// `None` if they were too many.
    pub next_hops: Option<Vec<NextHop>>,
    /// The last 32 bits of this node's addresses, by which a daemon may name it.
    pub aliases: Vec<Ipv4Addr>,
}
