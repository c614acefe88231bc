//! What a node can do. Radios and routing daemons name their own abilities.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ability(pub &'static str);

impl Ability {
    pub const RELAY: Self = Self("relay");
    pub const CRYPTO: Self = Self("crypto");
    pub const MULTIPARTY: Self = Self("dialogues");
    pub const FLOWS: Self = Self("flows");
    pub const OVERLAP: Self = Self("overlap");
    pub const INSPECTION: Self = Self("inspection");
    pub const FILTER: Self = Self("filter");
    pub const FORWARDING: Self = Self("forwarding");
    pub const ALLOW_LIST: Self = Self("allow-list");
    pub const TIMELINE: Self = Self("timeline");
    pub const MOBILITY: Self = Self("mobility");
    pub const CAPTURE: Self = Self("capture");
    pub const COMMANDS: Self = Self("commands");
    pub const SHELL: Self = Self("shell");
    pub const IPV6: Self = Self("ipv6");
    pub const BACKBONE: Self = Self("backbone");
    pub const EVENTS: Self = Self("events");
    pub const TUN: Self = Self("tun");
    pub const IPERF3: Self = Self("iperf3");
    pub const IPERF3_UDP: Self = Self("iperf3-udp");
    pub const WIDTH: Self = Self("width");
    pub const METER: Self = Self("meter");
}
