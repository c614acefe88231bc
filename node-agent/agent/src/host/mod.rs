//! The machine under the agent: what it is, what it uses, and changes to its network.

mod filter;
mod interface;
pub mod inventory;
mod journal;
pub mod memory;
mod network;
pub mod process;
mod usage;

pub use filter::Filter;
pub use interface::InterfaceName;
pub use journal::Journal;
pub use network::configure;
pub use usage::{Datagrams, Meter, traffic_of};
