//! The chance events of links. Each link draws by itself, so traffic elsewhere changes nothing.

use std::collections::HashMap;

use fastrand::Rng;

use crate::{Link, Settings};

pub struct Links {
    usual: Link,
    special: HashMap<(usize, usize), Link>,
    states: HashMap<(usize, usize), LinkState>,
    seed: u64,
    start: u64,
}

impl Links {
    /// `start` is when the two-state channels begin their course.
    pub fn new(settings: &Settings, seed: u64, start: u64) -> Self {
        let special = settings.links.iter().map(|&(from, to, link)| ((from, to), link)).collect();
        Self { usual: settings.link, special, states: HashMap::new(), seed, start }
    }

    /// `to` is `None` for a broadcast.
    pub fn rate(&self, from: usize, to: Option<usize>) -> Option<u64> {
        to.and_then(|to| self.special.get(&(from, to))).unwrap_or(&self.usual).rate
    }

    pub fn state(&mut self, from: usize, to: usize) -> &mut LinkState {
        self.states.entry((from, to)).or_insert_with(|| {
            let link = *self.special.get(&(from, to)).unwrap_or(&self.usual);
            // Both directions share the seed, and so their bad spells.
            let pair = (from.min(to) << 16 | from.max(to)) as u64;
            let mut weather = Rng::with_seed(Rng::with_seed(self.seed ^ pair).u64(..));
            let [down, up] = [weather.fork(), weather.fork()];
            // The first look flips the state, which then is bad with the long-run probability.
            let (good, bad) = link.burst.unwrap_or((1, 0));
            let is_bad = weather.u64(..(good + bad).max(1)) >= bad;
            let dice = if from < to { up } else { down };
            LinkState { link, dice, last_arrival: 0, weather, is_bad, changes_at: self.start }
        })
    }
}

/// Of one direction.
pub struct LinkState {
    link: Link,
    dice: Rng,
    last_arrival: u64,
    weather: Rng,
    is_bad: bool,
    changes_at: u64,
}

impl LinkState {
    /// For an attempt that starts at `at`, which must not be before the last one.
    pub fn loses(&mut self, at: u64) -> bool {
        let by_chance = self.dice.f64() < self.link.loss;
        let Some((good, bad)) = self.link.burst else { return by_chance };
        while self.changes_at <= at {
            self.is_bad = !self.is_bad;
            let mean = if self.is_bad { bad } else { good };
            self.changes_at += 1 + (-(1.0 - self.weather.f64()).ln() * mean as f64) as u64;
        }
        by_chance || self.is_bad
    }

    /// When a frame arrives by its own delay, and when if it keeps its place in the order.
    pub fn arrival(&mut self, sent: u64) -> (u64, u64) {
        let Link { delay, jitter, .. } = self.link;
        let delay = (delay + self.dice.u64(..=2 * jitter)).saturating_sub(jitter);
        self.last_arrival = self.last_arrival.max(sent + delay);
        (sent + delay, self.last_arrival)
    }
}
