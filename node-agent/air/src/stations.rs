//! All but the access to the channel: the stations' cores and queues, and the frames under way.

use std::collections::{BTreeMap, VecDeque};

use crate::link::Links;
use crate::space::Space;
use crate::wire::Wire;
use crate::{Frame, Host, Settings, Tally};

/// Frames under way, which bounds memory when the delay is long and the rate high.
const MOST_UNDER_WAY: usize = 100_000;
/// A frame is late if the host added half of its modelled time, and at least this.
const NOTICEABLE_NS: u64 = 100_000;

struct Station<T> {
    host: Host,
    core_free_at: u64,
    /// Each with the time at which the core is done with it.
    outgoing: VecDeque<(u64, Frame<T>)>,
    incoming: usize,
}

enum Stage {
    Arrives,
    IsTakenIn,
}

/// The first frame in a station's queue.
#[derive(Clone, Copy)]
pub struct Head {
    pub ready: u64,
    pub to: Option<usize>,
    /// With the link layer's.
    pub bytes: u64,
    pub spared: bool,
}

pub struct Stations<T> {
    each: Vec<Station<T>>,
    queue: usize,
    overhead_bytes: u64,
    reorder: bool,
    overhear: bool,
    broadcasts_may_wait: bool,
    wire: Option<Wire>,
    pub links: Links,
    pub space: Space,
    /// By time, then by the count of `scheduled` when it was added.
    under_way: BTreeMap<(u64, u64), (Stage, usize, Frame<T>)>,
    scheduled: u64,
    pub tally: Tally,
}

impl<T: Clone> Stations<T> {
    pub fn new(settings: &Settings, seed: u64, start: u64, origin: u64) -> Self {
        let station =
            |&host| Station { host, core_free_at: 0, outgoing: VecDeque::new(), incoming: 0 };
        let &Settings { queue, overhead_bytes, reorder, overhear, .. } = settings;
        Self {
            each: settings.stations.iter().map(station).collect(),
            queue,
            overhead_bytes,
            reorder,
            overhear,
            broadcasts_may_wait: settings.broadcasts_may_wait,
            wire: settings.wire.map(|wire| Wire::new(wire, queue)),
            links: Links::new(settings, seed, start),
            space: Space::new(&settings.reach, settings.stations.len(), seed, origin),
            under_way: BTreeMap::new(),
            scheduled: 0,
            tally: Tally::of(settings.stations.len()),
        }
    }

    /// Gives the frame back if it is for the radio, or for both.
    pub fn offer_to_wire(&mut self, frame: Frame<T>) -> Option<Frame<T>> {
        let Some(wire) = &self.wire else { return Some(frame) };
        let (host, far_end) = (wire.settings.host, wire.far_end(frame.from, frame.to));
        let is_for_radio = frame.from != host && (frame.to.is_none() || far_end.is_none());
        if let Some(to) = far_end {
            let ready = self.occupy_core(frame.from, frame.sent, frame.bytes);
            match self.wire.as_mut()?.carry(frame.from, ready, frame.bytes) {
                None => self.tally.queue_full += 1,
                Some(_) if self.under_way.len() >= MOST_UNDER_WAY => self.tally.overflowed += 1,
                Some(arrives) => self.schedule(arrives, Stage::Arrives, to, frame.clone()),
            }
        }
        is_for_radio.then_some(frame)
    }

    /// Says whether the frame is now the first in its queue.
    pub fn enqueue(&mut self, frame: Frame<T>) -> bool {
        let (from, waiting) = (frame.from, self.each[frame.from].outgoing.len());
        if waiting >= self.queue {
            self.tally.queue_full += 1;
            return false;
        }
        let ready = self.occupy_core(from, frame.sent, frame.bytes);
        self.each[from].outgoing.push_back((ready, frame));
        waiting == 0
    }

    pub fn head(&self, station: usize) -> Option<Head> {
        let &(ready, Frame { to, bytes, spared, .. }) = self.each[station].outgoing.front()?;
        Some(Head { ready, to, bytes: bytes + self.overhead_bytes, spared })
    }

    /// Whether the listener's host is to get the sender's first frame, if its radio reads it.
    pub fn wants(&self, listener: usize, sender: usize, head: Head) -> bool {
        let has_radio = self.wire.as_ref().is_none_or(|wire| wire.settings.host != listener);
        has_radio
            && (head.to.is_none_or(|to| to == listener)
                || (self.overhear && self.space.is_linked(sender, listener)))
    }

    /// Whether the link's own loss takes the attempt that began then.
    pub fn loses(&mut self, sender: usize, listener: usize, head: Head, began: u64) -> bool {
        !head.spared && self.links.state(sender, listener).loses(began)
    }

    /// Sends a copy of the sender's first frame on its way to the listener's host.
    pub fn deliver(&mut self, sender: usize, listener: usize, ends: u64) {
        let Some((_, frame)) = self.each[sender].outgoing.front() else { return };
        let (freely, in_order) = self.links.state(sender, listener).arrival(ends);
        let arrives = if self.reorder { freely } else { in_order };
        self.tally.held_back += arrives - freely;
        if self.under_way.len() < MOST_UNDER_WAY {
            self.schedule(arrives, Stage::Arrives, listener, frame.clone());
        } else {
            self.tally.overflowed += 1;
        }
    }

    /// The station is done with its first frame.
    pub fn dequeue(&mut self, station: usize, has_arrived: bool) {
        self.each[station].outgoing.pop_front();
        self.tally.lost += u64::from(!has_arrived);
        self.tally.stations[station].lost += u64::from(!has_arrived);
    }

    pub fn unfinished(&self) -> u64 {
        let waiting: usize = self.each.iter().map(|station| station.outgoing.len()).sum();
        (waiting + self.under_way.len()) as u64
    }

    /// When the next frame under way gets further.
    pub fn due(&self) -> Option<u64> {
        self.under_way.first_key_value().map(|(&(at, _), _)| at)
    }

    /// Takes that frame further, and gives it if its receiver's core is done with it.
    pub fn advance(&mut self, now: u64) -> Option<(usize, Frame<T>)> {
        let ((at, _), (stage, to, frame)) = self.under_way.pop_first()?;
        match stage {
            Stage::Arrives if self.each[to].incoming >= self.queue => self.tally.queue_full += 1,
            Stage::Arrives => {
                self.each[to].incoming += 1;
                let done = self.occupy_core(to, at, frame.bytes);
                self.schedule(done, Stage::IsTakenIn, to, frame);
            }
            Stage::IsTakenIn => {
                let (modelled, lateness) = (at - frame.sent, now.saturating_sub(at));
                self.each[to].incoming -= 1;
                self.tally.delivered += 1;
                if self.broadcasts_may_wait && frame.to.is_none() {
                    self.tally.untimed += 1;
                } else {
                    self.tally.modelled += modelled;
                    self.tally.lateness += lateness;
                    self.tally.late_frames += u64::from(lateness > NOTICEABLE_NS.max(modelled / 2));
                }
                return Some((to, frame));
            }
        }
        None
    }

    fn occupy_core(&mut self, index: usize, from: u64, bytes: u64) -> u64 {
        let station = &mut self.each[index];
        let cost = station.host.per_frame + station.host.per_byte * bytes;
        self.tally.busy[index] += cost;
        station.core_free_at = station.core_free_at.max(from) + cost;
        station.core_free_at
    }

    fn schedule(&mut self, at: u64, stage: Stage, to: usize, frame: Frame<T>) {
        self.scheduled += 1;
        self.under_way.insert((at, self.scheduled), (stage, to, frame));
    }
}
