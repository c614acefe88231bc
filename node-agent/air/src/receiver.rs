//! What one 802.11 radio hears: the sum of all signals, and the one frame that it follows.

use crate::phy::{Modulation, Rate};
use crate::space::Signal;

/// A preamble is found only if it stands 4 dB above all else.
const DETECTABLE: f64 = 2.512;

#[derive(Default)]
pub struct Receiver {
    signals: u32,
    /// Of those, as a multiple of the noise.
    power: f64,
    /// The signals that it has noticed. They make the channel busy.
    pub sensed: u32,
    pub following: Option<Reception>,
}

pub struct Reception {
    pub from: usize,
    power: f64,
    header_rate: Rate,
    body_rate: Rate,
    body_starts: u64,
    judged_until: u64,
    log_survival: f64,
    /// The part of that which noise alone would have cost.
    log_survival_alone: f64,
}

/// What became of a frame at one radio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Read,
    Collided,
    TooWeak,
}

impl Fate {
    /// Of a frame that the radio never followed.
    pub fn of_missed(signal: Signal) -> Self {
        if signal.is_readable && signal.power >= DETECTABLE {
            Self::Collided
        } else {
            Self::TooWeak
        }
    }
}

impl Reception {
    /// `draw` is uniform between 0 and 1.
    pub fn fate(&self, draw: f64) -> Fate {
        match draw {
            _ if draw < self.log_survival.exp() => Fate::Read,
            _ if draw < self.log_survival_alone.exp() => Fate::Collided,
            _ => Fate::TooWeak,
        }
    }
}

impl Receiver {
    pub fn add(&mut self, signal: Signal, now: u64) {
        self.judge_until(now);
        self.signals += 1;
        self.power += signal.power;
    }

    pub fn remove(&mut self, signal: Signal, now: u64) {
        self.judge_until(now);
        self.signals -= 1;
        self.power = if self.signals == 0 { 0.0 } else { self.power - signal.power };
    }

    /// Says whether it follows the frame from now on. It never leaves one for a stronger one.
    pub fn try_to_follow(
        &mut self,
        from: usize,
        signal: Signal,
        (began, modulation): (u64, Modulation),
        header_rate: Rate,
    ) -> bool {
        let is_clear = signal.power >= DETECTABLE * self.all_but(signal.power);
        let follows = self.following.is_none() && signal.is_readable && is_clear;
        if follows {
            self.following = Some(Reception {
                from,
                power: signal.power,
                header_rate,
                body_rate: modulation.rate,
                body_starts: began + modulation.preamble,
                judged_until: began,
                log_survival: 0.0,
                log_survival_alone: 0.0,
            });
        }
        follows
    }

    fn all_but(&self, power: f64) -> f64 {
        1.0 + (self.power - power).max(0.0)
    }

    /// The other signals have been the same since the last call.
    fn judge_until(&mut self, now: u64) {
        let disturbance = self.following.as_ref().map_or(1.0, |frame| self.all_but(frame.power));
        let Some(frame) = &mut self.following else { return };
        let turn = frame.body_starts.clamp(frame.judged_until, now);
        let (header, body) = (turn - frame.judged_until, now - turn);
        let at = |ratio| {
            frame.header_rate.log_survival(ratio, header)
                + frame.body_rate.log_survival(ratio, body)
        };
        frame.log_survival += at(frame.power / disturbance);
        frame.log_survival_alone += at(frame.power);
        frame.judged_until = now;
    }
}
