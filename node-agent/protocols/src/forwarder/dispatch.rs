//! From finished parcels to the outlet, as many at once as the kernel takes in one call.

use super::{Forwarder, Machine, Outlet};
use crate::frame::Member;
use crate::parcel::Place;
use crate::{Parcel, fragments, ipv4};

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

fn way_of(parcel: &Parcel, outlet: &impl Outlet) -> Way {
    match parcel.place {
        Place::Destination if parcel.header.kind.carries_packet() => Way::Applications,
        Place::Destination => Way::Ends,
        _ if parcel.fault.is_some() => Way::Nowhere,
        _ => {
            outlet.next_hop(parcel.header.session.destination).map_or(Way::Nowhere, Way::Neighbour)
        }
    }
}

impl Burst {
    /// Packs the first parcels. Returns how many, and the length of their datagrams.
    fn pack(&mut self, parcels: &[Parcel], room: usize) -> (usize, usize) {
        let length = parcels[0].bytes.len();
        self.bytes.clear();
        if length > room {
            self.frames_split = self.frames_split.wrapping_add(1);
            fragments::split(&parcels[0].bytes, self.frames_split, room, &mut self.bytes);
            return (1, room);
        }
        let most = MOST_DATAGRAMS.min(MOST_BYTES / length).min(parcels.len());
        let equal = parcels[..most].iter().take_while(|p| p.bytes.len() == length).count();
        let count = equal + usize::from(equal < most && parcels[equal].bytes.len() < length);
        parcels[..count].iter().for_each(|parcel| self.bytes.extend_from_slice(&parcel.bytes));
        (count, length)
    }
}

impl Forwarder {
    pub(super) fn dispatch(&mut self, machine: &impl Machine, outlet: &mut impl Outlet) {
        let mut out = std::mem::take(&mut self.context.out);
        let mut rest = &mut out[..];
        while let Some(first) = rest.first() {
            let way = way_of(first, outlet);
            let next = rest.iter().take(MOST_DATAGRAMS);
            let mut count = next.take_while(|parcel| way_of(parcel, outlet) == way).count();
            if self.pace.is_some() {
                count = 1;
                self.keep_pace(&mut rest[0], machine);
            }
            let ready = machine.now();
            let taken = match way {
                Way::Applications => {
                    for parcel in &mut rest[..count] {
                        let relays = parcel.header.relays;
                        ipv4::age(parcel.body_mut(), relays);
                    }
                    outlet.deliver(&mut rest[..count].iter().map(Parcel::body))
                }
                Way::Neighbour(neighbour) => {
                    let length;
                    (count, length) =
                        self.burst.pack(&rest[..count], self.context.setup.room.into());
                    outlet.transmit(neighbour, &self.burst.bytes, length)
                }
                Way::Ends => true,
                Way::Nowhere => false,
            };
            let sending_ns = (machine.now() - ready) / count as u64;
            let done;
            (done, rest) = rest.split_at_mut(count);
            done.iter().for_each(|parcel| self.account(parcel, way, taken, ready, sending_ns));
        }
        out.drain(..).for_each(|parcel| self.context.recycle(parcel));
        self.context.out = out;
    }

    fn keep_pace(&mut self, parcel: &mut Parcel, machine: &impl Machine) {
        let step = parcel.header.session.step;
        if let Some(pace) = self.pace.as_mut().filter(|_| self.context.is_measuring(step)) {
            let counters = &mut self.counters[usize::from(step)];
            let due = pace.give_out(parcel, counters);
            machine.wait_until(due);
            let late = machine.now().saturating_sub(due);
            counters.device_late += late;
            let noticeable = NOTICEABLE_NS.max(due.saturating_sub(parcel.arrived) / 2);
            counters.device_late_frames += u64::from(late > noticeable);
        }
    }

    fn account(&mut self, parcel: &Parcel, way: Way, taken: bool, ready: u64, sending_ns: u64) {
        let counters = &mut self.counters[usize::from(parcel.header.session.step)];
        if let Some(fault) = parcel.fault {
            return counters.reject(parcel, fault);
        }
        counters.pass(parcel, taken, ready, sending_ns);
        if taken && !parcel.made_up && parcel.header.kind.carries_packet() {
            self.tracer.note(parcel, ready, &self.context);
            if let (Way::Neighbour(next_hop), Place::Relay) = (way, parcel.place) {
                self.protocol.forwarded(parcel, next_hop, &self.context);
            }
        }
    }
}
