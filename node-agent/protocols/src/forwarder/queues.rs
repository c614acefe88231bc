//! Where parcels wait. Every queue is bounded, and drops what comes when it is full.

use std::collections::VecDeque;

use crate::Parcel;
use crate::parcel::Place;

/// The protocol's messages go first. Own packets and others' take turns, so that a flood in one
/// direction cannot starve the other.
const MESSAGES: usize = 0;
const OWN: usize = 1;
const OTHERS: usize = 2;

pub struct Queues {
    limit: usize,
    ready: [VecDeque<Parcel>; 3],
    /// For a certificate or for credit.
    waiting: Vec<Parcel>,
    own_turn: bool,
}

fn lane(parcel: &Parcel) -> usize {
    match parcel.place {
        _ if !parcel.header.kind.carries_packet() => MESSAGES,
        Place::Source => OWN,
        _ => OTHERS,
    }
}

impl Queues {
    pub fn new(limit: usize) -> Self {
        Self { limit, ready: Default::default(), waiting: Vec::new(), own_turn: false }
    }

    /// Gives the parcel back if there is no room.
    pub fn push(&mut self, parcel: Parcel) -> Option<Parcel> {
        let queue = &mut self.ready[lane(&parcel)];
        if queue.len() >= self.limit {
            return Some(parcel);
        }
        queue.push_back(parcel);
        None
    }

    /// Likewise.
    pub fn hold(&mut self, parcel: Parcel) -> Option<Parcel> {
        if self.waiting.len() >= self.limit {
            return Some(parcel);
        }
        self.waiting.push(parcel);
        None
    }

    /// Puts the waiting parcels back, ahead of those that came after them.
    pub fn wake(&mut self) {
        // One batch can hold a later parcel while screening, and then an earlier one.
        self.waiting.sort_by_key(|parcel| parcel.arrived);
        for parcel in self.waiting.drain(..).rev() {
            self.ready[lane(&parcel)].push_front(parcel);
        }
    }

    pub fn next(&mut self) -> Option<Parcel> {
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

    pub fn take_packets_before(&mut self, step: u16) -> Vec<Parcel> {
        self.wake();
        let mut taken = Vec::new();
        for queue in &mut self.ready[OWN..] {
            let (old, new): (VecDeque<_>, _) =
                queue.drain(..).partition(|parcel| parcel.header.session.step < step);
            taken.extend(old);
            queue.extend(new);
        }
        taken
    }
}
