//! What a forwarder is told about its trial, and what it lends to its protocol.

use std::net::IpAddr;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::frame::{Header, Kind, Member, Session};
use crate::ip::Packet;
use crate::{Bytes, Device, Misbehaviour, PacketBuffer};

pub const SECOND: u64 = 1_000_000_000;

pub struct Setup {
    pub me: Member,
    pub addresses: Vec<IpAddr>,
    /// A wired host runs no protocol. Each is given with the gateway that stands for it.
    pub hosts: Vec<(Member, Member)>,
    /// Tells this trial's frames from those of others.
    pub trial: u32,
    /// The controller's clock, in seconds since 1970, when the machine's clock read zero.
    pub epoch: u64,
    /// The most bytes in one datagram to a neighbour.
    pub room: u16,
    /// On the longest route, for which the MTU makes room.
    pub relays: u8,
    /// How many packets may wait, of this node's own and of others' each.
    pub queue: usize,
    /// By step. `None` for a proof, whose packets are free and are left alone by cheats.
    pub flows: Vec<Option<Flow>>,
    /// The ports that measurements use, in this trial and in others.
    pub flow_ports: Range<u16>,
    pub misbehaviour: Option<Misbehaviour>,
    /// During measurements, the node takes as long as this would.
    pub device: Option<Device>,
    /// How long a full packet and its reply may take on the slowest path. 0 if it is not known.
    pub round_trip: u64,
    /// How long one of this node's own packets waits for a route. 0 unless one is sought for it.
    pub route_patience: u64,
}

/// How to know a measurement's packets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flow {
    /// As in the IP header. 0 stands for any packet.
    pub protocol: u8,
    /// The server's.
    pub port: u16,
    /// Packets with less only set the flow up or acknowledge it.
    pub least_payload: u16,
    /// The times of single packets are kept.
    pub traced: bool,
    /// Those that are measured at the same time.
    #[serde(skip)]
    pub beside: Vec<Flow>,
}

impl Flow {
    pub(crate) fn includes(&self, packet: &Packet) -> bool {
        let on_port = packet.ports().is_none_or(|ports| ports.contains(&self.port));
        self.protocol == 0 || (packet.protocol() == self.protocol && on_port)
    }

    pub(crate) fn each(&self) -> impl Iterator<Item = &Flow> {
        std::iter::once(self).chain(&self.beside)
    }
}

/// A request to the provider's service station. It is repeated, with its number, until served.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    pub number: u32,
    /// Helper credits to turn into traffic credits.
    pub exchange: u64,
    /// Traffic credits to buy.
    pub buy: u64,
    pub renew: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Served {
    pub number: u32,
    pub exchanged: u64,
    pub bought: u64,
    pub certificate: Option<Bytes>,
}

pub(crate) struct Context {
    pub setup: Setup,
    /// Nanoseconds on the machine's clock.
    pub now: u64,
    pub step: u16,
    /// The latest step that a frame has shown to be over. It can come before the controller's word.
    pub ended: Option<u16>,
    /// Set by the protocol when buffers that wait may be able to go on.
    pub wake: bool,
    pub visit: Option<Visit>,
    /// What leaves next, in order.
    pub out: Vec<PacketBuffer>,
    spare: Vec<Vec<u8>>,
}

impl Context {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            now: 0,
            step: 0,
            ended: None,
            wake: false,
            visit: None,
            out: Vec::new(),
            spare: Vec::new(),
        }
    }

    /// The controller's clock.
    pub fn seconds(&self) -> u64 {
        self.setup.epoch + self.now / SECOND
    }

    pub fn flow(&self, step: u16) -> Option<&Flow> {
        self.setup.flows.get(usize::from(step))?.as_ref()
    }

    pub fn is_measured(&self, step: u16) -> bool {
        self.flow(step).is_some()
    }

    /// Says whether `step` is a measurement, and has not ended.
    pub fn is_measuring(&self, step: u16) -> bool {
        step >= self.step && Some(step) > self.ended && self.is_measured(step)
    }

    /// Sends a message of the protocol's own, ahead of the buffer that is being handled.
    pub fn emit(
        &mut self,
        kind: Kind,
        step: u16,
        destination: Member,
        body: &[u8],
    ) -> &mut PacketBuffer {
        let session = Session { step, source: self.setup.me, destination };
        let header = Header { trial: self.setup.trial, kind, session, ..Header::default() };
        let (buffer, index) =
            (PacketBuffer::wrap(self.buffer(), header, body, self.now), self.out.len());
        self.out.push(buffer);
        &mut self.out[index]
    }

    pub fn buffer(&mut self) -> Vec<u8> {
        self.spare.pop().unwrap_or_default()
    }

    pub fn recycle(&mut self, buffer: PacketBuffer) {
        let mut bytes = buffer.bytes;
        bytes.clear();
        self.spare.push(bytes);
    }
}
