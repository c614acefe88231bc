//! A radio channel, as a model without I/O. Frames take airtime and wait for each other. Under
//! 802.11 they also collide, and are sent again.

mod dcf;
mod link;
mod phy;
mod receiver;
mod settings;
mod space;
mod stations;
mod tally;
mod turns;
mod wire;

pub use settings::{
    Access, DcfSettings, Fading, Host, Link, PathLoss, Phy, Reach, Settings, WireSettings,
};
pub use tally::{StationTally, Tally};

use dcf::Dcf;
use stations::Stations;
use turns::Turns;

/// Raise it with any change that moves a figure. Runs store it, and the manual lists the versions.
pub const VERSION: u32 = 2;

#[derive(Clone, Debug)]
pub struct Frame<T> {
    pub from: usize,
    /// `None` for a broadcast, which gets no acknowledgment and no retry.
    pub to: Option<usize>,
    /// Of the IP packet.
    pub bytes: u64,
    pub sent: u64,
    /// No link's `loss` or `burst` takes it.
    pub spared: bool,
    pub content: T,
}

enum Channel {
    Turns(Turns),
    Dcf(Box<Dcf>),
}

pub struct Air<T> {
    stations: Stations<T>,
    channel: Channel,
}

impl<T: Clone> Air<T> {
    /// It carries frames from `start` on. Movement and changes of links count from `origin`.
    pub fn new(settings: &Settings, seed: u64, start: u64, origin: u64) -> Self {
        let (count, retries) = (settings.stations.len(), settings.retries);
        let channel = match &settings.access {
            &Access::Turns { wait } => Channel::Turns(Turns::new(wait, retries, count, start)),
            Access::Dcf(dcf) => Channel::Dcf(Box::new(Dcf::new(dcf, retries, count, seed, start))),
        };
        Self { stations: Stations::new(settings, seed, start, origin), channel }
    }

    /// Frames must come in the order in which they were sent.
    pub fn offer(&mut self, frame: Frame<T>) {
        let from = frame.from;
        let Some(frame) = self.stations.offer_to_wire(frame) else { return };
        let is_first = self.stations.enqueue(frame);
        match (&mut self.channel, self.stations.head(from).filter(|_| is_first)) {
            (_, None) => {}
            (Channel::Turns(turns), Some(_)) => turns.wake(from),
            (Channel::Dcf(dcf), Some(head)) => dcf.wake(from, head.ready),
        }
    }

    /// Up to now.
    pub fn tally(&self) -> Tally {
        Tally { unfinished: self.stations.unfinished(), ..self.stations.tally.clone() }
    }

    /// When something next happens.
    pub fn due(&self) -> Option<u64> {
        let on_channel = match &self.channel {
            Channel::Turns(turns) => turns.due(&self.stations).map(|(at, _)| at),
            Channel::Dcf(dcf) => dcf.due(),
        };
        self.stations.due().into_iter().chain(on_channel).min()
    }

    /// The next frame that is due by `horizon`, and its receiver. All frames sent before `horizon`
    /// must have been offered. `now` is the real time, by which lateness is judged.
    pub fn take(&mut self, horizon: u64, now: u64) -> Option<(usize, Frame<T>)> {
        loop {
            let at = self.due().filter(|&at| at <= horizon)?;
            if self.stations.due() == Some(at) {
                match self.stations.advance(now) {
                    None => continue,
                    taken => return taken,
                }
            }
            self.stations.space.advance(at);
            match &mut self.channel {
                Channel::Turns(turns) => {
                    let (_, from) = turns.due(&self.stations)?;
                    turns.advance(at, from, &mut self.stations);
                }
                Channel::Dcf(dcf) => dcf.advance(&mut self.stations),
            }
        }
    }
}
