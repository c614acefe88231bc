//! One shared radio channel, as a model without I/O. Frames take airtime and wait for each other.
//! Stations contend as in 802.11, but never collide.

mod link;
mod settings;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub use settings::{Access, Host, Link, Settings, Tally};

use link::LinkState;

/// Frames under way, which bounds memory when the delay is long and the rate high.
const MOST_UNDER_WAY: usize = 100_000;
/// A frame is late if the host added half of its modelled time, and at least this.
const NOTICEABLE_NS: u64 = 100_000;

#[derive(Clone, Debug)]
pub struct Frame<T> {
    pub from: usize,
    /// `None` for a broadcast, which gets no acknowledgment and no retry.
    pub to: Option<usize>,
    /// Of the IP packet.
    pub bytes: u64,
    pub sent: u64,
    /// No link loses it.
    pub spared: bool,
    pub content: T,
}

struct Station<T> {
    host: Host,
    core_free_at: u64,
    /// Each with the time at which the core is done with it.
    outgoing: VecDeque<(u64, Frame<T>)>,
    attempts: u32,
    last_turn: u64,
    incoming: usize,
}

enum Stage {
    Arrives,
    IsTakenIn,
}

pub struct Air<T> {
    settings: Settings,
    seed: u64,
    start: u64,
    dice: fastrand::Rng,
    stations: Vec<Station<T>>,
    contenders: BTreeSet<usize>,
    links: BTreeMap<(usize, usize), LinkState>,
    channel_free_at: u64,
    /// By time, then by the count of `events` when it was added.
    under_way: BTreeMap<(u64, u64), (Stage, usize, Frame<T>)>,
    events: u64,
    pub tally: Tally,
}

impl<T: Clone> Air<T> {
    pub fn new(settings: &Settings, seed: u64, start: u64) -> Self {
        let station = |&host| {
            let (core_free_at, outgoing, attempts, last_turn, incoming) = Default::default();
            Station { host, core_free_at, outgoing, attempts, last_turn, incoming }
        };
        let zeros = vec![0; settings.stations.len()];
        Self {
            settings: settings.clone(),
            seed,
            start,
            dice: fastrand::Rng::with_seed(seed),
            stations: settings.stations.iter().map(station).collect(),
            contenders: BTreeSet::new(),
            links: BTreeMap::new(),
            channel_free_at: start,
            under_way: BTreeMap::new(),
            events: 0,
            tally: Tally { busy: zeros.clone(), sending: zeros, ..Tally::default() },
        }
    }

    /// Frames must come in the order in which they were sent.
    pub fn offer(&mut self, frame: Frame<T>) {
        if self.stations[frame.from].outgoing.len() >= self.settings.queue {
            self.tally.queue_full += 1;
            return;
        }
        let ready = self.occupy_core(frame.from, frame.sent, frame.bytes);
        self.contenders.insert(frame.from);
        self.stations[frame.from].outgoing.push_back((ready, frame));
    }

    /// Frames that wait in a station or are under way.
    pub fn unfinished(&self) -> u64 {
        let waiting: usize = self.stations.iter().map(|station| station.outgoing.len()).sum();
        (waiting + self.under_way.len()) as u64
    }

    /// When something next happens.
    pub fn due(&self) -> Option<u64> {
        let event = self.under_way.first_key_value().map(|(&(at, _), _)| at);
        event.into_iter().chain(self.next_turn()).min()
    }

    /// The next frame that is due by `horizon`, and its receiver. All frames sent before `horizon`
    /// must have been offered. `now` is the real time, by which lateness is judged.
    pub fn take(&mut self, horizon: u64, now: u64) -> Option<(usize, Frame<T>)> {
        loop {
            let at = self.due().filter(|&at| at <= horizon)?;
            let Some(event) = self.under_way.first_entry().filter(|event| event.key().0 == at)
            else {
                self.transmit(at);
                continue;
            };
            match event.remove() {
                (Stage::Arrives, to, _) if self.stations[to].incoming >= self.settings.queue => {
                    self.tally.queue_full += 1;
                }
                (Stage::Arrives, to, frame) => {
                    self.stations[to].incoming += 1;
                    let done = self.occupy_core(to, at, frame.bytes);
                    self.schedule(done, Stage::IsTakenIn, to, frame);
                }
                (Stage::IsTakenIn, to, frame) => {
                    let (modelled, lateness) = (at - frame.sent, now.saturating_sub(at));
                    self.stations[to].incoming -= 1;
                    self.tally.delivered += 1;
                    self.tally.modelled += modelled;
                    self.tally.lateness += lateness;
                    self.tally.late_frames += u64::from(lateness > NOTICEABLE_NS.max(modelled / 2));
                    return Some((to, frame));
                }
            }
        }
    }

    fn occupy_core(&mut self, index: usize, from: u64, bytes: u64) -> u64 {
        let station = &mut self.stations[index];
        let cost = station.host.per_frame + station.host.per_byte * bytes;
        self.tally.busy[index] += cost;
        station.core_free_at = station.core_free_at.max(from) + cost;
        station.core_free_at
    }

    fn schedule(&mut self, at: u64, stage: Stage, to: usize, frame: Frame<T>) {
        self.events += 1;
        self.under_way.insert((at, self.events), (stage, to, frame));
    }

    fn next_turn(&self) -> Option<u64> {
        let ready =
            self.contenders.iter().map(|&index| self.stations[index].outgoing[0].0).min()?;
        Some(ready.max(self.channel_free_at))
    }

    /// The shortest backoff wins, and among equals whoever has waited longest for a turn.
    fn contend(&mut self, at: u64) -> Option<(u64, usize)> {
        let Access { window, largest_window, .. } = self.settings.access;
        let stations = self.contenders.iter().map(|&index| (index, &self.stations[index]));
        let draws = stations.filter(|(_, s)| s.outgoing[0].0 <= at).map(|(index, station)| {
            let window = ((window + 1) << station.attempts.min(16)) - 1;
            (self.dice.u64(..=window.min(largest_window)), station.last_turn, index)
        });
        draws.min().map(|(slots, _, index)| (slots, index))
    }

    fn link(&mut self, from: usize, to: usize) -> &mut LinkState {
        let (low, high) = (from.min(to), from.max(to));
        self.links.entry((low, high)).or_insert_with(|| {
            let mut special = self.settings.links.iter();
            let special = special.find(|&&(a, b, _)| (a.min(b), a.max(b)) == (low, high));
            let seed = fastrand::Rng::with_seed(self.seed ^ ((low << 16 | high) as u64)).u64(..);
            LinkState::new(special.map_or(self.settings.link, |s| s.2), seed, self.start)
        })
    }

    fn transmit(&mut self, at: u64) {
        let Some((slots, from)) = self.contend(at) else { return };
        let Some((ready, frame)) = self.stations[from].outgoing.pop_front() else { return };
        let access = self.settings.access;
        let rate = frame.to.map_or(self.settings.link.rate, |to| self.link(from, to).link.rate);
        let bits = (frame.bytes + access.overhead_bytes) * 8;
        let begins = at + access.wait + slots * access.slot;
        let ends = begins + access.preamble + rate.map_or(0, |rate| bits * 1_000_000_000 / rate);
        self.channel_free_at = ends + frame.to.map_or(0, |_| access.ack);
        self.tally.airtime += self.channel_free_at - at;
        self.tally.sending[from] += ends - begins;

        let mut heard = false;
        let listeners = frame.to.map_or(0..self.stations.len(), |to| to..to + 1);
        for to in listeners.filter(|&to| to != from) {
            let (link, direction) = (self.link(from, to), usize::from(from < to));
            if frame.spared || !link.loses(direction, begins) {
                let (freely, in_order) = link.arrival(direction, ends);
                let arrives = if self.settings.reorder { freely } else { in_order };
                self.tally.held_back += arrives - freely;
                self.tally.sending[to] += frame.to.map_or(0, |_| access.ack - access.ack_gap);
                heard = true;
                if self.under_way.len() < MOST_UNDER_WAY {
                    self.schedule(arrives, Stage::Arrives, to, frame.clone());
                } else {
                    self.tally.overflowed += 1;
                }
            }
        }
        self.events += 1;
        let station = &mut self.stations[from];
        station.last_turn = self.events;
        if !heard && frame.to.is_some() && station.attempts < access.retries {
            station.attempts += 1;
            self.tally.retries += 1;
            return station.outgoing.push_front((ready, frame));
        }
        self.tally.lost += u64::from(!heard);
        station.attempts = 0;
        if station.outgoing.is_empty() {
            self.contenders.remove(&from);
        }
    }
}
