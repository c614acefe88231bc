//! From finished buffers to the sink, as many at once as the kernel takes in one call.

use super::{Forwarder, Machine, Onward, Sink};
use crate::frame::{Kind, Member};
use crate::packet_buffer::Place;
use crate::{PacketBuffer, fragments, ip};

/// The limits of UDP segmentation offload.
const MOST_DATAGRAMS: usize = 64;
const MOST_BYTES: usize = 65_000;
/// Waking a thread can take this long on an idle machine.
const NOTICEABLE_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct Burst {
    bytes: Vec<u8>,
    frames_split: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Applications,
    Neighbour(Member),
    /// A message for this node, which its protocol has read.
    Ends,
    Nowhere,
}

fn way_of(buffer: &PacketBuffer, sink: &impl Sink) -> Way {
    match buffer.place {
        Place::Destination if buffer.header.kind.carries_packet() => Way::Applications,
        Place::Destination => Way::Ends,
        _ if buffer.fault.is_some() => Way::Nowhere,
        _ => {
            let next_hop =
                buffer.through.or_else(|| sink.next_hop(buffer.header.session.destination));
            next_hop.map_or(Way::Nowhere, Way::Neighbour)
        }
    }
}

impl Burst {
    /// Packs the first buffers. Returns how many, and the length of their datagrams.
    fn pack(&mut self, buffers: &[PacketBuffer], room: usize) -> (usize, usize) {
        let length = buffers[0].bytes.len();
        self.bytes.clear();
        if length > room {
            self.frames_split = self.frames_split.wrapping_add(1);
            fragments::split(&buffers[0].bytes, self.frames_split, room, &mut self.bytes);
            return (1, room);
        }
        let most = MOST_DATAGRAMS.min(MOST_BYTES / length).min(buffers.len());
        let equal = buffers[..most].iter().take_while(|p| p.bytes.len() == length).count();
        let count = equal + usize::from(equal < most && buffers[equal].bytes.len() < length);
        buffers[..count].iter().for_each(|buffer| self.bytes.extend_from_slice(&buffer.bytes));
        (count, length)
    }
}

impl Forwarder {
    pub(super) fn dispatch(&mut self, machine: &impl Machine, sink: &mut impl Sink) {
        let mut out = std::mem::take(&mut self.context.out);
        let mut rest = &mut out[..];
        while let Some(first) = rest.first() {
            let way = way_of(first, sink);
            let next = rest.iter().take(MOST_DATAGRAMS);
            let mut count = next.take_while(|buffer| way_of(buffer, sink) == way).count();
            if self.pace.is_some() {
                count = 1;
                self.keep_pace(&mut rest[0], machine);
            }
            let ready = machine.now();
            let taken = match way {
                Way::Applications => {
                    for buffer in &mut rest[..count] {
                        let relays = buffer.header.relays;
                        ip::age(buffer.body_mut(), relays);
                    }
                    sink.deliver(&mut rest[..count].iter().map(PacketBuffer::body))
                }
                Way::Neighbour(neighbour) => {
                    let length;
                    (count, length) =
                        self.burst.pack(&rest[..count], self.context.setup.room.into());
                    sink.transmit(neighbour, &self.burst.bytes, length)
                }
                Way::Ends => true,
                Way::Nowhere => false,
            };
            let sending_ns = (machine.now() - ready) / count as u64;
            let done;
            (done, rest) = rest.split_at_mut(count);
            for buffer in done.iter() {
                let (session, is_lost) = (buffer.header.session, way == Way::Nowhere);
                // One that has waited in vain must not start another search.
                let is_news = !is_lost || (buffer.place == Place::Relay && buffer.fault.is_none());
                if is_news && buffer.header.kind != Kind::Message {
                    let taken = buffer.through.map_or(Onward::ByRoute, Onward::Through);
                    let onward = if is_lost { Onward::NoRoute } else { taken };
                    sink.note_way(session.source, session.destination, onward);
                }
                self.account(buffer, way, taken, ready, sending_ns);
            }
        }
        out.drain(..).for_each(|buffer| self.context.recycle(buffer));
        self.context.out = out;
    }

    fn keep_pace(&mut self, buffer: &mut PacketBuffer, machine: &impl Machine) {
        let step = buffer.header.session.step;
        if let Some(pace) = self.pace.as_mut().filter(|_| self.context.is_measuring(step)) {
            let counters = &mut self.counters[usize::from(step)];
            let due = pace.give_out(buffer, counters);
            machine.wait_until(due);
            let late = machine.now().saturating_sub(due);
            counters.device_late += late;
            let noticeable = NOTICEABLE_NS.max(due.saturating_sub(buffer.arrived) / 2);
            counters.device_late_frames += u64::from(late > noticeable);
        }
    }

    fn account(
        &mut self,
        buffer: &PacketBuffer,
        way: Way,
        taken: bool,
        ready: u64,
        sending_ns: u64,
    ) {
        let counters = &mut self.counters[usize::from(buffer.header.session.step)];
        if let Some(fault) = buffer.fault {
            return counters.reject(buffer, fault);
        }
        counters.pass(buffer, taken, ready, sending_ns);
        if taken && !buffer.made_up && buffer.header.kind.carries_packet() {
            self.tracer.note(buffer, ready, &self.context);
            if let (Way::Neighbour(next_hop), Place::Relay) = (way, buffer.place) {
                self.protocol.forwarded(buffer, next_hop, &self.context);
            }
        }
    }
}
