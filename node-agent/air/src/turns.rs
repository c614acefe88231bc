//! Access without collisions: a frame waits until neither of its ends hears another exchange.

use std::collections::BTreeSet;

use crate::stations::Stations;

#[derive(Clone, Copy, Default)]
struct Station {
    free_at: u64,
    attempts: u32,
    last_turn: u64,
}

pub struct Turns {
    wait: u64,
    retries: u32,
    each: Vec<Station>,
    contenders: BTreeSet<usize>,
    turns: u64,
    busy_until: u64,
}

impl Turns {
    pub fn new(wait: u64, retries: u32, count: usize, start: u64) -> Self {
        let each = vec![Station { free_at: start, ..Station::default() }; count];
        Self { wait, retries, each, contenders: BTreeSet::new(), turns: 0, busy_until: start }
    }

    /// The station has a frame, and had none.
    pub fn wake(&mut self, station: usize) {
        self.contenders.insert(station);
    }

    /// When the next attempt begins, and whose. Whoever has waited longest for a turn goes first.
    pub fn due<T: Clone>(&self, stations: &Stations<T>) -> Option<(u64, usize)> {
        let turn = |&index: &usize| {
            let (own, head) = (self.each[index], stations.head(index)?);
            let free_at = own.free_at.max(head.to.map_or(0, |to| self.each[to].free_at));
            Some((head.ready.max(free_at), own.last_turn, index))
        };
        self.contenders.iter().filter_map(turn).min().map(|(at, _, index)| (at, index))
    }

    pub fn advance<T: Clone>(&mut self, at: u64, from: usize, stations: &mut Stations<T>) {
        let Some(head) = stations.head(from) else { return };
        let rate = stations.links.rate(from, head.to);
        let begins = at + self.wait;
        let ends = begins + rate.map_or(0, |rate| head.bytes * 8_000_000_000 / rate);
        stations.tally.airtime += ends.saturating_sub(self.busy_until.max(at));
        stations.tally.sending[from] += ends - begins;
        stations.tally.stations[from].attempts += 1;
        self.busy_until = self.busy_until.max(ends);

        let (signals, mut has_arrived) = (stations.space.signals(from), false);
        for signal in &signals {
            stations.tally.stations[signal.at].receiving += ends - begins;
            if signal.is_readable
                && stations.wants(signal.at, from, head)
                && !stations.loses(from, signal.at, head, begins)
            {
                stations.deliver(from, signal.at, ends);
                has_arrived |= head.to.is_none_or(|to| to == signal.at);
            }
        }
        let around_receiver = head.to.map_or(Vec::new(), |to| stations.space.signals(to));
        let near = signals.iter().chain(&around_receiver).map(|signal| signal.at);
        for index in near.chain([from]) {
            self.each[index].free_at = self.each[index].free_at.max(ends);
        }

        self.turns += 1;
        let station = &mut self.each[from];
        station.last_turn = self.turns;
        if !has_arrived && head.to.is_some() && station.attempts < self.retries {
            station.attempts += 1;
            return stations.tally.count_retry(from);
        }
        station.attempts = 0;
        stations.dequeue(from, has_arrived);
        if stations.head(from).is_none() {
            self.contenders.remove(&from);
        }
    }
}
