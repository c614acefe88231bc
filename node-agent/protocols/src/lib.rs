//! Forwarding protocols as state machines without I/O.
//!
//! The caller hands a [`Forwarder`] packets, frames and the time, and gets its output through an
//! [`Outlet`]. A protocol decides only what wraps a packet and whether a frame may go on.

mod counters;
mod credentials;
mod forwarder;
mod frame;
mod ipv4;
mod pass;
mod replay;
mod scp;
#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

pub use counters::{Counters, Reject};
pub use credentials::{Certified, Credentials};
pub use forwarder::{Forwarder, Outlet};

macro_rules! registry {
    ($($name:literal => $variant:ident($settings:ty),)*) => {
        /// A protocol and its options, as a plan names them.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "type")]
        pub enum Settings {
            $(#[serde(rename = $name)] $variant($settings),)*
        }

        impl Settings {
            pub fn build(&self, credentials: Credentials) -> Result<Box<dyn Protocol>, SetupError> {
                match self {
                    $(Self::$variant(settings) => settings.build(credentials),)*
                }
            }
        }
    };
}

registry! {
    "pass" => Pass(pass::Settings),
    "scp" => Scp(scp::Settings),
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the protocol signs packets, but the plan names no signature scheme")]
    NoScheme,
    #[error("sign_every must be at least 1")]
    NeverSigns,
}

/// One direction of traffic during one step of a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Session {
    pub step: u16,
    pub source: Ipv4Addr,
    pub destination: Ipv4Addr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Relay,
    Destination,
}

/// A received frame, cut into its parts.
pub struct Arrival<'a> {
    pub session: Session,
    pub place: Place,
    /// Seconds since 1970 on the controller's clock.
    pub now: u64,
    /// Everything that stays the same from hop to hop, up to the end of the packet.
    pub covered: &'a [u8],
    /// What the source's protocol appended to `covered`.
    pub trailer: &'a [u8],
    /// The packet's number in its session, from 0.
    pub sequence: u64,
}

pub trait Protocol: Send {
    /// The longest trailer, for which the path's MTU makes room.
    fn trailer_len(&self) -> usize;

    /// Returns the trailer for a packet that starts at this node.
    fn seal(
        &mut self,
        sequence: u64,
        covered: &[u8],
        counters: &mut Counters,
    ) -> Result<Vec<u8>, Reject>;

    /// Decides whether a frame may be forwarded or delivered.
    fn admit(&mut self, arrival: &Arrival, counters: &mut Counters) -> Result<(), Reject>;
}
