//! The chance events of one link. Each link draws by itself, so traffic elsewhere changes nothing.

use fastrand::Rng;

use crate::Link;

pub struct LinkState {
    pub link: Link,
    /// By direction.
    dice: [Rng; 2],
    last_arrival: [u64; 2],
    weather: Rng,
    is_bad: bool,
    changes_at: u64,
}

impl LinkState {
    /// `start` is when the two-state channel begins its course.
    pub fn new(link: Link, seed: u64, start: u64) -> Self {
        let mut weather = Rng::with_seed(seed);
        let dice = [weather.fork(), weather.fork()];
        // The first look flips the state, which then is bad with the long-run probability.
        let (good, bad) = link.burst.unwrap_or((1, 0));
        let is_bad = weather.u64(..(good + bad).max(1)) >= bad;
        Self { link, dice, last_arrival: [0; 2], weather, is_bad, changes_at: start }
    }

    /// For an attempt that starts at `at`, which must not be before the last one.
    pub fn loses(&mut self, direction: usize, at: u64) -> bool {
        let by_chance = self.dice[direction].f64() < self.link.loss;
        let Some((good, bad)) = self.link.burst else { return by_chance };
        while self.changes_at <= at {
            self.is_bad = !self.is_bad;
            let mean = if self.is_bad { bad } else { good };
            self.changes_at += 1 + (-(1.0 - self.weather.f64()).ln() * mean as f64) as u64;
        }
        by_chance || self.is_bad
    }

    /// When a frame arrives by its own delay, and when if it keeps its place in the order.
    pub fn arrival(&mut self, direction: usize, sent: u64) -> (u64, u64) {
        let Link { delay, jitter, .. } = self.link;
        let delay = (delay + self.dice[direction].u64(..=2 * jitter)).saturating_sub(jitter);
        self.last_arrival[direction] = self.last_arrival[direction].max(sent + delay);
        (sent + delay, self.last_arrival[direction])
    }
}
