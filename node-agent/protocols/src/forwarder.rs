//! What all protocols share: framing, numbering, the hop limit and counting.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;

use crate::frame::{self, Frame, Header};
use crate::{Arrival, Counters, Place, Protocol, Reject, Session, ipv4};

/// Where a [`Forwarder`]'s output goes. Both methods say whether the bytes were taken.
pub trait Outlet {
    fn send_toward(&mut self, destination: Ipv4Addr, frame: &[u8]) -> bool;
    fn deliver(&mut self, packet: &[u8]) -> bool;
}

pub struct Forwarder {
    address: Ipv4Addr,
    members: HashSet<Ipv4Addr>,
    trial: u32,
    protocol: Box<dyn Protocol>,
    /// By the step in which a packet started, so a late one is not charged to the next step.
    counters: Vec<Counters>,
    next_sequence: HashMap<Session, u64>,
    outgoing: Vec<u8>,
}

impl Forwarder {
    /// `trial` tells this trial's frames from those of others. `members` bounds the sessions kept.
    pub fn new(
        address: Ipv4Addr,
        members: HashSet<Ipv4Addr>,
        trial: u32,
        steps: usize,
        protocol: Box<dyn Protocol>,
    ) -> Self {
        let counters = vec![Counters::default(); steps];
        let (next_sequence, outgoing) = Default::default();
        Self { address, members, trial, protocol, counters, next_sequence, outgoing }
    }

    /// The most bytes that a frame adds to its packet.
    pub fn overhead(&self) -> usize {
        frame::HEADER_LEN + self.protocol.trailer_len()
    }

    pub fn counters(&self) -> &[Counters] {
        &self.counters
    }

    /// Takes a packet from this node's applications during `step`.
    pub fn originate(&mut self, step: u16, packet: &[u8], outlet: &mut impl Outlet) {
        // The kernel also offers IPv6 neighbour discovery and the like, which is not our traffic.
        let Some(ip) = ipv4::Header::parse(packet) else { return };
        let Some(counters) = self.counters.get_mut(usize::from(step)) else { return };
        if !self.members.contains(&ip.destination) {
            return;
        }
        let session = Session { step, source: self.address, destination: ip.destination };
        let next = self.next_sequence.entry(session).or_default();
        let sequence = std::mem::replace(next, *next + 1);
        counters.originated += 1;

        self.outgoing.clear();
        Header { relays: 0, step, trial: self.trial, sequence }.write(&mut self.outgoing);
        self.outgoing.extend(&packet[..ip.packet_len]);
        match self.protocol.seal(sequence, &self.outgoing[frame::RELAYS + 1..], counters) {
            Ok(trailer) => {
                self.outgoing.extend(trailer);
                counters.unsent += u64::from(!outlet.send_toward(ip.destination, &self.outgoing));
            }
            Err(reason) => counters.reject(reason),
        }
    }

    /// Takes a frame from a neighbour. One that names no step of this trial counts under `step`.
    pub fn receive(&mut self, step: u16, now: u64, bytes: &mut [u8], outlet: &mut impl Outlet) {
        let (step, outcome) = match self.parse(bytes) {
            Ok(frame) => (frame.header.step, self.pass_on(&frame, now, bytes, outlet)),
            Err(reason) => (step, Err(reason)),
        };
        if let (Err(reason), Some(counters)) = (outcome, self.counters.get_mut(usize::from(step))) {
            counters.reject(reason);
        }
    }

    fn parse(&self, bytes: &[u8]) -> Result<Frame, Reject> {
        let frame = Frame::parse(bytes)?;
        let ours = frame.header.trial == self.trial
            && usize::from(frame.header.step) < self.counters.len()
            && self.members.contains(&frame.ip.source)
            && self.members.contains(&frame.ip.destination);
        if ours { Ok(frame) } else { Err(Reject::Foreign) }
    }

    fn pass_on(
        &mut self,
        frame: &Frame,
        now: u64,
        bytes: &mut [u8],
        outlet: &mut impl Outlet,
    ) -> Result<(), Reject> {
        let Header { relays, step, sequence, .. } = frame.header;
        let ipv4::Header { source, destination, ttl, .. } = frame.ip;
        let place = if destination == self.address { Place::Destination } else { Place::Relay };
        if place == Place::Relay && ttl.saturating_sub(relays) <= 1 {
            return Err(Reject::HopLimit);
        }
        let counters = &mut self.counters[usize::from(step)];
        let arrival = Arrival {
            session: Session { step, source, destination },
            place,
            now,
            covered: &bytes[frame.covered()],
            trailer: &bytes[frame.packet().end..],
            sequence,
        };
        self.protocol.admit(&arrival, counters)?;

        let (taken, done) = match place {
            Place::Relay => {
                bytes[frame::RELAYS] = relays + 1;
                (outlet.send_toward(destination, bytes), &mut counters.forwarded)
            }
            Place::Destination => {
                let packet = &mut bytes[frame.packet()];
                ipv4::age(packet, relays);
                (outlet.deliver(packet), &mut counters.delivered)
            }
        };
        *done += u64::from(taken);
        counters.unsent += u64::from(!taken);
        Ok(())
    }
}
