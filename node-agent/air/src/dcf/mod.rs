//! The distributed coordination function of IEEE 802.11-2020, clause 10.3: carrier sense with
//! collision avoidance. Each station decides by what it alone hears.

mod backoff;
mod station;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::backoff::Backoff;
use self::station::{Event, History, Kind, Packet, Progress, Station, Transmission};
use crate::DcfSettings;
use crate::phy::Rate;
use crate::receiver::Fate;
use crate::space::Signal;
use crate::stations::{Head, Stations};

const RTS_BYTES: u64 = 20;
/// Of a CTS, and of an ACK.
const REPLY_BYTES: u64 = 14;

pub struct Dcf {
    settings: DcfSettings,
    retries: u32,
    header_rate: Rate,
    each: Vec<Station>,
    /// Those that have something to do.
    active: BTreeSet<usize>,
    next: Option<(u64, Event, usize)>,
    now: u64,
    dice: Rng,
}

impl Dcf {
    pub fn new(settings: &DcfSettings, retries: u32, count: usize, seed: u64, start: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        Self {
            settings: settings.clone(),
            retries,
            header_rate: settings.phy.rate(0),
            each: (0..count).map(|_| Station::new(Backoff::new(settings, dice.fork()))).collect(),
            active: BTreeSet::new(),
            next: None,
            now: start,
            dice,
        }
    }

    /// The station has a frame from `ready` on, and had none.
    pub fn wake(&mut self, station: usize, ready: u64) {
        self.each[station].progress = Progress::ReadyAt(ready);
        self.active.insert(station);
        self.plan();
    }

    pub fn due(&self) -> Option<u64> {
        self.next.map(|(at, ..)| at)
    }

    pub fn advance<T: Clone>(&mut self, stations: &mut Stations<T>) {
        let Some((at, event, index)) = self.next else { return };
        let wants_channel = |&index: &usize| {
            !matches!(self.each[index].progress, Progress::NoFrame | Progress::ReadyAt(_))
        };
        if self.active.iter().any(wants_channel) {
            stations.tally.airtime += at - self.now;
        }
        self.now = at;
        match event {
            Event::GetsFrame => {
                let station = &mut self.each[index];
                station.progress = Progress::Contending;
                // Its own ACK does not count. Otherwise a relay would back off or not by the
                // microseconds that this machine's kernel takes to pass a frame on.
                station.backoff.begin(&self.settings, at, station.receiver.sensed > 0);
            }
            Event::Attempts => self.attempt(index, stations),
            Event::Replies => {
                if let Some((_, packet)) = self.each[index].reply.take() {
                    self.transmit(index, packet, stations);
                }
            }
            Event::IsNoticed => self.notice(index),
            Event::Ends => self.end(index, stations),
            Event::TimesOut => self.fail(index, stations),
        }
        self.active.retain(|&index| !self.each[index].is_done());
        self.plan();
    }

    fn plan(&mut self) {
        let own = |&index: &usize| {
            let (at, event) = self.each[index].next(&self.settings)?;
            Some((at.max(self.now), event, index))
        };
        self.next = self.active.iter().filter_map(own).min();
    }

    fn attempt<T: Clone>(&mut self, index: usize, stations: &mut Stations<T>) {
        let Some(head) = stations.head(index) else { return };
        let rate = head.to.map(|to| {
            let by_signal = || self.settings.phy.fastest_for(stations.space.mean_power(index, to));
            stations.links.rate(index, head.to).unwrap_or_else(by_signal)
        });
        let packet = match rate {
            Some(rate) if self.settings.rts => self.rts(head, rate),
            Some(rate) => self.data(head, rate),
            None => {
                let limit = stations.links.rate(index, None);
                let modulation = self.settings.phy.broadcast(head.bytes, limit);
                Packet { kind: Kind::Data, to: None, modulation, reserves: 0, data_rate: 0 }
            }
        };
        stations.tally.stations[index].attempts += 1;
        self.each[index].progress = Progress::Sending;
        self.transmit(index, packet, stations);
    }

    /// With the SIFS before it.
    fn reply_time(&self, data_rate: u64) -> u64 {
        self.settings.sifs + self.settings.phy.control(REPLY_BYTES, data_rate).duration
    }

    fn data(&self, head: Head, data_rate: u64) -> Packet {
        let modulation = self.settings.phy.data(head.bytes, data_rate);
        let reserves = self.reply_time(data_rate);
        Packet { kind: Kind::Data, to: head.to, modulation, reserves, data_rate }
    }

    fn rts(&self, head: Head, data_rate: u64) -> Packet {
        let data = self.settings.sifs + self.data(head, data_rate).modulation.duration;
        let modulation = self.settings.phy.control(RTS_BYTES, data_rate);
        let reserves = data + 2 * self.reply_time(data_rate);
        Packet { kind: Kind::Rts, to: head.to, modulation, reserves, data_rate }
    }

    fn reply(&self, kind: Kind, to: usize, heard: Packet) -> Packet {
        let modulation = self.settings.phy.control(REPLY_BYTES, heard.data_rate);
        let reserves = heard.reserves - self.reply_time(heard.data_rate);
        Packet { kind, to: Some(to), modulation, reserves, data_rate: heard.data_rate }
    }

    fn transmit<T: Clone>(&mut self, index: usize, packet: Packet, stations: &mut Stations<T>) {
        let (signals, began) = (stations.space.signals(index), self.now);
        signals.iter().for_each(|&signal| self.each[signal.at].receiver.add(signal, began));
        let station = &mut self.each[index];
        if station.is_busy() {
            stations.tally.stations[index].receiving += began - station.hears_since;
        } else {
            station.backoff.freeze(&self.settings, began);
        }
        station.backoff.hold_until(began + packet.modulation.duration + self.settings.difs);
        // A radio cannot send and receive at once.
        station.receiver.following = None;
        station.transmission = Some(Transmission { packet, began, signals, is_noticed: false });
        stations.tally.sending[index] += packet.modulation.duration;
    }

    fn notice(&mut self, sender: usize) {
        let Some(mut sent) = self.each[sender].transmission.take() else { return };
        let frame = (sent.began, sent.packet.modulation);
        for &signal in sent.signals.iter().filter(|signal| signal.is_sensed) {
            let station = &mut self.each[signal.at];
            if !station.is_busy() {
                station.backoff.defer(&self.settings, self.now);
                station.hears_since = sent.began;
            }
            station.receiver.sensed += 1;
            if station.transmission.is_none()
                && station.receiver.try_to_follow(sender, signal, frame, self.header_rate)
            {
                station.backoff.confirm_nav(self.now);
            }
        }
        sent.is_noticed = true;
        self.each[sender].transmission = Some(sent);
    }

    fn end<T: Clone>(&mut self, sender: usize, stations: &mut Stations<T>) {
        let Some(sent) = self.each[sender].transmission.take() else { return };
        let Packet { kind, to, .. } = sent.packet;
        // Whose attempt it belongs to.
        let owner = if matches!(kind, Kind::Rts | Kind::Data) { Some(sender) } else { to };
        for &signal in &sent.signals {
            let fate = self.lose_signal(sender, &sent, signal, stations);
            let is_meant =
                to.map_or(stations.space.is_linked(sender, signal.at), |to| to == signal.at);
            if let Some(owner) = owner.filter(|_| is_meant && fate == Fate::Collided) {
                self.each[owner].history.has_collided = true;
            }
        }
        let DcfSettings { sifs, slot, ref phy, .. } = self.settings;
        let (station, deadline) =
            (&mut self.each[sender], self.now + sifs + slot + phy.basic_preamble);
        station.hears_since = self.now;
        match (kind, to) {
            (Kind::Rts, _) => station.progress = Progress::Waiting(Kind::Cts, deadline),
            (Kind::Data, Some(_)) => station.progress = Progress::Waiting(Kind::Ack, deadline),
            (Kind::Data, None) => {
                if station.history.has_collided {
                    stations.tally.count_collision(sender);
                }
                self.finish(sender, stations);
            }
            (Kind::Cts | Kind::Ack, _) => {}
        }
    }

    /// A transmission ends at one listener.
    fn lose_signal<T: Clone>(
        &mut self,
        sender: usize,
        sent: &Transmission,
        signal: Signal,
        stations: &mut Stations<T>,
    ) -> Fate {
        let (listener, station) = (signal.at, &mut self.each[signal.at]);
        station.receiver.remove(signal, self.now);
        if signal.is_sensed {
            station.receiver.sensed -= 1;
            station.backoff.hold_until(self.now + self.settings.difs);
            if !station.is_busy() {
                stations.tally.stations[listener].receiving += self.now - station.hears_since;
            }
        }
        let Some(reception) = station.receiver.following.take_if(|each| each.from == sender) else {
            return Fate::of_missed(signal);
        };
        let is_data = sent.packet.kind == Kind::Data;
        let wanted =
            stations.head(sender).filter(|&head| is_data && stations.wants(listener, sender, head));
        let fate = match wanted {
            Some(head) if stations.loses(sender, listener, head, sent.began) => Fate::TooWeak,
            _ => reception.fate(self.dice.f64()),
        };
        if fate != Fate::Read {
            station.backoff.hold_until(self.now + self.settings.eifs);
            return fate;
        }
        station.backoff.hold_only_until(self.now + self.settings.difs);
        if wanted.is_some() {
            let history = &mut self.each[sender].history;
            let is_meant = sent.packet.to.is_none_or(|to| to == listener);
            if !(history.has_arrived && sent.packet.to == Some(listener)) {
                stations.deliver(sender, listener, self.now);
            }
            history.has_arrived |= is_meant;
        }
        self.read(listener, sender, sent.packet, stations);
        fate
    }

    fn read<T: Clone>(
        &mut self,
        index: usize,
        from: usize,
        heard: Packet,
        stations: &mut Stations<T>,
    ) {
        let DcfSettings { sifs, slot, ref phy, .. } = self.settings;
        if heard.to != Some(index) {
            let cts_is_overdue =
                sifs + self.reply_time(heard.data_rate) + phy.basic_preamble + 2 * slot;
            let lapses = (heard.kind == Kind::Rts).then_some(self.now + cts_is_overdue);
            return self.each[index].backoff.set_nav(self.now + heard.reserves, lapses);
        }
        let awaited =
            matches!(self.each[index].progress, Progress::Waiting(kind, _) if kind == heard.kind);
        let reply = match heard.kind {
            Kind::Data => self.reply(Kind::Ack, from, heard),
            Kind::Rts if self.each[index].backoff.nav() <= self.now => {
                self.reply(Kind::Cts, from, heard)
            }
            Kind::Cts if awaited => {
                let Some(head) = stations.head(index) else { return };
                self.each[index].progress = Progress::Sending;
                self.each[index].history.short_retries = 0;
                self.data(head, heard.data_rate)
            }
            Kind::Ack if awaited => return self.finish(index, stations),
            _ => return,
        };
        self.each[index].reply = Some((self.now + sifs, reply));
        self.active.insert(index);
    }

    /// No reply has come.
    fn fail<T: Clone>(&mut self, index: usize, stations: &mut Stations<T>) {
        let station = &mut self.each[index];
        if std::mem::take(&mut station.history.has_collided) {
            stations.tally.count_collision(index);
        }
        let (count, limit) = match station.progress {
            Progress::Waiting(Kind::Ack, _) if self.settings.rts => {
                (&mut station.history.long_retries, self.settings.long_retries)
            }
            _ => (&mut station.history.short_retries, self.retries),
        };
        if *count >= limit {
            return self.finish(index, stations);
        }
        *count += 1;
        stations.tally.count_retry(index);
        station.progress = Progress::Contending;
        station.backoff.restart(&self.settings, self.now, true);
    }

    /// The station is done with a frame, and backs off before the next.
    fn finish<T: Clone>(&mut self, index: usize, stations: &mut Stations<T>) {
        let station = &mut self.each[index];
        let History { has_arrived, .. } = std::mem::take(&mut station.history);
        stations.dequeue(index, has_arrived);
        station.backoff.restart(&self.settings, self.now, false);
        station.progress = match stations.head(index) {
            None => Progress::NoFrame,
            Some(head) if head.ready > self.now => Progress::ReadyAt(head.ready),
            Some(_) => Progress::Contending,
        };
    }
}
