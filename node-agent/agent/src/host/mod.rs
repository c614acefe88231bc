//! The machine under the agent: what it is, what it uses, and changes to its network.

mod addressing;
pub mod backbone;
pub mod broadcast;
mod changes;
pub mod checks;
pub mod disk;
pub mod family;
mod filter;
pub mod firewall;
pub mod freezes;
mod interface;
pub mod inventory;
mod ipv6;
mod journal;
pub mod loss;
pub mod memory;
pub mod namespace;
mod netlink;
mod network;
mod nft_changes;
mod nft_table;
pub mod packet_socket;
mod ping;
mod policy;
pub mod process;
mod routes;
mod routing;
pub mod routing_frames;
pub mod tool_group;
mod usage;
pub mod watchdog;

pub use addressing::Addressing;
pub use changes::NetworkChange;
pub use family::Family;
pub use filter::{BLOCKED, Filter, NeighbourFilter};
pub use interface::InterfaceName;
pub use journal::{Incomplete, Journal, Undo};
pub use network::{
    Interfaces, LINK_ADDRESSES, add_neighbours, configure, describe_sysctls, reroute,
};
pub use nft_changes::{SetChange, change_sets};
pub use ping::allow_ping;
pub use policy::MESH_INTERFACE;
pub use routes::{KernelRoutes, NO_ROUTE_YET};
pub use routing::{
    SUBNET_LABEL, add_group_address, add_subnet, allow_any_tables, allow_forwarding_changes,
    keep_only_subnet, prepare_routing,
};
#[cfg(target_os = "linux")]
pub use usage::traffic_of;
pub use usage::{Datagrams, UsageCounter};
