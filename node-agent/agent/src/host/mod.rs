//! The machine under the agent: what it is, what it uses, and changes to its network.

mod babel;
pub mod broadcast;
mod filter;
mod interface;
pub mod inventory;
mod journal;
pub mod memory;
pub mod namespace;
mod network;
pub mod process;
mod routes;
mod usage;
pub mod watchdog;

pub use babel::{Babeld, prepare_routing};
pub use filter::{Filter, NeighbourFilter};
pub use interface::InterfaceName;
pub use journal::{Journal, Undo};
pub use network::{Interfaces, configure, reroute};
pub use routes::host_routes;
#[cfg(target_os = "linux")]
pub use usage::traffic_of;
pub use usage::{Datagrams, UsageCounter};
