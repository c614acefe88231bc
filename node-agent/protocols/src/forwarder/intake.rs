//! From bytes to buffers in the queue.

use super::Forwarder;
use crate::fragments::{self, Malformed};
use crate::frame::{HEADER_LEN, Header, Member, Session};
use crate::ip::{Packet, TCP};
use crate::packet_buffer::Place;
use crate::record::{Dropped, Reject};
use crate::{Flow, PacketBuffer};

impl Forwarder {
    /// Takes a packet from this node's applications.
    pub fn originate(&mut self, bytes: &[u8], arrived: u64) {
        // The kernel also offers IPv6 neighbour discovery and the like, which is not our traffic.
        let Some(packet) = Packet::parse(bytes) else { return };
        let Some(&destination) = self.members.get(&packet.destination()) else {
            self.broadcasts += u64::from(packet.is_users_broadcast());
            return;
        };
        let Some(step) = self.step_of(&packet) else { return };
        let session = Session { step, source: self.context.setup.me, destination };
        let (trial, kind) = (self.context.setup.trial, self.protocol.kind_of(&packet));
        let header = Header { trial, kind, session, ..Header::default() };
        let buffer = PacketBuffer::wrap(self.context.buffer(), header, bytes, arrived);
        self.enqueue(buffer);
    }

    /// A TCP connection goes on after its measurement, to close or to send what was dropped. That
    /// is charged to its own step. `None` if it is left over from an earlier trial.
    fn step_of(&self, packet: &Packet) -> Option<u16> {
        let (current, setup) = (self.context.step, &self.context.setup);
        let ports = packet.ports().filter(|_| packet.protocol() == TCP);
        if !ports.is_some_and(|ports| ports.iter().any(|port| setup.flow_ports.contains(port))) {
            return Some(current);
        }
        (0..=current).rev().find(|&step| {
            let mut flows = self.context.flow(step).into_iter().flat_map(Flow::each);
            flows.any(|flow| ports.is_some_and(|ports| ports.contains(&flow.port)))
        })
    }

    /// Takes a datagram from a neighbour, or from a stranger if `from` is `None`.
    pub fn receive(&mut self, from: Option<Member>, datagram: &[u8], arrived: u64) {
        if let Err(reason) = self.unpack(from, datagram, arrived) {
            self.counters[usize::from(self.context.step)].refuse(reason);
        }
    }

    /// Takes a datagram that one neighbour sent to another node.
    pub fn overhear(&mut self, from: Member, to: Member, datagram: &[u8]) {
        let (setup, header) = (&self.context.setup, Header::parse(datagram));
        let is_ours = |header: &Header| {
            let Session { step, source, destination } = header.session;
            let has_members = usize::from(source.max(destination)) < setup.addresses.len();
            header.trial == setup.trial && has_members && usize::from(step) < setup.flows.len()
        };
        if let Some(header) = header.filter(is_ours).filter(|header| header.kind.carries_packet()) {
            let mut buffer =
                PacketBuffer::unwrap(self.context.buffer(), header, from, Place::Relay);
            buffer.bytes.extend_from_slice(datagram);
            buffer.by_route = Some(to);
            self.protocol.overheard(&buffer, &self.context);
            self.context.recycle(buffer);
            self.tick_at = Some(0);
        }
    }

    fn unpack(&mut self, from: Option<Member>, bytes: &[u8], arrived: u64) -> Result<(), Reject> {
        let from = from.ok_or(Reject::Foreign)?;
        let frame =
            match fragments::is_piece(bytes).then(|| self.reassembler.add(from, bytes, arrived)) {
                None => bytes,
                Some(Ok(Some(joined))) => joined,
                Some(Ok(None)) => return Ok(()),
                Some(Err(Malformed)) => return Err(Reject::Malformed),
            };
        let header = Header::parse(frame).ok_or(Reject::Malformed)?;
        let (setup, Session { step, source, destination }) = (&self.context.setup, header.session);
        let address = |member| setup.addresses.get(usize::from(member)).ok_or(Reject::Foreign);
        let ends = (*address(source)?, *address(destination)?);
        if header.trial != setup.trial || usize::from(step) >= setup.flows.len() {
            return Err(Reject::Foreign);
        }
        let mut hop_limit = u8::MAX;
        if header.kind.carries_packet() {
            let packet = Packet::parse(&frame[HEADER_LEN..header.body_end()]);
            let is_of = |address, member| self.members.get(&address) == Some(&member);
            let packet = packet.filter(|p| {
                (p.source(), p.destination()) == ends
                    || (is_of(p.source(), source) && is_of(p.destination(), destination))
            });
            hop_limit = packet.ok_or(Reject::Malformed)?.ttl();
        }
        let place = if destination == setup.me { Place::Destination } else { Place::Relay };
        if place == Place::Relay && hop_limit.saturating_sub(header.relays) <= 1 {
            return Err(Reject::HopLimit);
        }
        let mut buffer = PacketBuffer::unwrap(self.context.buffer(), header, from, place);
        buffer.bytes.extend_from_slice(frame);
        buffer.arrived = arrived;
        self.enqueue(buffer);
        Ok(())
    }

    /// The accounts of a step are closed one step after its end.
    fn enqueue(&mut self, buffer: PacketBuffer) {
        let Header { kind, session, .. } = buffer.header;
        if kind.carries_packet() && session.step + 1 < self.context.step {
            self.discard(buffer, Dropped::Late);
        } else if let Some(buffer) = self.queues.push(buffer) {
            self.discard(buffer, Dropped::QueueFull);
        }
    }
}
