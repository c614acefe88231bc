//! Where buffers wait. Every queue is bounded, and drops what comes when it is full.

use std::collections::VecDeque;

use crate::PacketBuffer;
use crate::packet_buffer::Place;

/// The protocol's messages go first. Own packets and others' take turns, so that a flood in one
/// direction cannot starve the other.
const MESSAGES: usize = 0;
const OWN: usize = 1;
const OTHERS: usize = 2;

pub struct Queues {
    limit: usize,
    ready: [VecDeque<PacketBuffer>; 3],
    /// For a certificate or for credit.
    waiting: Vec<PacketBuffer>,
    own_turn: bool,
}

fn lane(buffer: &PacketBuffer) -> usize {
    match buffer.place {
        _ if !buffer.header.kind.carries_packet() => MESSAGES,
        Place::Source => OWN,
        _ => OTHERS,
    }
}

impl Queues {
    pub fn new(limit: usize) -> Self {
        Self { limit, ready: Default::default(), waiting: Vec::new(), own_turn: false }
    }

    /// Gives the buffer back if there is no room.
    pub fn push(&mut self, buffer: PacketBuffer) -> Option<PacketBuffer> {
        let queue = &mut self.ready[lane(&buffer)];
        if queue.len() >= self.limit {
            return Some(buffer);
        }
        queue.push_back(buffer);
        None
    }

    /// Likewise.
    pub fn hold(&mut self, buffer: PacketBuffer) -> Option<PacketBuffer> {
        if self.waiting.len() >= self.limit {
            return Some(buffer);
        }
        self.waiting.push(buffer);
        None
    }

    /// Puts the waiting buffers back, ahead of those that came after them.
    pub fn wake(&mut self) {
        // One batch can hold a later buffer while screening, and then an earlier one.
        self.waiting.sort_by_key(|buffer| buffer.arrived);
        for buffer in self.waiting.drain(..).rev() {
            self.ready[lane(&buffer)].push_front(buffer);
        }
    }

    pub fn next(&mut self) -> Option<PacketBuffer> {
        self.own_turn = !self.own_turn;
        let order = if self.own_turn { [MESSAGES, OWN, OTHERS] } else { [MESSAGES, OTHERS, OWN] };
        order.into_iter().find_map(|lane| self.ready[lane].pop_front())
    }

    pub fn has_work(&self) -> bool {
        self.ready.iter().any(|queue| !queue.is_empty())
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn take_packets_before(&mut self, step: u16) -> Vec<PacketBuffer> {
        self.wake();
        let mut taken = Vec::new();
        for queue in &mut self.ready[OWN..] {
            let (old, new): (VecDeque<_>, _) =
                queue.drain(..).partition(|buffer| buffer.header.session.step < step);
            taken.extend(old);
            queue.extend(new);
        }
        taken
    }
}
