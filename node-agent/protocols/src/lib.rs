//! Forwarding protocols as state machines without I/O.
//!
//! The caller hands a [`Forwarder`] packets and datagrams, lends it a clock and cores, and gets its
//! output through an [`Sink`]. A protocol decides what wraps a packet and whether a frame may go
//! on. It only asks for signatures to be made and checked, so that the forwarder can time them and
//! spread them over cores.

mod bytes;
mod cashnet;
mod cheat;
mod context;
mod credentials;
mod forwarder;
pub mod fragments;
mod frame;
mod ip;
mod packet_buffer;
mod pass;
pub mod program;
mod record;
mod replay;
mod scp;
mod signing;
mod sprite;
#[cfg(feature = "testing")]
pub mod testing;

use serde::{Deserialize, Serialize};

pub use bytes::Bytes;
pub use cheat::Misbehaviour;
pub use context::{Flow, Served, Setup, Visit};
pub use credentials::{Authority, Certified, Credentials};
pub use forwarder::{Device, Forwarder, Machine, Onward, Report, Sink, Totals};
pub use frame::{HEADER_LEN, Member};
pub use packet_buffer::{PacketBuffer, Place};
pub use record::{Counters, Passage};

use context::Context;
use frame::Kind;
use record::Reject;

macro_rules! registry {
    ($($name:literal => $variant:ident($settings:ty),)*) => {
        /// A protocol and its options, as a plan names them.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "type")]
        pub enum Settings {
            $(#[serde(rename = $name)] $variant($settings),)*
        }

        impl Settings {
            fn build(&self, credentials: &Credentials) -> Result<Box<dyn Protocol>, SetupError> {
                match self {
                    $(Self::$variant(settings) => Ok(Box::new(settings.build(credentials)?)),)*
                }
            }
        }
    };
}

registry! {
    "pass" => Pass(pass::Settings),
    "scp" => Scp(scp::Settings),
    "sprite" => Sprite(sprite::Settings),
    "cashnet" => Cashnet(cashnet::Settings),
    "program" => Program(program::Settings),
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the plan is incomplete: {0}")]
    Plan(&'static str),
    #[error("a certificate is not the controller's, or is for another run or scheme")]
    Certificate,
    #[error("an MTU of {0} is too small for the packet path")]
    Mtu(u16),
}

/// Something that a node hands in to the provider at the end of a trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Claim {
    Confirmation(scp::Confirmation),
    Receipt(sprite::Receipt),
    Wallet(cashnet::Wallet),
}

/// Why a buffer does not go on now.
enum Halt {
    Reject(Reject),
    /// It is tried again when the protocol wakes it, and rejected if that takes too long.
    Wait(Reject),
}

impl From<Reject> for Halt {
    fn from(reason: Reject) -> Self {
        Self::Reject(reason)
    }
}

trait Protocol: Send {
    /// The most that follows the packet in a frame that has passed `relays` relays.
    fn trailer_len(&self, relays: u8) -> usize;

    /// Adds the trailer to a packet that starts at this node.
    fn seal(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt>;

    /// Looks at a frame from a neighbour, and names the signatures to check.
    fn screen(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt>;

    /// Once they are checked, decides whether the frame goes on. Only this may trust the frame.
    fn admit(&mut self, buffer: &mut PacketBuffer, context: &mut Context) -> Result<(), Halt>;

    /// Each kind is numbered by itself.
    fn kind_of(&self, _packet: &ip::Packet) -> Kind {
        Kind::Data
    }

    /// After how many packets the pattern of signed and unsigned ones repeats.
    fn period(&self) -> u64 {
        1
    }

    /// A packet of another node has left for `next_hop`, with its signatures in place.
    fn forwarded(&mut self, _parcel: &PacketBuffer, _next_hop: Member, _context: &Context) {}

    /// A neighbour has sent this to the node that `by_route` names.
    fn overheard(&mut self, _buffer: &PacketBuffer, _context: &Context) {}

    /// Says whether a checked frame is one that its source sends only after the frame's step.
    fn shows_step_ended(&self, _buffer: &PacketBuffer) -> bool {
        false
    }

    /// A new step has begun.
    fn enter(&mut self, _context: &mut Context) {}

    /// Does what is due, and returns when to be called again.
    fn tick(&mut self, _context: &mut Context) -> Option<u64> {
        None
    }

    fn served(&mut self, _answer: &Served, _context: &mut Context) {}

    /// False while an answer is awaited that the accounts depend on.
    fn settled(&self, _context: &Context) -> bool {
        true
    }

    fn claims(&self) -> Vec<Claim> {
        Vec::new()
    }
}
