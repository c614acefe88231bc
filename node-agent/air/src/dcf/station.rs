//! One station's part in the distributed coordination function, and what it does next.

use super::backoff::Backoff;
use crate::DcfSettings;
use crate::phy::Modulation;
use crate::receiver::Receiver;
use crate::space::Signal;

/// From the start of a signal until a radio knows of it. Two that begin within this collide.
const SENSING_NS: u64 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Rts,
    Cts,
    Data,
    Ack,
}

#[derive(Clone, Copy)]
pub struct Packet {
    pub kind: Kind,
    /// `None` for a broadcast.
    pub to: Option<usize>,
    pub modulation: Modulation,
    /// Its duration field: for how long the exchange goes on after it.
    pub reserves: u64,
    /// Of the exchange's data, from which the rate of a reply follows.
    pub data_rate: u64,
}

pub struct Transmission {
    pub packet: Packet,
    pub began: u64,
    pub signals: Vec<Signal>,
    pub is_noticed: bool,
}

/// How far the first frame of the queue has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    NoFrame,
    /// The host hands it to the radio then.
    ReadyAt(u64),
    Contending,
    Sending,
    /// For a reply of that kind, which must have begun by the deadline.
    Waiting(Kind, u64),
}

/// Of those at one time, the first in this list happens first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Ends,
    IsNoticed,
    TimesOut,
    Replies,
    GetsFrame,
    Attempts,
}

/// What the first frame of the queue has met so far.
#[derive(Default)]
pub struct History {
    pub short_retries: u32,
    pub long_retries: u32,
    /// The receiver has it, and knows a repetition by its sequence number.
    pub has_arrived: bool,
    /// In this attempt.
    pub has_collided: bool,
}

pub struct Station {
    pub backoff: Backoff,
    pub receiver: Receiver,
    pub progress: Progress,
    pub history: History,
    pub transmission: Option<Transmission>,
    /// To be sent then, one SIFS after the frame that it answers, whatever the channel does.
    pub reply: Option<(u64, Packet)>,
    /// Since when it has heard others without sending.
    pub hears_since: u64,
}

impl Station {
    pub fn new(backoff: Backoff) -> Self {
        let (receiver, history, progress) =
            (Receiver::default(), History::default(), Progress::NoFrame);
        Self {
            backoff,
            receiver,
            progress,
            history,
            transmission: None,
            reply: None,
            hears_since: 0,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.receiver.sensed > 0 || self.transmission.is_some()
    }

    pub fn is_done(&self) -> bool {
        self.progress == Progress::NoFrame && self.transmission.is_none() && self.reply.is_none()
    }

    pub fn next(&self, settings: &DcfSettings) -> Option<(u64, Event)> {
        let of_radio = match (&self.transmission, self.reply) {
            (Some(sent), _) if !sent.is_noticed => {
                Some((sent.began + SENSING_NS, Event::IsNoticed))
            }
            (Some(sent), _) => Some((sent.began + sent.packet.modulation.duration, Event::Ends)),
            (None, reply) => reply.map(|(at, _)| (at, Event::Replies)),
        };
        let of_frame = match self.progress {
            Progress::ReadyAt(at) => Some((at, Event::GetsFrame)),
            Progress::Contending if !self.is_busy() && self.reply.is_none() => {
                Some((self.backoff.ends(settings), Event::Attempts))
            }
            // What it is reading may be the reply. The end of that frame decides.
            Progress::Waiting(_, deadline) if self.receiver.following.is_none() => {
                Some((deadline, Event::TimesOut))
            }
            _ => None,
        };
        of_radio.into_iter().chain(of_frame).min()
    }
}
