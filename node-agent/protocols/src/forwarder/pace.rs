//! Holds a node to the speed of another device. The work is really done, and its results then wait
//! until that device's single core would have had them.

use serde::{Deserialize, Serialize};

use crate::PacketBuffer;
use crate::packet_buffer::Place;
use crate::record::Counters;

/// Of IP and UDP, around each frame.
const HOP_HEADERS: u64 = 28;

/// Nanoseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Device {
    /// This and the next: for each frame sent or received.
    pub per_frame: u64,
    pub per_byte: u64,
    /// Each time that a packet passes the protocol.
    pub per_packet: u64,
    pub sign: u64,
    pub verify: u64,
}

pub(super) struct Pace {
    device: Device,
    room: u64,
    /// It runs on from when packets arrived, so a host that wakes late catches up.
    pub free_at: u64,
}

impl Pace {
    pub fn new(device: Device, room: u16) -> Self {
        Self { device, room: room.into(), free_at: 0 }
    }

    fn radio_work(&self, buffer: &PacketBuffer) -> u64 {
        let bytes = buffer.bytes.len() as u64;
        let frames = bytes.div_ceil(self.room);
        frames * self.device.per_frame + (bytes + frames * HOP_HEADERS) * self.device.per_byte
    }

    fn spend(&mut self, buffer: &PacketBuffer, cost: u64, counters: &mut Counters) {
        self.free_at = self.free_at.max(buffer.arrived) + cost;
        counters.device_busy += cost;
    }

    /// Charges for all that comes before the protocol's decision.
    pub fn take_in(&mut self, buffer: &mut PacketBuffer, counters: &mut Counters) {
        buffer.verifying_ns = u64::from(buffer.signatures_checked) * self.device.verify;
        let mut cost = buffer.verifying_ns;
        // A buffer that had to wait comes by again.
        if !std::mem::replace(&mut buffer.paced, true) {
            cost += self.device.per_packet;
            cost += if buffer.place == Place::Source { 0 } else { self.radio_work(buffer) };
        }
        self.spend(buffer, cost, counters);
    }

    /// Charges for the rest, and returns when the buffer may leave.
    pub fn give_out(&mut self, buffer: &mut PacketBuffer, counters: &mut Counters) -> u64 {
        buffer.signing_ns = u64::from(buffer.signed) * self.device.sign;
        let sending = if buffer.place == Place::Destination { 0 } else { self.radio_work(buffer) };
        self.spend(buffer, buffer.signing_ns + sending, counters);
        self.free_at
    }
}
