//! Where the stations are, and how strongly each hears each other one.

use std::f64::consts::TAU;

use fastrand::Rng;

use crate::{Fading, PathLoss, Reach};

/// Without path loss, all signals are this far above the noise.
const STRONG: f64 = 1e5;
/// A weaker signal adds nothing to the noise that matters.
const NEGLIGIBLE: f64 = 0.01;
/// A car moves a third of a metre in this time.
const POSITIONS_HOLD_NS: u64 = 10_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub at: usize,
    /// As a multiple of the noise.
    pub power: f64,
    /// It makes the channel busy there.
    pub is_sensed: bool,
    /// If not, it can only disturb.
    pub is_readable: bool,
}

pub struct Space {
    reach: Reach,
    count: usize,
    /// By sender, then by receiver.
    linked: Vec<bool>,
    changes_made: usize,
    origin: u64,
    positions: Vec<(f64, f64)>,
    placed_at: Option<u64>,
    dice: Rng,
}

pub fn from_decibels(decibels: f64) -> f64 {
    10f64.powf(decibels / 10.0)
}

fn position(track: &[(u64, f64, f64)], time: u64) -> (f64, f64) {
    let next = track.partition_point(|&(at, ..)| at <= time);
    let (since, x, y) = track[next.saturating_sub(1)];
    let Some(&(until, to_x, to_y)) = track.get(next).filter(|_| next > 0) else { return (x, y) };
    let share = (time - since) as f64 / (until - since) as f64;
    (x + share * (to_x - x), y + share * (to_y - y))
}

impl Space {
    /// Movement and changes count from `origin`.
    pub fn new(reach: &Reach, count: usize, seed: u64, origin: u64) -> Self {
        let mut linked = vec![false; count * count];
        reach.links.iter().for_each(|(from, to)| linked[from * count + to] = true);
        let (reach, dice, positions) = (reach.clone(), Rng::with_seed(!seed), Vec::new());
        Self { reach, count, linked, changes_made: 0, origin, positions, placed_at: None, dice }
    }

    pub fn advance(&mut self, now: u64) {
        let time = now.saturating_sub(self.origin);
        let has_come = |change: &&(u64, usize, usize)| change.0 <= time;
        while let Some((_, from, to)) = self.reach.changes.get(self.changes_made).filter(has_come) {
            self.linked[from * self.count + to] ^= true;
            self.changes_made += 1;
        }
        if self.placed_at.is_none_or(|at| time >= at + POSITIONS_HOLD_NS) {
            self.positions = self.reach.tracks.iter().map(|track| position(track, time)).collect();
            self.placed_at = Some(time);
        }
    }

    /// In the topology.
    pub fn is_linked(&self, from: usize, to: usize) -> bool {
        self.linked[from * self.count + to]
    }

    /// Without fading.
    pub fn mean_power(&self, from: usize, to: usize) -> f64 {
        self.reach.path_loss.map_or(STRONG, |PathLoss { snr_at_1m, exponent, .. }| {
            from_decibels(snr_at_1m - 10.0 * exponent * self.distance(from, to).max(1.0).log10())
        })
    }

    /// Of one frame, wherever it matters.
    pub fn signals(&mut self, from: usize) -> Vec<Signal> {
        (0..self.count).filter(|&to| to != from).filter_map(|to| self.signal(from, to)).collect()
    }

    fn signal(&mut self, from: usize, to: usize) -> Option<Signal> {
        let is_near = self.reach.sensing_range.map(|range| self.distance(from, to) <= range);
        let Some(path_loss) = self.reach.path_loss else {
            let is_readable = !self.reach.is_limited || self.is_linked(from, to);
            let signal = Signal { at: to, power: STRONG, is_sensed: true, is_readable };
            return (is_readable || is_near == Some(true)).then_some(signal);
        };
        let power = self.mean_power(from, to) * path_loss.fading.map_or(1.0, |f| self.gain(f));
        let is_sensed = is_near.unwrap_or(power >= 1.0);
        let signal = Signal { at: to, power, is_sensed, is_readable: is_sensed };
        (is_sensed || power >= NEGLIGIBLE).then_some(signal)
    }

    fn gain(&mut self, fading: Fading) -> f64 {
        let exponential = -(1.0 - self.dice.f64()).ln();
        match fading {
            Fading::Rayleigh => exponential,
            Fading::LogNormal(deviation) => {
                let normal = (2.0 * exponential).sqrt() * (TAU * self.dice.f64()).cos();
                from_decibels(deviation * normal)
            }
        }
    }

    fn distance(&self, one: usize, other: usize) -> f64 {
        let ((x1, y1), (x2, y2)) = (self.positions[one], self.positions[other]);
        ((x1 - x2).powi(2) + (y1 - y2).powi(2)).sqrt()
    }
}
